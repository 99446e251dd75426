"""Counter-offers: the largest smaller amount on the lender's grid that would be approved."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.decision import Decisions, decide, highest_risks
from scarf_core.model import Model
from scarf_core.policy.ladder import cut_off_alone
from scarf_core.schema import BAD, GOOD

MOST_TRIALS = 4096  # decided at once
FEWEST_STEPS = 8  # tried at once for each row
COUNTED_ROWS, QUANTILES = 2000, np.linspace(0, 1, 401)
NEVER = 2.0  # in place of a risk, for a row that no cut-off would approve
_INCURABLE = causes.HALTED | causes.INVALID_AMOUNT


class Offers(NamedTuple):
    """For each row, the amount and its default probability. Both are NaN without an offer."""

    amounts: Floats
    probabilities: Floats


def find_offers(
    model: Model, rows: Floats, decisions: Decisions, brake: float | None = None
) -> Offers | None:
    """None if every row is approved. Approval need not be monotone, so no amount is skipped."""
    result = decisions.result
    if not result.actions.any():
        return None
    found = Offers(*np.full((2, len(rows)), np.nan))
    is_open = (result.actions != GOOD) & (result.causes & _INCURABLE == 0)
    for owners, amounts, trials in _trials(model, rows, is_open):
        decided = decide(model, trials, brake=brake)
        approved = np.flatnonzero(decided.result.actions == GOOD)
        settled, first = np.unique(owners[approved], return_index=True)
        risks = decided.assessment.expected.probabilities[approved[first], BAD]
        found.amounts[settled], found.probabilities[settled] = amounts[approved[first]], risks
        is_open[settled] = False
    return found


def _trials(model: Model, rows: Floats, is_open: Bools) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Copies of the rows at each smaller amount, from the largest down, while a row `is_open`."""
    column, grid = model.schema.positions[model.schema.amount or ""], model.offers.amounts
    left = grid.searchsorted(np.nan_to_num(rows[:, column]))
    while len(waiting := np.flatnonzero(is_open & (left > 0))[: MOST_TRIALS // FEWEST_STEPS]):
        steps = left[waiting, None] - np.arange(1, min(MOST_TRIALS // len(waiting), len(grid)) + 1)
        owners, amounts = waiting[np.nonzero(steps >= 0)[0]], grid[steps[steps >= 0]]
        left[waiting] = steps[:, -1]
        trials = rows[owners]
        trials[:, column] = amounts
        yield owners, amounts, trials


def count_offers(model: Model, rows: Floats) -> dict[str, Any] | None:
    """How many of a sample of the rows get an offer, as laid out in docs/reference/report.md."""
    if not (model.offers and len(rows)):
        return None
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:COUNTED_ROWS]]
    decisions = decide(model, rows)
    found = find_offers(model, rows, decisions)
    offered = found.amounts if found else np.full(len(rows), np.nan)
    kept = (offered / decisions.assessment.amounts.clip(0.01))[~np.isnan(offered)]
    lenient = model.with_layer(policy=cut_off_alone(1.0))
    asked = _approvable_risks(lenient, rows)
    lowest = asked.copy()
    for owners, _, trials in _trials(model, rows, decisions.result.causes & _INCURABLE == 0):
        np.minimum.at(lowest, owners, _approvable_risks(lenient, trials))
    return {
        "rows": len(rows),
        "not_approved": int(np.count_nonzero(decisions.result.actions)),
        "offered": len(kept),
        "median_share": float(np.median(kept)) if len(kept) else None,
        "risks_as_asked": np.quantile(asked, QUANTILES, method="lower").round(6).tolist(),
        "lowest_risks": np.quantile(lowest, QUANTILES, method="lower").round(6).tolist(),
    }


def share_offered(counts: dict[str, Any], cut_off: float) -> float:
    """Of all applicants, under a policy that approves whoever is within the cut-off."""
    lowest, asked = (np.array(counts[key]) <= cut_off for key in ("lowest_risks", "risks_as_asked"))
    return float(lowest.mean() - asked.mean())


def _approvable_risks(lenient: Model, rows: Floats) -> Floats:
    decided = decide(lenient, rows)
    return np.where(decided.result.actions == GOOD, highest_risks(decided.assessment), NEVER)
