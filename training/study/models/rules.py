"""Ways to get from a calibrated model to actions, within a limit on the kept-error."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.assessment import CalibratedScores
from scarf_core.certification.binomial import upper_bound
from scarf_core.certification.certify import certify
from scarf_core.certification.limits import Limits
from scarf_core.certification.plan import PAPER_GRID, plan_cheapest
from scarf_core.decision import apply_policy
from scarf_core.policy.calibration import fit_calibrator
from scarf_core.policy.paper import PaperPolicy


class LabelledScores(NamedTuple):
    rows: CalibratedScores
    labels: Ints


class FittedRule(NamedTuple):
    """`certified` says whether a limit was proved."""

    act: Callable[[CalibratedScores], Ints]
    certified: bool = False


# From the tuning rows, the certification rows and the limits.
DecisionRule = Callable[[LabelledScores, LabelledScores, Limits], FittedRule]


def cheapest_certified(tuning: LabelledScores, held: LabelledScores, limits: Limits) -> FittedRule:
    """SCARF's policy, as training chooses and certifies it."""
    plan = plan_cheapest(tuning.rows, tuning.labels, limits, len(held.labels))
    policy, certificate = certify(plan, held.rows, held.labels)
    proved = certificate.status == "certified"
    return FittedRule(lambda rows: apply_policy(policy, rows).actions, proved)


def forced(tuning: LabelledScores, held: LabelledScores, limits: Limits) -> FittedRule:
    """The cheapest automatic action for everyone, whatever the limits."""
    return FittedRule(lambda rows: rows.expected.costs[:, :-1].argmin(axis=1))


def main_text(tuning: LabelledScores, held: LabelledScores, limits: Limits) -> FittedRule:
    """The paper's rule, as `--preset paper` certifies it, scoring the rows only once."""
    policy = PaperPolicy.standardised_on(tuning.rows.expected, tuning.rows.raw_scores.severity)

    def propose(rows: CalibratedScores) -> tuple[Ints, Floats]:
        costs = rows.expected.costs
        refer = costs.shape[1] - 1
        cheapest = refer - 1 - costs[:, -2::-1].argmin(axis=1)
        _, scores = policy.choose(rows.expected, rows.raw_scores.severity, rows.may_approve)
        worthwhile = costs[:, :-1].min(axis=1) <= costs[:, -1]
        return np.where(worthwhile & (rows.gate == 0), cheapest, refer), scores

    return _lowest_threshold(propose, tuning, held, limits)


def appendix(tuning: LabelledScores, held: LabelledScores, limits: Limits) -> FittedRule:
    """The likeliest class, where its calibrated confidence reaches a threshold."""

    def confidence(rows: CalibratedScores) -> Floats:
        highest = rows.raw.max(axis=1)
        return np.column_stack([1 - highest, highest])

    right = (tuning.rows.raw.argmax(axis=1) == tuning.labels).astype(np.int64)
    calibrator = fit_calibrator(confidence(tuning.rows), right, "isotonic-steps")

    def propose(rows: CalibratedScores) -> tuple[Ints, Floats]:
        return rows.raw.argmax(axis=1), calibrator.apply(confidence(rows))[:, 1]

    return _lowest_threshold(propose, tuning, held, limits)


def _lowest_threshold(
    propose: Callable[[CalibratedScores], tuple[Ints, Floats]],
    tuning: LabelledScores,
    held: LabelledScores,
    limits: Limits,
) -> FittedRule:
    """The lowest of the tuning scores' quantiles to pass, with the risk divided among them."""
    refer, threshold = tuning.rows.raw.shape[1], -np.inf
    if limits.max_error is not None:
        levels = np.arange(PAPER_GRID) / PAPER_GRID
        grid = np.unique(np.quantile(propose(tuning.rows)[1], levels, method="lower"))
        actions, scores = propose(held.rows)
        kept, wrong = (
            len(chosen) - np.searchsorted(np.sort(chosen), grid)
            for chosen in (
                scores[actions != refer],
                scores[(actions != refer) & (actions != held.labels)],
            )
        )
        risk = (1 - limits.confidence) / PAPER_GRID
        bounds = np.array([upper_bound(k, n, risk) for k, n in zip(wrong, kept, strict=True)])
        threshold = grid[bounds <= limits.max_error].min(initial=np.inf)

    def act(rows: CalibratedScores) -> Ints:
        actions, scores = propose(rows)
        return np.where(scores >= threshold, actions, refer)

    return FittedRule(act, bool(np.isfinite(threshold)))
