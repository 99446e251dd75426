"""Whether a certificate can still be believed."""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

from app.loans.status import MOST_UNKNOWN
from app.monitoring.approvals import LIVE_LIMITS, Matured
from app.monitoring.money import Money
from model_store.findings import TrackRecord
from scarf_core.certification.binomial import interval
from scarf_core.certification.certificate import Certificate, Doubt
from scarf_core.certification.limits import LIMITS
from scarf_core.certification.limits.rates import BadRate
from scarf_core.formats import percent, share
from scarf_pages.wording import ALARMS

State = Literal[
    "unverified",
    "holding",
    "stale",
    "breached",
    "unobservable",
    "no_limits",
    "infeasible",
    "untested",
    "doubted",
]
STATES: tuple[State, ...] = get_args(State)

_AFTER_A_BREACH = (
    "Check the outcomes, and brake, halt or roll back. Then recalibrate with a --stress. That "
    "uses only the loans since defaults rose, so it may be infeasible until more of them have "
    "matured."
)
_REASONS: dict[State, str] = {
    "unobservable": "Only limits on the bad rate and the loss rate can be tested on live outcomes.",
    "no_limits": "No limit was set, so nothing is guaranteed.",
    "infeasible": "A limit could not be certified, so it is not guaranteed.",
    "doubted": "A doubt about its certificate is open, so nothing is guaranteed.",
    "untested": "No limit was tested, so nothing is guaranteed.",
}


@dataclass(frozen=True)
class LiveLimit:
    """`bound` is the upper bound that certification found.

    `observed` is the rate of the matured approvals, and `upper_bound` its always-valid bound.
    """

    state: State
    limit: float
    bound: float | None
    observed: float | None = None
    upper_bound: float | None = None

    @property
    def is_confirmed(self) -> bool:
        return self.state == "holding" and (self.upper_bound or 1) <= self.limit


@dataclass(frozen=True)
class Guarantee:
    """`holding` means only that no limit is refuted.

    It is `confirmed` once each tested limit's upper bound, which is valid however often it is
    read, is under the limit too. `upper_bound` is that of the bad rate. `remedy` says what would
    clear a breached or a stale certificate. `outcomes_state` is the state apart from any drift.
    """

    state: State
    reason: str
    limits: dict[str, LiveLimit]
    confirmed: bool
    upper_bound: float | None
    doubts: tuple[Doubt, ...]
    remedy: str | None
    outcomes_state: State

    def overtaken(self) -> "Guarantee":
        """Under an early warning, what old loans did is no comfort."""
        if self.state not in ("holding", "unverified"):
            return replace(self, confirmed=False)
        reason = f"Young loans are falling behind, and outcomes cannot show that yet. {self.reason}"
        return replace(self, confirmed=False, reason=reason)

    @property
    def news(self) -> str:
        """The reason, without what the certificate's statement says already."""
        is_stated = self.state in ("no_limits", "infeasible", "doubted", "untested")
        return self.reason.removeprefix(_REASONS[self.state]).strip() if is_stated else self.reason

    @property
    def is_green(self) -> bool:
        return self.confirmed and not any(doubt.is_open for doubt in self.doubts)


def judge_guarantee(
    record: TrackRecord, alarms: list[str], matured: Matured | None, has_horizon: bool
) -> Guarantee:
    """A breach sets the state first, then drift, and last the outcomes, which are months old."""
    certificate = record.certificate
    passed = [name for name, result in certificate.limits.items() if result.passed]
    tested = {
        name: _from_outcomes(name, certificate, matured, has_horizon)
        for name in LIVE_LIMITS
        if name in passed
    }
    live: State = "unobservable"
    reason, remedy = _REASONS[live], None
    if record.breach:
        live, reason, remedy = "breached", record.breach.text, _AFTER_A_BREACH
        if matured and matured.money:
            reason += _caveats(matured.money, certificate.loss_given_default)
    elif alarms and passed:
        live, remedy = "stale", remedy_for(alarms)
        signs = " ".join(f"{ALARMS.get(kind, kind)}." for kind in alarms)
        reason = f"Applicants differ from those it was certified on. {signs}"
    elif tested:
        live = "holding" if {found for found, _ in tested.values()} == {"holding"} else "unverified"
        reason = " ".join(dict.fromkeys(text for found, text in tested.values() if found == live))

    limits = {}
    for name, result in certificate.limits.items():
        state: State = "unobservable" if result.status == "certified" else result.status
        if record.breach and name in record.breach.limits:
            state = "breached"
        elif name in tested:
            state = "stale" if alarms else tested[name][0]
        limits[name] = LiveLimit(state, result.limit, result.bound)
        if matured and name in LIVE_LIMITS:
            seen, most = matured.rate_of(name), matured.bound_on(name)
            limits[name] = replace(limits[name], observed=seen, upper_bound=most)
    bound = matured.upper_bound if matured else None
    confirmed = live == "holding" and all(limits[name].is_confirmed for name in tested)
    status = certificate.status
    if status == "doubted" and live in ("holding", "unverified"):
        if not confirmed:  # live outcomes can prove what the table could not
            live, reason = status, f"{_REASONS[status]} {reason}"
    elif status != "certified" and live not in ("breached", "stale"):
        live, reason, confirmed = status, _REASONS[status], False
    apart = judge_guarantee(record, [], matured, has_horizon).state if live == "stale" else live
    return Guarantee(live, reason, limits, confirmed, bound, certificate.doubts, remedy, apart)


def remedy_for(alarms: list[str]) -> str:
    remedy = "If a feed is broken, mend it. If applicants have changed, train again on recent loans"
    if "unseen_category" in alarms:
        return f"{remedy}: no recalibration learns a new category."
    return (
        f"{remedy}, or recalibrate on recent rows with --sample all_applicants. Recalibrating on "
        "approved loans, as recorded outcomes are, does not clear it."
    )


def _from_outcomes(
    name: str, certificate: Certificate, matured: Matured | None, has_horizon: bool
) -> tuple[State, str]:
    limit, loss_share = certificate.limits[name].limit, certificate.loss_given_default
    if not has_horizon:
        return "unverified", (
            "Reported defaults show no breach. To confirm the limit, set "
            "SCARF_OUTCOME_HORIZON_DAYS or train with --horizon-days."
        )
    if matured is None:
        return "unverified", "The recorded outcomes are still being counted."
    known, unknown, needed = matured.repaid + matured.defaulted, matured.unknown, 1 / limit
    money = None if name == BadRate.name else matured.money
    if unknown and (
        unknown > MOST_UNKNOWN * (known + unknown + matured.not_booked)
        or (
            money.may_be_over
            if money
            else interval(matured.defaulted + unknown, known + unknown)[0] > limit
        )
    ):
        return "unverified", (
            f"Matured approvals without an outcome ({unknown:,}) could hide a breach. Record them."
        )
    seen, caveats = f"{matured.defaulted:,} of {known:,} matured approvals defaulted", ""
    if money:
        seen = (
            f"Matured approvals lost {share(money.loss_rate or 0, 2)} of the {money.lent:,.0f} lent"
        )
        caveats = _caveats(money, loss_share)
        if money.may_be_over and (money.erased or (money.assumed and loss_share is None)):
            return "unverified", f"Losses that are not known could hide a breach.{caveats}"
    if known < needed:
        return "unverified", (
            f"{known:,} approvals have matured with an outcome, of {math.ceil(needed):,} needed."
        )
    if (bound := matured.bound_on(name)) <= limit:
        return "holding", f"{seen}, which confirms the limit of {percent(limit)}.{caveats}"
    return "holding", (
        f"{seen}, which does not contradict the limit of {percent(limit)}. It does not confirm it "
        f"yet: the {LIMITS[name].title.lower()} could be as high as {share(bound)}.{caveats}"
    )


def _caveats(money: Money, loss_given_default: float | None) -> str:
    taken = percent(loss_given_default) if loss_given_default else "up to all"
    texts = (
        (money.assumed, f"default(s) have no reported loss, and count as {taken} of the amount"),
        (money.capped, "loss(es) are above the amount, and count as the amount"),
        (money.erased, "approval(s) are erased, so neither a breach nor a proof rests on them"),
    )
    return "".join(f" {count:,} matured {text}." for count, text in texts if count)
