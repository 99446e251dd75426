"""A snapshot of the monitor, for the terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from app.cli.models import challenge_in_words
from app.ledger.timestamps import duration_text
from app.monitoring.bursts import HOLD_SECONDS
from app.monitoring.challenger import ChallengerView
from app.monitoring.downturn import BrakeView
from app.monitoring.gauges import most_changed
from app.monitoring.monitor import Snapshot
from app.monitoring.offers import OffersView
from app.monitoring.review import MaturedReviews, Review
from app.monitoring.review_outcomes import ApprovedLoans, Estimate
from scarf_core.drift.detection import LEAST_ROWS, Drift
from scarf_core.drift.early_warning import EarlyWarning
from scarf_core.formats import share, share_and_interval
from scarf_core.spelling import printable
from scarf_pages.wording import moment

SHOWN_FEATURES = 8
_COLOURS = {"stale": "yellow", "doubted": "yellow", "breached": "bold red", "infeasible": "red"}


def show_snapshot(console: Console, snapshot: Snapshot, halted: bool) -> None:
    drift, guarantee = snapshot.drift, snapshot.certificate
    skipped = f" ({snapshot.skipped:,} more cannot be compared)" if snapshot.skipped else ""
    console.print(f"{snapshot.model_version} on the last {drift.rows:,} applications{skipped}")
    if halted:
        console.print("The stop switch is on: every application is referred.", style="red")
    if drift.rows < LEAST_ROWS:
        console.print(
            f"Drift is not measured, and no alarm can fire, until there are {LEAST_ROWS}."
        )
    evidence = (
        ", confirmed" if guarantee.confirmed else ", not confirmed" * (guarantee.state == "holding")
    )
    colour = "green" if guarantee.is_green else _COLOURS.get(guarantee.state)
    evidence += f", and by its outcomes {guarantee.outcomes_state}" * (guarantee.state == "stale")
    console.print(f"Certificate: {guarantee.state}{evidence}", style=colour)
    for line in _guarantee_lines(snapshot):
        console.print(f"  {line}")
    if drift.rows >= LEAST_ROWS or drift.firing:  # on fewer, the figures are noise
        for table in (_alarms(drift, snapshot.held_alarms), _features(drift)):
            console.print()
            console.print(table)


def show_warning(console: Console, warning: EarlyWarning) -> None:
    colour = "bold red" if warning.state == "warning" else None
    console.print(f"Early warning: {warning.state.replace('_', ' ')}", style=colour)
    console.print(f"  {warning.text}")


def show_brake(console: Console, brake: BrakeView) -> None:
    console.print(brake.text, style="yellow" if brake.stress else None)
    _show_change(console, "Set", brake)


def show_offers(console: Console, offers: OffersView | None) -> None:
    if offers:
        console.print(offers.text, style="yellow" if offers.stopped else None)
        _show_change(console, "Stopped" if offers.stopped else "Resumed", offers)


def _show_change(console: Console, deed: str, view: BrakeView | OffersView) -> None:
    if view.by:
        said = f"  {deed} by {view.by} on {moment(view.at or '')}. {view.reason or ''}"
        console.print(Text(printable(said)))


def show_ladder(console: Console, brake: BrakeView) -> None:
    table = Table("Stress", "Approvals kept", "Further referrals", box=None, pad_edge=False)
    for rung in brake.ladder:
        table.add_row(f"{rung.stress:g}", share(rung.kept, 0), share(rung.referred, 0))
    if brake.ladder:
        console.print()
        console.print(table)


def show_challenger(console: Console, view: ChallengerView, champion: str) -> None:
    console.print()
    console.print(challenge_in_words(view.version, view.share), style="bold")
    if view.problem:
        console.print(view.problem, style="red")
    if compared := view.comparison:
        more = f" ({compared.unreadable:,} more cannot be read by both)" * bool(compared.unreadable)
        console.print(f"Both versions on the last {compared.applications:,} applications{more}")
        table = Table("", box=None, pad_edge=False)
        for action in next(iter(compared.decisions.values())):
            table.add_column(Text(f"{view.version} {printable(action)}"), justify="right")
        for action, counts in compared.decisions.items():
            cells = (f"{count:,}" for count in counts.values())
            table.add_row(Text(f"{champion} {printable(action)}"), *cells)
        console.print(table)
        console.print(f"`scarf compare {champion} {view.version}` adds the outcomes.")
    if view.monitor:
        console.print()
        show_snapshot(console, view.monitor, halted=False)


def _guarantee_lines(snapshot: Snapshot) -> Iterator[str]:
    predicted, observed = snapshot.predicted, snapshot.observed_bad_rate
    yield snapshot.certificate.reason
    if snapshot.certificate.remedy:
        yield snapshot.certificate.remedy
    yield from map(str, snapshot.certificate.doubts)
    for name, live in snapshot.certificate.limits.items():
        seen = "" if live.observed is None else f", observed {share(live.observed, 2)}"
        yield f"{name} {share(live.limit, 2)}: {live.state}{seen}"
    if predicted.cost is not None:
        risk = "" if predicted.bad_rate is None else f"bad rate {share(predicted.bad_rate, 2)}, "
        yield f"Predicted: {risk}cost {predicted.cost:,.3f} an application"
    if observed and observed.estimate is not None:
        seen = share_and_interval(observed.estimate, observed.low, observed.high, 2)
        yield f"Observed: bad rate {seen} in {observed.rows:,} outcomes"


def _alarms(drift: Drift, held: list[str]) -> Table:
    referred, usually_referred = drift.abstention_rate, drift.expected_abstention_rate
    figures = {
        "mahalanobis": f"mean moved {drift.mean_shift:.2f}, {share(drift.far_share)} far out",
        "psi": f"{drift.probability_psi:.2f} for the score",
        "abstention": f"{share(referred)}, usually {share(usually_referred)}",
    } | dict.fromkeys(held, f"in a burst within {HOLD_SECONDS} s")
    table = Table("Alarm", "State", "Measured", "Features", box=None, pad_edge=False)
    for kind, alarm in drift.alarms.items():
        state = Text("FIRING", "bold red") if alarm.firing else Text("quiet", "green")
        named = [printable(name) for name in alarm.features[:SHOWN_FEATURES]]
        if more := len(alarm.features) - len(named):
            named.append(f"and {more} more")
        table.add_row(kind, state, figures.get(kind, ""), Text(", ".join(named)))
    return table


def _features(drift: Drift) -> Table:
    table = Table("Most changed", "PSI", "Missing", "Usually", "Unseen", box=None, pad_edge=False)
    for name in most_changed(drift, SHOWN_FEATURES):
        figures = drift.features[name]
        shares = (figures.missing_rate, figures.expected_missing_rate, figures.unseen_rate)
        table.add_row(Text(printable(name)), f"{figures.psi:.2f}", *map(share, shares))
    return table


def show_review(console: Console, snapshot: Snapshot) -> None:
    if (review := snapshot.review) is None:
        return
    queue, matured = review.queue, review.matured
    waiting = f"Review: {'over ' * queue.capped}{queue.open:,} open referral(s)"
    if queue.oldest_at:
        waited = duration_text(snapshot.hours_since(queue.oldest_at))
        waiting += f", and the oldest has waited {waited}"
    console.print()
    console.print(waiting)
    for line in _verdict_lines(review):
        console.print(f"  {line}")
    if matured:
        for name, loans in (("referrals", matured.referrals), ("declines", matured.declines)):
            for line in _loan_lines(name, loans):
                console.print(f"  {line}", style="red" if loans.above_prediction else None)
        for line in _catch_lines(matured):
            console.print(f"  {line}")
    elif review.verdicts and snapshot.outcome_horizon_days is None:
        console.print("  To see how reviewers' approvals did, set SCARF_OUTCOME_HORIZON_DAYS.")


def _verdict_lines(review: Review) -> Iterator[str]:
    if verdicts := review.verdicts:
        yield (
            f"Of the last {verdicts.referrals:,} reviewed, half waited up to "
            f"{duration_text(verdicts.median_wait_hours)}, and 90% up to "
            f"{duration_text(verdicts.p90_wait_hours)}."
        )
        if verdicts.approved.estimate is not None:
            yield f"Reviewers approved {share(verdicts.approved.estimate)} of them."
    else:
        yield "No referral has a verdict."
    high, low = review.overrides.approvals_declined, review.overrides.declines_approved
    if high.events or low.events or (verdicts and high.rows + low.rows):
        yield (
            f"Reversed in the last {review.overrides.decisions:,} decisions: {high.events:,} of "
            f"{high.rows:,} approvals, and {low.events:,} of {low.rows:,} declines."
        )


def _loan_lines(name: str, loans: ApprovedLoans) -> Iterator[str]:
    if loans.bad_rate:
        count = loans.repaid + loans.defaulted + loans.unknown
        missing = f", of which {loans.unknown:,} have no outcome" * bool(loans.unknown)
        yield f"Approved {name}: {count:,} matured loan(s){missing}."
        alarm = " That is more than chance explains." * loans.above_prediction
        found = f"{_with_interval(loans.bad_rate)}, against {share(loans.predicted)} predicted"
        yield f"  Bad rate {found}.{alarm}"
    if loans.erased:
        yield (
            f"{loans.erased:,} erased loan(s) among the approved {name}, with "
            f"{loans.erased_defaults:,} default(s), are left out."
        )


def _catch_lines(matured: MaturedReviews) -> Iterator[str]:
    if catches := matured.catches:
        yield (
            f"If the model is right, review caught {_with_interval(catches.share)} of bad loans by "
            f"declining {share(catches.declined)} of {catches.referrals:,} referrals. The costs "
            f"assume that it catches {share(matured.assumed_catches, 0)}."
        )
    if matured.referrals.bad_rate:
        yield "Outcomes cannot show how many good applicants reviewers turn away."


def _with_interval(found: Estimate) -> str:
    return share_and_interval(found.estimate, found.low, found.high)
