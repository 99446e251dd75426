"""Why a case is referred. A row's causes are bits of one integer, lowest first in a reply."""

from functools import cache

CAUSES = (
    "halted",
    "invalid_amount",
    "out_of_range",
    "too_many_missing",
    "unusual_input",
    "review_is_cheapest",
    "risk_limit",
    "not_robust",
)
HALTED = 1
INVALID_AMOUNT = 2
OUT_OF_RANGE = 4
TOO_MANY_MISSING = 8
UNUSUAL_INPUT = 16
REVIEW_IS_CHEAPEST = 32
RISK_LIMIT = 64
NOT_ROBUST = 128


@cache
def cause_names(bits: int) -> tuple[str, ...]:
    return tuple(name for position, name in enumerate(CAUSES) if bits >> position & 1)
