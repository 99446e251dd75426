"""The counts behind the page. They grow with months, versions and groups, and not with rows."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from app.ledger import timestamps
from app.ledger.tables import NOT_BOOKED
from app.monitoring.review_outcomes import Tally, is_trusted
from app.portfolio.groups import GroupCounts
from app.portfolio.loans import Loans
from app.portfolio.makers import Maker
from app.portfolio.months import month_of
from app.portfolio.reading import Decision, Ruling
from app.portfolio.verdicts import Verdicts
from scarf_core.costs import LARGEST_SUM
from scarf_core.errors import FeatureError
from scarf_core.schema import BAD, Feature, Schema

BAND_EDGES = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5)
EARLIEST = timestamps.from_text("2001-01-01")  # a clock that resets goes to 1970, 1980 or 2000
_PLAIN_AMOUNT = Feature("amount", "number")


@dataclass
class Month:
    """`bands` holds the automatic approvals, by the index of their score band.

    `by_people` holds the referrals and declines that a person approved, by that action.
    With over two classes, `automatic` decisions are `judged` by an outcome, and some are `wrong`.
    """

    actions: Counter[str] = field(default_factory=Counter)
    halted: int = 0
    causes: Counter[str] = field(default_factory=Counter)
    rules: Counter[str] = field(default_factory=Counter)
    makers: Counter[Maker] = field(default_factory=Counter)
    bands: dict[int, Loans] = field(default_factory=lambda: defaultdict(Loans))
    verdicts: Verdicts = field(default_factory=Verdicts)
    by_people: dict[str, Loans] = field(default_factory=lambda: defaultdict(Loans))
    automatic: int = 0
    judged: int = 0
    wrong: int = 0


@dataclass
class Book:
    """`overruled` are referrals and declines with an outcome that nobody approved, by that action.

    `erased_loans` have lost their prediction and amount, so they are in no vintage.
    """

    now: int
    months: dict[int, Month] = field(default_factory=lambda: defaultdict(Month))
    groups: dict[str, GroupCounts] = field(default_factory=lambda: defaultdict(GroupCounts))
    overruled: dict[str, Loans] = field(default_factory=lambda: defaultdict(Loans))
    erased_loans: Loans = field(default_factory=Loans)
    trusted_referrals: Tally = field(default_factory=Tally)
    misdated: int = 0
    erased: int = 0
    superseded: int = 0
    not_booked: int = 0
    withdrawn: int = 0
    unread_outcomes: int = 0

    @property
    def makers(self) -> Counter[Maker]:
        return sum((self.months[at].makers for at in sorted(self.months)), Counter())

    @property
    def actions(self) -> Counter[str]:
        return sum((month.actions for month in self.months.values()), Counter())

    @property
    def halted(self) -> int:
        return sum(month.halted for month in self.months.values())

    def add_all(self, decisions: Iterable[Decision]) -> None:
        for decision in decisions:
            if not EARLIEST <= decision.decided_at <= self.now + timestamps.SKEW:
                self.misdated += 1
                continue
            at = month_of(decision.decided_at // timestamps.DAY)
            self._add_traffic(decision, at)
            if decision.ruling:
                self._add_ruling(decision, decision.ruling, self.months[at])
            if decision.superseded:
                self.superseded += 1
            elif decision.is_withdrawn:
                self.withdrawn += 1
            elif decision.outcome == NOT_BOOKED:
                self.not_booked += decision.is_approved
            elif decision.maker.is_binary:
                self._add_loan(decision, self.months[at])
            elif decision.action != "refer":
                self._add_classified(decision, self.months[at])

    def _add_traffic(self, decision: Decision, at: int) -> None:
        month, maker, reply = self.months[at], decision.maker, decision.reply
        month.actions[decision.action] += 1
        month.makers[maker] += 1
        for code in reply.get("rules", ()):  # which release 1.0 did not have
            month.rules[code] += 1
        if decision.features is None:
            self.erased += 1
        elif decision.halted:
            # It refers everyone, so its other causes and its groups say nothing of the policy.
            month.halted += 1
            month.causes["halted"] += 1
        else:
            for cause in reply.get("referral_causes", ()):
                month.causes[cause] += 1
            for name in maker.schema.protected if maker.schema else ():
                self.groups[name].add(decision.features.get(name), at, decision.action)

    def _add_ruling(self, decision: Decision, ruling: Ruling, month: Month) -> None:
        month.verdicts.add(decision.action, decision.decided_at, ruling)
        if decision.action != "refer" or decision.superseded or self._is_young(decision):
            return
        if decision.maker.is_binary and is_trusted(decision.reply) and (fate := decision.fate):
            self.trusted_referrals.add(fate, decision.reply["probability_of_default"])

    def _add_loan(self, decision: Decision, month: Month) -> None:
        maker, is_approved = decision.maker, decision.is_approved
        if not is_approved and decision.outcome is None:
            return
        defaulted = None
        if decision.outcome is not None:
            defaulted = _is_default(maker.schema, decision.outcome)
            self.unread_outcomes += defaulted is None
        risk = decision.reply.get("probability_of_default")
        if risk is None:
            loans = self.erased_loans
        elif decision.action == "approve":
            loans = month.bands[bisect_right(BAND_EDGES, risk)]
        elif is_approved:
            loans = month.by_people[decision.action]
        else:
            loans = self.overruled[decision.action]
        young = self._is_young(decision)
        loans.add(risk or 0.0, defaulted, young, _amount(decision), decision.loss)

    def _is_young(self, decision: Decision) -> bool:
        ruling = None if decision.action == "approve" else decision.ruling
        age = max(self.now - (ruling.first_at if ruling else decision.decided_at), 0)
        return age / timestamps.DAY < (decision.maker.horizon_days or 0)

    def _add_classified(self, decision: Decision, month: Month) -> None:
        month.automatic += 1
        if decision.outcome is not None:
            month.judged += 1
            month.wrong += decision.outcome != decision.action


def _is_default(schema: Schema | None, outcome: str) -> bool | None:
    if schema is None or not schema.is_binary:
        return None
    index = schema.classes.index(outcome) if outcome in schema.classes else None
    return None if index is None else index == BAD


def _amount(decision: Decision) -> float | None:
    if decision.features is None or decision.maker.amount is None:
        return None
    try:
        amount = _amount_feature(decision.maker).code(decision.features.get(decision.maker.amount))
    except FeatureError:
        return None
    return amount if 0 <= amount <= LARGEST_SUM else None


@lru_cache(maxsize=64)
def _amount_feature(maker: Maker) -> Feature:
    """The version's own, which knows how its callers write numbers."""
    inputs = maker.schema.inputs if maker.schema else ()
    own = (own for own in inputs if own.name == maker.amount and own.kind == "number")
    return next(own, _PLAIN_AMOUNT)
