"""Whether a certificate can still be believed."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from app.monitoring.matured import Matured
from scarf_core.certification.binomial import interval
from scarf_core.certification.certificate import Certificate, percent
from scarf_core.certification.limits.rates import BadRate

State = Literal[
    "unverified",
    "holding",
    "stale",
    "breached",
    "unobservable",
    "no_limits",
    "infeasible",
    "untested",
]
STATES: tuple[State, ...] = get_args(State)
MOST_UNKNOWN = 0.05

_REASONS: dict[State, str] = {
    "unobservable": "Only a limit on the bad rate can be tested on live outcomes.",
    "no_limits": "No limit was set, so nothing is guaranteed.",
    "infeasible": "A limit could not be certified, so it is not guaranteed.",
    "untested": "No limit was tested, so nothing is guaranteed.",
}


@dataclass(frozen=True)
class LiveLimit:
    """`bound` is the upper bound that certification found."""

    state: State
    limit: float
    bound: float | None


@dataclass(frozen=True)
class Guarantee:
    state: State
    reason: str
    limits: dict[str, LiveLimit]


def judge_guarantee(
    certificate: Certificate, alarms: list[str], matured: Matured | None, has_horizon: bool
) -> Guarantee:
    """A breach outranks drift, and drift outranks good outcomes, which are months old."""
    certified = [name for name, own in certificate.limits.items() if own.status == "certified"]
    live: State = "unobservable"
    reason = _REASONS[live]
    if matured is not None and matured.breached_at is not None:
        live = "breached"
        reason = (
            f"The first {matured.breached_at:,} matured approvals hold more defaults than "
            "chance explains under the limit."
        )
    elif alarms and certified:
        live = "stale"
        reason = f"Applicants differ from those it was certified on ({', '.join(alarms)})."
    elif BadRate.name in certified:
        live, reason = _from_outcomes(certificate.limits[BadRate.name].limit, matured, has_horizon)

    limits = {}
    for name, own in certificate.limits.items():
        state: State = live if name == BadRate.name else "unobservable"
        if own.status != "certified" and state != "breached":
            state = own.status
        limits[name] = LiveLimit(state, own.limit, own.bound)
    status = certificate.status
    unproved = status == "infeasible" or not certified
    if status != "certified" and unproved and live not in ("breached", "stale"):
        return Guarantee(status, _REASONS[status], limits)
    return Guarantee(live, reason, limits)


def _from_outcomes(limit: float, matured: Matured | None, has_horizon: bool) -> tuple[State, str]:
    if not has_horizon:
        return "unverified", "Outcomes are not tested until SCARF_OUTCOME_HORIZON_DAYS is set."
    if matured is None:
        return "unverified", "The recorded outcomes are still being counted."
    known, unknown, needed = matured.repaid + matured.defaulted, matured.unknown, 1 / limit
    if unknown and (
        unknown > MOST_UNKNOWN * (known + unknown + matured.not_booked)
        or interval(matured.defaulted + unknown, known + unknown)[0] > limit
    ):
        return "unverified", (
            f"Matured approvals without an outcome ({unknown:,}) could hide a breach. Record them."
        )
    if known < needed:
        return "unverified", (
            f"{known:,} approvals have matured with an outcome, of {math.ceil(needed):,} needed."
        )
    return "holding", (
        f"{matured.defaulted:,} of {known:,} matured approvals defaulted, "
        f"which does not contradict the limit of {percent(limit)}."
    )
