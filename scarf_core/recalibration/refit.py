"""Makes and certifies a child model."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from scarf_core.arrays import Floats, Hashes, Ints
from scarf_core.assessment import Assessment, assess
from scarf_core.certification.betting import with_money
from scarf_core.certification.certificate import Certificate, Sample
from scarf_core.certification.certify import certify, veto
from scarf_core.certification.ladder import fit_ladder
from scarf_core.certification.limits import Limits
from scarf_core.certification.limits.base import Terms
from scarf_core.certification.plan import (
    Plan,
    levels_to_test,
    plan_cheapest,
    plan_cutoffs,
    plan_paper,
)
from scarf_core.costs import Costs
from scarf_core.errors import SettingsError
from scarf_core.model import DecisionLayer, Model
from scarf_core.policy.calibration import Calibrator, fit_calibrator
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.policy.cutoffs import Cutoffs
from scarf_core.policy.paper import PaperPolicy
from scarf_core.recalibration.sample import History, usable_rows
from scarf_core.rules.rulebook import CreditPolicy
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
    held_losses: Floats | None


def recalibrate(
    parent: Model,
    seen: Hashes,
    rows: Floats,
    labels: Ints,
    sample: Sample,
    costs: Costs,
    limits: Limits,
    history: History | None = None,
    credit_policy: CreditPolicy | None = None,
    has_ladder: bool = True,
    cutoffs: Cutoffs | None = None,
) -> Child:
    """`seen` hashes the rows that made the parent. No bound is inherited from it.

    The parent's schema must already read whatever a new `credit_policy` names.
    """
    rules = parent.layer.credit_policy if credit_policy is None else credit_policy
    approved_only, history = sample == "approved_only", history or History()
    _check(parent, approved_only, costs, limits)
    if cutoffs:
        cutoffs.check_model(
            len(parent.schema.classes), isinstance(parent.layer.policy, PaperPolicy)
        )
    usable = usable_rows(parent, seen, rows, labels, approved_only, history)
    order, is_dated = usable.rows, history.times is not None
    if not is_dated:  # a fixed seed, so that repeating a failed attempt cannot pass by luck
        order = np.random.default_rng(0).permutation(order)
    share = TUNING_SHARE if limits.given else TUNING_SHARE_WITHOUT_LIMITS
    tuning, held = np.split(order, [round(share * len(order))])

    prediction = parent.family.predict(parent.encoder.encode(rows[tuning])[0])
    calibrator = refit_calibrator(parent.layer.calibrator, prediction.raw, labels[tuning])
    model = replace(
        parent,
        layer=DecisionLayer(calibrator, costs, CheapestPolicy(), credit_policy=rules),
        vetoes=(*parent.vetoes, parent.layer) if approved_only else (),
        support=parent.support if approved_only else None,
    )
    terms, losses = Terms(approved_only=approved_only), history.losses
    if losses is None or not limits.max_loss_rate or np.isnan(losses[order]).any():
        losses = None
    else:
        amounts = assess(model, rows[tuning], prediction).amounts
        terms = with_money(terms, amounts, history.worst_loss_share, good_loans_lose=True)
        if approved_only and parent.layer.amount_cap:  # or each child would refer 1% more
            terms = replace(terms, amount_cap=parent.layer.amount_cap)
        model = model.with_layer(amount_cap=terms.amount_cap)

    def part(chosen: Ints) -> tuple[Ints, Floats | None]:
        return labels[chosen], None if losses is None else losses[chosen]

    tuned = assess(model, rows[tuning], prediction), *part(tuning)
    if cutoffs:
        plan = plan_cutoffs(cutoffs, *tuned[:2], limits, len(held), terms, tuned[2])
    else:
        plan = _plan(parent, *tuned, limits, terms, len(held))
    scores, (truths, lost) = assess(model, rows[held]), part(held)
    policy, certificate = certify(plan, scores, truths, sample, lost)
    if is_dated:
        policy, certificate = veto(plan, policy, certificate, scores, truths, lost)
    ladder = fit_ladder(plan, policy, tuned, (scores, truths, lost)) if has_ladder else ()
    model = model.with_layer(policy=policy, ladder=ladder)
    return Child(model, certificate, tuning, held, usable.set_aside, lost)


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
    if limits.max_loss_rate and (
        parent.schema.amount is None or isinstance(parent.layer.policy, PaperPolicy)
    ):
        raise SettingsError("max_loss_rate needs a model with an amount column, and no preset.")


def _plan(
    parent: Model,
    tuning: Assessment,
    labels: Ints,
    losses: Floats | None,
    limits: Limits,
    terms: Terms,
    rows: int,
) -> Plan:
    base = None
    if terms.approved_only:
        # Only the approval cut-off moves, and not past the risks that the sample holds.
        observed = float(tuning.expected.probabilities[:, BAD].max())
        cut_off = observed if levels_to_test(limits, terms) else 1.0
        base = cast(CheapestPolicy, parent.layer.policy)
        base = replace(base, approve_up_to=cut_off, fixes_approval=False)
    elif isinstance(parent.layer.policy, PaperPolicy) and limits.given:
        return plan_paper(tuning, limits)
    return plan_cheapest(tuning, labels, limits, rows, base, terms, losses)


def refit_calibrator(old: Calibrator, raw: Floats, labels: Ints) -> Calibrator:
    """Refits the range of scores that was observed. Beyond it the old curve stays, if it can.

    Its ends move only as far as they must to keep the whole curve from falling.
    """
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
