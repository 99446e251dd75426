"""The counts behind the page. Only the rosters and the applications grow with the ledger."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from app.ledger import timestamps
from app.ledger.candidates import repeated_ids
from app.ledger.database import Database
from app.ledger.records import TAKES_OFFER
from app.loans.booking import superseded_approvals
from app.loans.reading import Loan, all_loans
from app.loans.status import BOOKED, STILL_OPEN, Status, outcome_class, outcome_status, shows_loan
from app.loans.versions import DecidingVersion, DecidingVersions
from app.monitoring.review_outcomes import ReviewTally, is_trusted
from app.portfolio.applications import Applications
from app.portfolio.groups import GroupCounts, protected_in
from app.portfolio.months import month_of
from app.portfolio.roster import Roster
from app.portfolio.totals import LoanTotals, total
from app.portfolio.verdicts import VerdictCounts
from scarf_core.errors import DataError
from scarf_core.labels import NOT_BOOKED

BAND_EDGES = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5)
NO_BAND = -1  # of an erased loan
MISDATED = "decision(s) are stamped before 2001 or in the future"


class GradedLoans(NamedTuple):
    terms: dict[str, Any]
    matured: LoanTotals
    young: LoanTotals


@dataclass
class Month:
    """`bands` holds the automatic approvals, by the index of their score band.

    `offered` holds those at an offered amount instead, since no certificate covers them.
    `by_people` holds the referrals and declines that a person approved, by that action.
    With over two classes, `automatic` decisions are `judged` by an outcome, and some are `wrong`.
    `braked` counts the decisions that were made under the brake, by its stress.
    """

    actions: Counter[str] = field(default_factory=Counter)
    halted: int = 0
    braked: Counter[float] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)
    rules: Counter[str] = field(default_factory=Counter)
    versions: Counter[DecidingVersion] = field(default_factory=Counter)
    bands: dict[int, LoanTotals] = field(default_factory=lambda: defaultdict(LoanTotals))
    offered: LoanTotals = field(default_factory=LoanTotals)
    verdicts: VerdictCounts = field(default_factory=VerdictCounts)
    by_people: dict[str, LoanTotals] = field(default_factory=lambda: defaultdict(LoanTotals))
    automatic: int = 0
    judged: int = 0
    wrong: int = 0


@dataclass
class Book:
    """`overruled` are referrals and declines with an outcome that nobody approved, by that action.

    `erased_loans` are counted in their vintages too, but have lost their prediction and amount.
    `rosters` hold the "automatic" approvals, the "reviewed" loans that a person approved, and the
    loans at an "offered" amount. `grades` are by the version and the grade's name.
    """

    now: int
    applications: Applications = field(default_factory=Applications)
    grades: dict[tuple[DecidingVersion, str], GradedLoans] = field(default_factory=dict)
    months: dict[int, Month] = field(default_factory=lambda: defaultdict(Month))
    groups: dict[str, GroupCounts] = field(default_factory=lambda: defaultdict(GroupCounts))
    overruled: dict[str, LoanTotals] = field(default_factory=lambda: defaultdict(LoanTotals))
    erased_loans: LoanTotals = field(default_factory=LoanTotals)
    trusted_referrals: ReviewTally = field(default_factory=ReviewTally)
    rosters: dict[str, Roster] = field(default_factory=lambda: defaultdict(Roster))
    misdated: int = 0
    erased: int = 0
    superseded: int = 0
    not_booked: int = 0
    withdrawn: int = 0
    unread_outcomes: int = 0

    @property
    def versions(self) -> Counter[DecidingVersion]:
        return sum((self.months[at].versions for at in sorted(self.months)), Counter())

    @property
    def actions(self) -> Counter[str]:
        return sum((month.actions for month in self.months.values()), Counter())

    @property
    def halted(self) -> int:
        return sum(month.halted for month in self.months.values())

    @property
    def braked_months(self) -> set[int]:
        return {at for at, month in self.months.items() if month.braked}

    @property
    def loans(self) -> LoanTotals:
        """Those that the model or a person approved."""
        kinds = (
            (*m.bands.values(), *m.by_people.values(), m.offered) for m in self.months.values()
        )
        return total(totals for kind in kinds for totals in kind)

    def add_all(self, loans: Iterable[Loan], superseded: Container[int]) -> None:
        erased: list[tuple[Loan, Month]] = []
        for loan in loans:
            if not timestamps.EARLIEST <= loan.decided_at <= self.now + timestamps.SKEW:
                self.misdated += 1
                continue
            at = month_of(loan.decided_at // timestamps.DAY)
            month, is_superseded = self.months[at], loan.sequence in superseded
            self._add_traffic(loan, at)
            self.applications.add(loan, at, is_superseded)
            if loan.verdict:
                month.verdicts.add(loan)
                if loan.action == "refer" and not is_superseded:
                    self._add_referral(loan)
            if is_superseded:
                self.superseded += 1
            elif loan.status == "withdrawn":
                self.withdrawn += 1
            elif loan.status == "not_booked":
                self.not_booked += 1
            elif not loan.version.is_binary:
                self._add_classified(loan, month)
            elif loan.status in BOOKED or shows_loan(loan.outcome):
                if (risk := loan.reply.get("probability_of_default")) is None:
                    erased.append((loan, month))
                else:
                    self._add_loan(loan, month, risk, bisect_right(BAND_EDGES, risk))
        risks = [self._typical_risk(*pair) for pair in erased]
        for (loan, month), risk in zip(erased, risks, strict=True):
            self.erased_loans.add(loan, self._add_loan(loan, month, risk, NO_BAND), risk)

    def _typical_risk(self, loan: Loan, month: Month) -> float:
        """The mean prediction for the same action, in its month or else in the whole book."""
        for months in ([month], self.months.values()):
            if loan.action == "approve" and TAKES_OFFER in loan.reply:
                parts = [one.offered for one in months]
            elif loan.action == "approve":
                parts = [totals for one in months for totals in one.bands.values()]
            else:
                parts = [m.by_people[loan.action] for m in months if loan.action in m.by_people]
            if (alike := total(parts)).count:
                return alike.risk / alike.count
        return 0.0

    def _add_traffic(self, loan: Loan, at: int) -> None:
        month, version, reply = self.months[at], loan.version, loan.reply
        month.actions[loan.action] += 1
        month.versions[version] += 1
        for code in reply.get("rules", ()):  # which release 1.0 did not have
            month.rules[code] += 1
        if (stress := reply.get("brake")) is not None:
            month.braked[stress] += 1
        causes = reply.get("referral_causes", ())
        if loan.features is None:
            self.erased += 1
        elif "halted" in causes:
            # It refers everyone, so its other causes and its groups say nothing of the policy.
            month.halted += 1
            month.causes["halted"] += 1
        else:
            for cause in causes:
                month.causes[cause] += 1
            if TAKES_OFFER not in reply:  # or an offer would make a decline look like an approval
                for name in protected_in(version):
                    self.groups[name].add(loan.features.get(name), at, loan.action)

    def _add_referral(self, loan: Loan) -> None:
        if loan.matured is not False and loan.version.is_binary and is_trusted(loan.reply):
            self.trusted_referrals.add(loan.status, loan.reply["probability_of_default"])

    def _add_loan(self, loan: Loan, month: Month, risk: float, band: int) -> Status:
        is_approved, schema = loan.status in BOOKED, loan.version.schema
        status = loan.status if is_approved else outcome_status(schema, loan.outcome)
        self.unread_outcomes += status == "unknown" and loan.outcome not in (None, STILL_OPEN)
        kind = "reviewed"
        if loan.action == "approve" and TAKES_OFFER in loan.reply:
            kind, totals = "offered", month.offered
        elif loan.action == "approve":
            kind, totals = "automatic", month.bands[band]
        elif is_approved:
            totals = month.by_people[loan.action]
        else:
            totals = self.overruled[loan.action]
        totals.add(loan, status, risk)
        if is_approved:
            self.rosters[kind].add(loan, status, risk)
            if grade := loan.reply.get("grade"):
                self._add_graded(loan, grade, risk)
        return status

    def _add_graded(self, loan: Loan, grade: str, risk: float) -> None:
        if (graded := self.grades.get((loan.version, grade))) is None:
            graded = GradedLoans(loan.reply.get("terms") or {}, LoanTotals(), LoanTotals())
            self.grades[loan.version, grade] = graded
        (graded.young if loan.matured is False else graded.matured).add(loan, loan.status, risk)

    def _add_classified(self, loan: Loan, month: Month) -> None:
        if loan.action == "refer" or loan.outcome == NOT_BOOKED:
            return
        month.automatic += 1
        if (label := outcome_class(loan.version.schema, loan.outcome)) is not None:
            month.judged += 1
            month.wrong += label != loan.action
        elif loan.outcome is not None:
            self.unread_outcomes += 1


def read_book(
    database: Database, versions: DecidingVersions, since: int | None, until: int | None
) -> Book:
    """Raises `DataError` if there is nothing to show."""
    repeated = repeated_ids(database)
    book, amount = Book(versions.now, Applications(set(repeated))), versions.amount
    superseded = superseded_approvals(database, repeated)
    book.add_all(all_loans(database, versions, since, until), superseded)
    if not book.months:
        where = "" if since is None and until is None else " in that period"
        why = f"The ledger holds no decisions{where}"
        if book.misdated:
            why = f"All {book.misdated:,} {MISDATED}"
        raise DataError(f"{why}, so there is no portfolio to show. No page was written.")
    loans = book.loans
    if amount is not None and loans.count > book.erased_loans.count and not loans.priced:
        raise DataError(
            f"No approved application has an amount in the field {amount!r}. Check --amount. "
            "No page was written."
        )
    return book
