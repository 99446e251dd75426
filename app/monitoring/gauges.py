"""The gauges of one scrape. What cannot be measured is absent, never zero."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any, get_args

from prometheus_client.core import GaugeMetricFamily, Metric

from app.monitoring.guarantee import STATES
from app.monitoring.monitor import Snapshot
from app.monitoring.review import MaturedReviews, Review
from app.monitoring.review_outcomes import Estimate
from model_store.state import Challenge
from scarf_core.certification.certificate import DoubtKind
from scarf_core.drift import early_warning
from scarf_core.drift.detection import MISSING_RATE_CHANGE, PSI, Drift

MOST_FEATURES = 100
MOST_NAMED = 10  # for each alarm


def champion_gauges(champion: str | None, store_up: bool, halted: bool) -> Iterator[Metric]:
    serving = {champion: 1} if champion else {}
    yield _labelled("champion_info", "The version that decides.", "model_version", serving)
    yield _gauge("champion_loaded", "Whether any version is serving.", bool(serving))
    yield _gauge("store_up", "Whether the store's champion can be loaded.", store_up)
    yield _gauge("halted", "Whether the stop switch is on.", halted)


def brake_gauge(stress: float | None) -> Metric:
    return _gauge("brake_stress", "The stress to which the brake is set, or 0.", stress or 0)


def window_gauges(recent: Mapping[str, int] | None, writable: bool) -> Iterator[Metric]:
    """From the actions of the latest decisions, or None if the ledger cannot be read."""
    yield _gauge(
        "ledger_up", "Whether a decision could be recorded.", writable and recent is not None
    )
    if recent is not None:
        size = sum(recent.values())
        rate = recent.get("refer", 0) / max(size, 1)
        yield _gauge("window_decisions", "Decisions in the recent window.", size)
        yield _gauge("abstention_rate", "Share of the window referred.", rate)


def webhook_gauge(backlog_seconds: float | None) -> Metric:
    meaning = "The age of the oldest undelivered event, or 0 without one."
    return _gauge("webhook_backlog_age_seconds", meaning, backlog_seconds)


def notice_gauges(due: int, late: int) -> Iterator[Metric]:
    yield _gauge("notices_due", "Declines that stand and have no notice, up to a cap.", due)
    yield _gauge("notices_late", "Those past their day, since the first notice was issued.", late)


def monitor_gauges(snapshot: Snapshot | None) -> Iterator[Metric]:
    yield _gauge("monitor_up", "Whether the monitor answered.", snapshot is not None)
    if snapshot is not None:
        yield _gauge("window_skipped", "Decisions that cannot be compared.", snapshot.skipped)
        yield from _drift_gauges(snapshot.drift)
        yield from _feature_gauges(snapshot.drift)
        yield from _certificate_gauges(snapshot)
        yield from _outcome_gauges(snapshot)
        if snapshot.review:
            yield from _review_gauges(snapshot, snapshot.review)


def downturn_gauges(snapshot: Snapshot | None) -> Iterator[Metric]:
    if snapshot is not None:
        warning, brake = snapshot.early_warning, snapshot.brake
        states = {str(state): state == warning.state for state in early_warning.STATES}
        yield _labelled("early_warning_state", "1 for the early warning's state.", "state", states)
        for name, meaning, value in (
            ("early_warning_odds_ratio", "First arrears over those expected.", warning.odds_ratio),
            ("projected_bad_rate", "Of open approvals, at that ratio.", warning.projected_bad_rate),
            ("brake_referral_rate", "Share of the window that the brake refers.", brake.referred),
            ("brake_cleared", "Whether it is on although the evidence has cleared.", brake.cleared),
        ):
            yield _gauge(name, meaning, value)


def offer_gauges(snapshot: Snapshot | None) -> Iterator[Metric]:
    if offers := snapshot and snapshot.offers:
        count = offers.count
        yield _gauge("offers_stopped", "Whether counter-offers are stopped.", offers.stopped)
        yield _gauge("offer_loans", "Booked at an offered amount.", count.loans)
        defaults = {"observed": count.defaulted, "predicted": count.predicted_defaults}
        yield _labelled("offer_defaults", "Among those loans.", "figure", defaults)


def challenger_gauges(
    challenge: Challenge | None, is_loaded: bool, snapshot: Snapshot | None
) -> Iterator[Metric]:
    """Under names of their own, so that no query about the champion takes them in."""
    if challenge is None:
        return
    gauges = [_gauge("share", "Its share of the traffic, or 0 in shadow.", challenge.share)]
    if challenge.share:
        gauges += [_gauge("loaded", "Whether it can decide.", is_loaded), *monitor_gauges(snapshot)]
    elif challenge.follows_breach:  # the breach that ended its share must still raise its alert
        gauges.append(_state_gauge("breached"))
    version = {"model_version": challenge.version}
    for gauge in gauges:
        name = gauge.name.replace("scarf_", "scarf_challenger_", 1)
        renamed = GaugeMetricFamily(name, f"Of the challenger: {gauge.documentation}")
        for sample in gauge.samples:
            renamed.add_sample(name, sample.labels | version, sample.value)
        yield renamed


def most_changed(drift: Drift, count: int) -> list[str]:
    """Features that an alarm names come first, then those nearest to one."""
    named = {name for alarm in drift.alarms.values() for name in alarm.features[:MOST_NAMED]}

    def change(name: str) -> tuple[bool, float]:
        figures = drift.features[name]
        gaps = abs(figures.missing_rate - figures.expected_missing_rate) / MISSING_RATE_CHANGE
        return name in named, max(figures.psi / PSI, gaps)

    return sorted(drift.features, key=change, reverse=True)[:count]


def _drift_gauges(drift: Drift) -> Iterator[Metric]:
    firing = {kind: alarm.firing for kind, alarm in drift.alarms.items()}
    yield _labelled("drift_alarm", "Whether an alarm is firing.", "kind", firing)
    alarms = drift.alarms.items()
    blamed = {(kind, name): 1 for kind, alarm in alarms for name in alarm.features[:MOST_NAMED]}
    yield _labelled("drift_feature", "Features behind a firing alarm.", "kind feature", blamed)
    for name, meaning, value in (
        ("mean_shift", "Mahalanobis shift of the window's mean.", drift.mean_shift),
        ("far_share", "Share of the window that is far out.", drift.far_share),
        ("expected_far_share", "The same in the reference.", drift.expected_far_share),
        ("probability_psi", "Stability index of the model's score.", drift.probability_psi),
        ("expected_abstention_rate", "Share referred as usual.", drift.expected_abstention_rate),
    ):
        yield _gauge(name, meaning, value)


def _feature_gauges(drift: Drift) -> Iterator[Metric]:
    shown = {name: asdict(drift.features[name]) for name in most_changed(drift, MOST_FEATURES)}
    for figure, meaning in (
        ("psi", "Population stability index of the window."),
        ("missing_rate", "Share of the window that lacks the feature."),
        ("expected_missing_rate", "Share of the reference that lacks the feature."),
        ("unseen_rate", "Share of the window with a category that training never saw."),
    ):
        values = {name: figures[figure] for name, figures in shown.items()}
        yield _labelled(f"feature_{figure}", meaning, "feature", values)


def _state_gauge(live: str) -> Metric:
    states = {str(state): state == live for state in STATES}
    return _labelled("certificate_state", "1 for the certificate's live state.", "state", states)


def _certificate_gauges(snapshot: Snapshot) -> Iterator[Metric]:
    guarantee = snapshot.certificate
    limits = {name: result.limit for name, result in guarantee.limits.items()}
    bounds = {name: result.bound for name, result in guarantee.limits.items()}
    yield _state_gauge(guarantee.state)
    yield _labelled("certificate_limit", "Each limit that was asked for.", "limit", limits)
    yield _labelled("certificate_bound", "The upper bound at certification.", "limit", bounds)
    for figure, meaning in (
        ("observed", "The rate of the matured approvals, for each limit that is tested live."),
        ("upper_bound", "Its always-valid upper bound."),
    ):
        live = {name: getattr(result, figure) for name, result in guarantee.limits.items()}
        yield _labelled(f"certificate_live_{figure}", meaning, "limit", live)
    breached = {name: result.state == "breached" for name, result in guarantee.limits.items()}
    yield _labelled("certificate_breached", "1 for each limit that is breached.", "limit", breached)
    doubted = {doubt.kind for doubt in guarantee.doubts if not doubt.accepted}
    doubts = {kind: kind in doubted for kind in get_args(DoubtKind)}
    yield _labelled("certificate_doubt", "1 for each doubt that is open.", "kind", doubts)
    yield _gauge("certificate_confirmed", "Whether outcomes prove the limit.", guarantee.confirmed)


def _outcome_gauges(snapshot: Snapshot) -> Iterator[Metric]:
    predicted, observed = snapshot.predicted, snapshot.observed_bad_rate
    yield _gauge("predicted_bad_rate", "Mean risk of the window's approvals.", predicted.bad_rate)
    yield _gauge("predicted_cost", "Mean expected cost in the window.", predicted.cost)
    if snapshot.matured and observed:
        counts = asdict(snapshot.matured)
        del counts["breached_at"], counts["money"], counts["braked_defaulted"]
        yield _labelled("matured_approvals", "Approvals past the horizon.", "outcome", counts)
        yield _gauge("observed_bad_rate", "Defaults among their outcomes.", observed.estimate)
        bound = snapshot.certificate.upper_bound
        yield _gauge("observed_bad_rate_bound", "Its always-valid upper bound.", bound)


def _review_gauges(snapshot: Snapshot, review: Review) -> Iterator[Metric]:
    oldest_at, verdicts = review.queue.oldest_at, review.verdicts
    age = 3600 * snapshot.hours_since(oldest_at) if oldest_at else 0
    yield _gauge("review_queue_length", "Open referrals, up to a cap.", review.queue.open)
    yield _gauge("review_queue_age_seconds", "The oldest one's wait, or 0 without one.", age)
    if verdicts:
        idle = 3600 * snapshot.hours_since(verdicts.latest_at)
        waits = {"p50": 3600 * verdicts.median_wait_hours, "p90": 3600 * verdicts.p90_wait_hours}
        yield _gauge("review_idle_seconds", "Since a referral last got its first verdict.", idle)
        yield _labelled("review_wait_seconds", "From referral to first verdict.", "rank", waits)
        yield _gauge("review_approval_rate", "Of reviewed referrals.", verdicts.approved.estimate)
    rates = {
        "approve": review.overrides.approvals_declined.estimate,
        "decline": review.overrides.declines_approved.estimate,
    }
    yield _labelled("review_override_rate", "Automatic decisions reversed.", "decision", rates)
    if review.matured:
        yield from _reviewed_loan_gauges(review.matured)


def _reviewed_loan_gauges(matured: MaturedReviews) -> Iterator[Metric]:
    approved = {"refer": matured.referrals, "decline": matured.declines}
    counts, rates = {}, {}
    for action, loans in approved.items():
        for outcome in ("repaid", "defaulted", "unknown", "not_booked", "erased"):
            counts[action, outcome] = getattr(loans, outcome)
        for figure, value in _figures(loans.bad_rate, predicted=loans.predicted).items():
            rates[action, figure] = value
    meaning = "Approved by a person, and matured."
    yield _labelled("review_loans", meaning, "decision outcome", counts)
    yield _labelled("review_bad_rate", "Of those loans.", "decision figure", rates)
    above = {action: loans.above_prediction for action, loans in approved.items()}
    yield _labelled("review_above_prediction", "1 if beyond chance.", "decision", above)
    caught = _figures(None, assumed=matured.assumed_catches)
    if matured.catches:
        caught |= _figures(matured.catches.share, at_random=matured.catches.declined)
    yield _labelled("review_catches", "Share of bad loans that review declines.", "figure", caught)


def _figures(found: Estimate | None, **others: float | None) -> dict[str, float | None]:
    return (asdict(found) if found else {}) | others


def _gauge(name: str, meaning: str, value: float | None) -> Metric:
    return GaugeMetricFamily(f"scarf_{name}", meaning, value)


def _labelled(name: str, meaning: str, labels: str, values: Mapping[Any, float | None]) -> Metric:
    """Several `labels` are parted by spaces, and their keys are then tuples."""
    family = GaugeMetricFamily(f"scarf_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        if value is not None:
            family.add_metric(key if isinstance(key, tuple) else [key], value)
    return family
