"""Whether a certificate can still be believed."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from app.monitoring.approvals import Matured
from model_store.findings import Standing
from scarf_core.certification.binomial import interval
from scarf_core.certification.certificate import Doubt, percent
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

_AFTER_A_BREACH = (
    "Check the outcomes, and halt or roll back. Then recalibrate with a --stress. That uses only "
    "the loans since defaults rose, so it may be infeasible until more of them have matured."
)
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
    """`holding` means only that the limit is not refuted.

    It is `confirmed` once `upper_bound`, which is valid however often it is read, is under the
    limit too. `remedy` says what would clear a breached or a stale certificate.
    """

    state: State
    reason: str
    limits: dict[str, LiveLimit]
    confirmed: bool
    upper_bound: float | None
    doubts: tuple[Doubt, ...]
    remedy: str | None

    @property
    def is_green(self) -> bool:
        return self.confirmed and all(doubt.accepted for doubt in self.doubts)


def judge_guarantee(
    standing: Standing, alarms: list[str], matured: Matured | None, has_horizon: bool
) -> Guarantee:
    """A breach outranks drift, and drift outranks good outcomes, which are months old."""
    certificate = standing.certificate
    certified = [name for name, own in certificate.limits.items() if own.status == "certified"]
    live: State = "unobservable"
    reason, remedy = _REASONS[live], None
    if standing.breach:
        live, reason, remedy = "breached", standing.breach.text, _AFTER_A_BREACH
    elif alarms and certified:
        live, remedy = "stale", remedy_for(alarms)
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
        live, reason = status, _REASONS[status]
    bound = matured.upper_bound if matured else None
    confirmed = live == "holding" and (bound or 1) <= limits[BadRate.name].limit
    return Guarantee(live, reason, limits, confirmed, bound, certificate.doubts, remedy)


def remedy_for(alarms: list[str]) -> str:
    remedy = "If a feed is broken, mend it. If applicants have changed, train again on recent loans"
    if "unseen_category" in alarms:
        return f"{remedy}: no recalibration learns a new category."
    return (
        f"{remedy}, or recalibrate on recent rows with --sample all_applicants. Recalibrating on "
        "approved loans, as recorded outcomes are, does not clear it."
    )


def _from_outcomes(limit: float, matured: Matured | None, has_horizon: bool) -> tuple[State, str]:
    if not has_horizon:
        return "unverified", (
            "Reported defaults show no breach. To confirm the limit, set "
            "SCARF_OUTCOME_HORIZON_DAYS or train with --horizon-days."
        )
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
    seen, bound = (
        f"{matured.defaulted:,} of {known:,} matured approvals defaulted",
        matured.upper_bound,
    )
    if bound <= limit:
        return "holding", f"{seen}, which confirms the limit of {percent(limit)}."
    return "holding", (
        f"{seen}, which does not contradict the limit of {percent(limit)}. It does not confirm it "
        f"yet: the bad rate could be as high as {bound:.1%}."
    )
