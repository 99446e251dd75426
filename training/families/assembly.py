"""Puts calibration, severity, a certified policy and reasons round a fitted family."""

from dataclasses import dataclass, replace

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.assessment import Assessment, assess
from scarf_core.certification.certificate import Certificate
from scarf_core.certification.certify import certify
from scarf_core.certification.plan import plan_cheapest, plan_paper
from scarf_core.decision import apply_policy
from scarf_core.families.base import Prediction
from scarf_core.features.severity import SeverityReference
from scarf_core.model import DecisionLayer, Model, ReasonReference
from scarf_core.policy.calibration import fit_calibrator
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.reasons.reference import complete_groups, typical_applicant
from scarf_core.schema import BAD, GOOD
from training.families.base import FittedFamily, FittingRows, robustness_for
from training.settings import Settings

MOST_TUNING_ROWS = 200_000
SAFEST_SHARE = 0.1  # stands in for the approved applicants when there are fewer


@dataclass(frozen=True, eq=False)
class Calibrated:
    """A model that has no limits yet, with its tuning rows and what it makes of them."""

    model: Model
    rows: Floats
    labels: Ints
    tuning: Assessment


def calibrate(data: FittingRows, fitted: FittedFamily, settings: Settings) -> Calibrated:
    chosen = fitted.tuning_rows[:MOST_TUNING_ROWS]
    rows, labels = data.rows[chosen], data.labels[chosen]
    prediction = Prediction(*(part[: len(chosen)] for part in fitted.prediction))
    encoded, states = data.encoder.encode(rows)
    paper = settings.preset == "paper"
    calibrator = fit_calibrator(prediction.raw, labels, "isotonic-steps" if paper else "auto")
    model = Model(
        schema=data.schema,
        encoder=data.encoder,
        family=fitted.family,
        severity=SeverityReference.fit(
            encoded, states, prediction.disagreement, data.encoder.feature_count, gated=not paper
        ),
        layer=DecisionLayer(calibrator, data.costs, CheapestPolicy()),
        reasons=ReasonReference(
            np.zeros(data.encoder.width), complete_groups(data.schema, settings.reasons)
        ),
        robustness=robustness_for(data.schema, settings),
    )
    return Calibrated(model, rows, labels, assess(model, rows, prediction))


def certified(
    calibrated: Calibrated, rows: Floats, labels: Ints, settings: Settings
) -> tuple[Model, Certificate]:
    """Choose the policy, testing it on the certification `rows`."""
    model, tuning = calibrated.model, calibrated.tuning
    if settings.preset == "paper":
        plan = plan_paper(tuning, settings.limits)
    else:
        plan = plan_cheapest(tuning, calibrated.labels, settings.limits, len(labels))
    policy, certificate = certify(plan, assess(model, rows), labels)

    peers = calibrated.rows
    if model.schema.is_binary:
        approved = apply_policy(policy, tuning).actions == GOOD
        if approved.mean() < SAFEST_SHARE:
            approved = tuning.raw[:, BAD] <= np.quantile(tuning.raw[:, BAD], SAFEST_SHARE)
        peers = peers[approved]
    reference = model.encoder.encode(typical_applicant(model.schema, peers))[0][0]
    reasons = replace(model.reasons, encoded=reference)
    return replace(model, layer=replace(model.layer, policy=policy), reasons=reasons), certificate
