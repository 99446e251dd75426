"""Why a case is referred. A row's causes are bits of one integer, which versions store."""

from functools import cache

HALTED = 1
INVALID_AMOUNT = 2
OUT_OF_RANGE = 4
TOO_MANY_MISSING = 8
UNUSUAL_INPUT = 16
REVIEW_IS_CHEAPEST = 32
RISK_LIMIT = 64
NOT_ROBUST = 128
UNFAMILIAR_GAPS = 256
POLICY_RULE = 512
REQUIRED_MISSING = 1024
UNKNOWN_VALUE = 2048
DECLINED_BEFORE = 4096  # only the ledger knows of it
BRAKE = 8192

# Two more bits of a row's gate, which refer nobody and are in no reply.
DECLINED_BY_RULE = 1 << 20
STOPPED_BY_ANCESTOR = 1 << 21  # by an ancestor's rule, so no such loan was ever approved
OF_RULES = POLICY_RULE | REQUIRED_MISSING | UNKNOWN_VALUE | DECLINED_BY_RULE | STOPPED_BY_ANCESTOR

# In the order of a reply.
CAUSES = {
    "halted": HALTED,
    "brake": BRAKE,
    "declined_before": DECLINED_BEFORE,
    "policy_rule": POLICY_RULE,
    "required_missing": REQUIRED_MISSING,
    "unknown_value": UNKNOWN_VALUE,
    "invalid_amount": INVALID_AMOUNT,
    "out_of_range": OUT_OF_RANGE,
    "too_many_missing": TOO_MANY_MISSING,
    "unfamiliar_gaps": UNFAMILIAR_GAPS,
    "unusual_input": UNUSUAL_INPUT,
    "review_is_cheapest": REVIEW_IS_CHEAPEST,
    "risk_limit": RISK_LIMIT,
    "not_robust": NOT_ROBUST,
}


@cache
def cause_names(bits: int) -> tuple[str, ...]:
    return tuple(name for name, bit in CAUSES.items() if bits & bit)
