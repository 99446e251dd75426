"""Puts calibration, severity, a certified policy and reasons round a fitted family."""

from dataclasses import dataclass, replace

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.assessment import Assessment, assess, calibrated_scores
from scarf_core.certification.betting import with_money
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.certificate import Certificate, Sample
from scarf_core.certification.certify import certify, veto
from scarf_core.certification.ladder import fit_ladder
from scarf_core.certification.limits.base import Terms
from scarf_core.certification.plan import plan_cheapest, plan_cutoffs, plan_paper
from scarf_core.decision import apply_policy
from scarf_core.families.base import Prediction
from scarf_core.features.encoding import OUT_OF_RANGE
from scarf_core.features.severity import SeverityReference
from scarf_core.model import DecisionLayer, Model, ReasonReference
from scarf_core.policy.calibration import fit_calibrator
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.reasons.directions import trends
from scarf_core.reasons.reference import complete_groups, resolve_labels, typical_applicant
from scarf_core.schema import BAD, GOOD
from training.data import LoanTable
from training.data.book import like_the_book
from training.families.base import FittedFamily, FittingRows, robustness_for
from training.families.gaps import fit_gap_check, harmless_gaps
from training.settings import Settings

MOST_TUNING_ROWS = 200_000
SAFEST_SHARE = 0.1  # stands in for the approved applicants when there are fewer


@dataclass(frozen=True, eq=False)
class Calibrated:
    """A model that has no limits yet, with its tuning rows and what it makes of them."""

    model: Model
    rows: Floats
    labels: Ints
    prediction: Prediction
    tuning: Assessment
    losses: Floats | None
    sampling: float
    borrowers: int
    sample: Sample = "table"
    retest: int = 0

    def as_traffic(self, model: Model) -> Assessment:
        """What `model` makes of the tuning rows, in the proportions of the book."""
        kept = like_the_book(self.labels, self.sampling)
        prediction = Prediction(*(part[kept] for part in self.prediction))
        return assess(model, self.rows[kept], prediction)


def calibrate(
    data: FittingRows, fitted: FittedFamily, settings: Settings, checks_gaps: bool = True
) -> Calibrated:
    data = data.with_bins(fitted.bins) if fitted.bins else data
    chosen = fitted.tuning_rows[:MOST_TUNING_ROWS]
    rows, labels = data.rows[chosen], data.labels[chosen]
    prediction = Prediction(*(part[: len(chosen)] for part in fitted.prediction))
    usual = like_the_book(labels, data.sampling)
    encoded, states = data.encoder.encode(rows[usual])
    paper = settings.preset == "paper"
    groups = None if data.groups is None else data.groups[chosen]
    calibrator = fit_calibrator(
        prediction.raw, labels, "isotonic-steps" if paper else "auto", groups
    )
    curves = np.maximum.accumulate(scale_odds(calibrator.curves, data.sampling), axis=1)
    went_wrong = labels != (GOOD if data.schema.is_binary else prediction.raw.argmax(axis=1))
    has_value = states[:, : data.encoder.feature_count] <= OUT_OF_RANGE
    harmless = harmless_gaps(data.schema, settings)
    checks_gaps = checks_gaps and data.schema.is_binary and not paper
    model = Model(
        schema=data.schema,
        encoder=data.encoder,
        family=fitted.family,
        severity=SeverityReference.fit(
            encoded,
            states,
            prediction.disagreement[usual],
            data.encoder.feature_count,
            gated=not paper,
            importance=None if fitted.sensitivities is None else fitted.sensitivities * ~harmless,
        ),
        layer=DecisionLayer(
            replace(calibrator, curves=curves),
            data.costs,
            CheapestPolicy(),
            credit_policy=settings.credit_policy,
        ),
        reasons=ReasonReference(
            np.zeros(data.encoder.width),
            complete_groups(data.schema, settings.reasons),
            resolve_labels(data.schema, settings.labels),
            trends(encoded, has_value, went_wrong[usual].astype(float)),
        ),
        robustness=robustness_for(data.schema, settings),
        gaps=fit_gap_check(data, fitted.family, harmless) if checks_gaps else None,
        grades=settings.grades,
        offers=settings.offers,
        notice=settings.notice,
    )
    losses = None if data.losses is None else data.losses[chosen]
    tuning = assess(model, rows, prediction)
    borrowers = len(labels) if groups is None else len(np.unique(groups))
    return Calibrated(model, rows, labels, prediction, tuning, losses, data.sampling, borrowers)


def certified(
    calibrated: Calibrated, held: LoanTable, settings: Settings, latest: LoanTable | None = None
) -> tuple[Model, Certificate]:
    """Choose the policy, testing it on the `held` rows. The `latest` rows may veto it."""
    model, limits = calibrated.model, settings.limits
    independent = calibrated.borrowers / len(calibrated.labels)
    sample = calibrated.sample
    terms = Terms(
        calibrated.sampling,
        sample == "ledger",
        independent_share=independent,
        retest=calibrated.retest,
    )
    losses = calibrated.losses if limits.max_loss_rate else None
    if losses is not None:
        worst = 1.0 if model.schema.loss else settings.loss_given_default or 1.0
        seen = [(losses, calibrated.labels), (held.losses, held.labels)]
        good_loans_lose = any(
            lost is not None and lost[labels != BAD].any() for lost, labels in seen
        )
        terms = with_money(terms, calibrated.tuning.amounts, worst, good_loans_lose)
        terms = replace(terms, amount_cap=model.layer.amount_cap or terms.amount_cap)
        model = model.with_layer(amount_cap=terms.amount_cap)
    tuning = calibrated_scores(model, calibrated.tuning.raw_scores)
    if settings.preset == "paper":
        plan = plan_paper(tuning, limits, terms)
    elif cutoffs := settings.cutoffs:
        rows = len(held.labels)
        plan = plan_cutoffs(cutoffs, tuning, calibrated.labels, limits, rows, terms, losses)
    else:
        plan = plan_cheapest(
            tuning, calibrated.labels, limits, len(held.labels), None, terms, losses
        )
    scores = assess(model, held.rows)
    policy, certificate = certify(plan, scores, held.labels, sample, held.losses)
    if latest is not None:
        found = assess(model, latest.rows), latest.labels, latest.losses
        policy, certificate = veto(plan, policy, certificate, *found)
    model = model.with_layer(policy=policy)
    if settings.brake == "auto":
        parts = (tuning, calibrated.labels, losses), (scores, held.labels, held.losses)
        model = model.with_layer(ladder=fit_ladder(plan, policy, *parts))
    return _with_typical_applicant(model, calibrated), replace(
        certificate,
        horizon_days=settings.horizon_days,
        default_days_past_due=settings.default_days_past_due,
        group=model.schema.group,
        population_bad_rate=settings.population_bad_rate,
        loss_given_default=None if losses is None else settings.loss_given_default,
    )


def _with_typical_applicant(model: Model, calibrated: Calibrated) -> Model:
    peers, usual = calibrated.rows, like_the_book(calibrated.labels, calibrated.sampling)
    if model.schema.is_binary:
        tuning = calibrated_scores(model, calibrated.tuning.raw_scores)
        approved = (apply_policy(model.layer.policy, tuning).actions == GOOD)[usual]
        if approved.mean() < SAFEST_SHARE:
            risks = tuning.raw[usual, BAD]
            approved = risks <= np.quantile(risks, SAFEST_SHARE)
        peers = peers[usual[approved]]
    reference = model.encoder.encode(typical_applicant(model.schema, peers))[0][0]
    return replace(model, reasons=replace(model.reasons, encoded=reference))
