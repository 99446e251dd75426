"""What the cost flags mean: the key of `[costs]` that each sets, and which costs they can say."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from scarf_core.costs import Cost, Costs
from scarf_core.schema import BAD, GOOD
from training.settings import CostSettings

REVIEW_SHARES = ("review_catches", "review_turns_away")
COST_KEYS = {
    "cost_bad_approval": "bad_approval",
    "cost_good_decline": "good_decline",
    "cost_review": "review",
    **{name: name for name in REVIEW_SHARES},
}


def given_costs(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The values of the cost flags that were given, by their keys."""
    return {key: flags[flag] for flag, key in COST_KEYS.items() if flags.get(flag) is not None}


def with_cost_flags(settings: CostSettings, flags: Mapping[str, Any]) -> CostSettings:
    changes = given_costs(flags)
    for key in changes.keys() - REVIEW_SHARES:
        changes[key] = Cost(changes[key])
    return replace(settings, **changes)


def flags_for(costs: Costs) -> dict[str, float]:
    """Flags set only a flat cost of a review, or of a mistake between two classes."""
    sums, matrix = {"cost_review": costs.review}, costs.matrix
    if len(matrix) == 2:
        mistakes = {"cost_bad_approval": matrix[BAD][GOOD], "cost_good_decline": matrix[GOOD][BAD]}
        sums = mistakes | sums
    flags = {flag: cost.fixed for flag, cost in sums.items() if not cost.share}
    return flags | {name: getattr(costs, name) for name in REVIEW_SHARES}


def flags_suffice(start: Costs, wanted: Costs) -> bool:
    """Whether flags alone can turn the first costs into the second."""
    classes, cells = len(start.matrix), [(start.review, wanted.review, True)]
    for truth, action in product(range(classes), repeat=2):
        has_flag = truth != action and classes == 2
        cells.append((start.matrix[truth][action], wanted.matrix[truth][action], has_flag))
    return all(old == new or (has_flag and not new.share) for old, new, has_flag in cells)
