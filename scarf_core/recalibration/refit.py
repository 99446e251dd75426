"""Makes and certifies a child model."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from scarf_core.arrays import Floats, Hashes, Ints
from scarf_core.assessment import Assessment, assess
from scarf_core.certification.certificate import Certificate, Sample
from scarf_core.certification.certify import certify
from scarf_core.certification.limits import Limits
from scarf_core.certification.limits.base import Terms
from scarf_core.certification.plan import Plan, levels_to_test, plan_cheapest, plan_paper
from scarf_core.costs import Costs
from scarf_core.errors import SettingsError
from scarf_core.model import DecisionLayer, Model
from scarf_core.policy.calibration import Calibrator, fit_calibrator
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.policy.paper import PaperPolicy
from scarf_core.recalibration.sample import usable_rows
from scarf_core.schema import BAD

EDGE_ROWS = 10  # a range with fewer labels than this beyond it counts as unobserved
TUNING_SHARE = 0.4
TUNING_SHARE_WITHOUT_LIMITS = 0.7


@dataclass(frozen=True, eq=False)
class Child:
    """`tuning` and `held` number the offered rows that refitted it and that tested it."""

    model: Model
    certificate: Certificate
    tuning: Ints
    held: Ints
    set_aside: dict[str, int]


def recalibrate(
    parent: Model,
    seen: Hashes,
    rows: Floats,
    labels: Ints,
    sample: Sample,
    costs: Costs,
    limits: Limits,
) -> Child:
    """`seen` hashes the rows that made the parent. No bound is inherited from it."""
    approved_only = sample == "approved_only"
    _check(parent, approved_only, costs, limits)
    usable = usable_rows(parent, seen, rows, labels, approved_only)
    # A fixed seed, so that asking again is no second draw in the lottery.
    order = np.random.default_rng(0).permutation(usable.rows)
    share = TUNING_SHARE if limits.given else TUNING_SHARE_WITHOUT_LIMITS
    tuning, held = np.split(order, [round(share * len(order))])

    prediction = parent.family.predict(parent.encoder.encode(rows[tuning])[0])
    calibrator = refit_calibrator(parent.layer.calibrator, prediction.raw, labels[tuning])
    model = replace(
        parent,
        layer=DecisionLayer(calibrator, costs, CheapestPolicy()),
        vetoes=(*parent.vetoes, parent.layer) if approved_only else (),
    )
    assessment = assess(model, rows[tuning], prediction)
    if approved_only:
        plan = _plan_tightening(parent, assessment, labels[tuning], limits, len(held))
    elif isinstance(parent.layer.policy, PaperPolicy) and limits.given:
        plan = plan_paper(assessment, limits)
    else:
        plan = plan_cheapest(assessment, labels[tuning], limits, len(held))
    policy, certificate = certify(plan, assess(model, rows[held]), labels[held], sample)
    model = replace(model, layer=replace(model.layer, policy=policy))
    return Child(model, certificate, tuning, held, usable.set_aside)


def _check(parent: Model, approved_only: bool, costs: Costs, limits: Limits) -> None:
    limits.check_classes(len(parent.schema.classes))
    if approved_only and not parent.schema.is_binary:
        raise SettingsError(
            "A model of more than two classes has no approvals. "
            "Give labelled rows, with the sample all_applicants."
        )
    if approved_only and isinstance(parent.layer.policy, PaperPolicy):
        raise SettingsError(
            "The paper's rule has one threshold for approvals and declines, which approved loans "
            "alone cannot set. Give labelled rows, with the sample all_applicants."
        )
    if costs.per_loan and parent.schema.amount is None:
        raise SettingsError("This model has no amount column, so a cost cannot have a share.")


def _plan_tightening(
    parent: Model, tuning: Assessment, labels: Ints, limits: Limits, rows: int
) -> Plan:
    """Only the approval cut-off moves, and only limits on approvals are tested."""
    base = cast(CheapestPolicy, parent.layer.policy)
    # A bad rate cannot be promised for risks above any that the sample holds.
    observed = float(tuning.expected.probabilities[:, BAD].max())
    terms = Terms(approved_only=True)
    base = replace(base, approve_up_to=observed if levels_to_test(limits, terms) else 1.0)
    return plan_cheapest(tuning, labels, limits, rows, base, terms)


def refit_calibrator(old: Calibrator, raw: Floats, labels: Ints) -> Calibrator:
    """The old curve's ends move only as far as they must to keep the whole from falling."""
    new = fit_calibrator(raw, labels)
    scores = np.sort(raw[:, [BAD]] if raw.shape[1] == 2 else raw, axis=0)
    lowest, highest = scores[EDGE_ROWS], scores[-1 - EDGE_ROWS]
    edges = [lowest - 1e-9, lowest, highest, highest + 1e-9]
    knots = np.unique(np.concatenate([old.knots, new.knots, *edges]))
    curves = []
    for before, after, low, high in zip(old.curves, new.curves, lowest, highest, strict=True):
        kept = np.interp(knots, old.knots, before)
        fitted = np.interp(knots.clip(low, high), new.knots, after)
        fitted = np.where(knots < low, np.minimum(kept, fitted), fitted)
        curves.append(np.where(knots > high, np.maximum(kept, fitted), fitted))
    return Calibrator(new.method, knots, np.maximum.accumulate(curves, axis=1))
