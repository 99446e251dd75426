"""How one kind of loan has aged: its vintage curves, its roll rates and where it stands now."""

import math
from dataclasses import dataclass, field

import numpy as np

from app.ledger import portfolio_queries, timestamps
from app.ledger.database import Database
from app.portfolio.book import Book, Month
from app.portfolio.curves import Curves, arrears_curves
from app.portfolio.months import month_of
from app.portfolio.rolls import CHARGED_OFF, LATE_30, STATES, UNKNOWN, MonthEnds, Rolls
from app.portfolio.roster import LoanColumns
from app.portfolio.totals import LoanTotals, total
from app.portfolio.young_defaults import Excess, compare_defaults, date_defaults
from scarf_core.arrays import Ints
from scarf_core.drift.arrears import ArrearsCounts, Reports, count_arrears

KINDS = {
    "automatic": "automatic approvals",
    "reviewed": "loans that people approved",
    "offered": "loans at an offered amount",
}
USUAL_HORIZON_DAYS = 365  # tells young vintages from older ones where no version has a horizon


@dataclass
class Servicing:
    """What the servicing rows of some loans add up to. `as_of` is the newest row's day."""

    loans: LoanColumns
    as_of: int = 0
    rolls: Rolls = field(default_factory=Rolls)
    arrears: ArrearsCounts = field(default_factory=lambda: ArrearsCounts.summed(np.empty(0, int)))

    def __post_init__(self) -> None:
        self._last_month = np.zeros(len(self.loans.day), np.int64)
        self._last_state = np.full(len(self.loans.day), UNKNOWN)

    def add(self, page: Ints) -> None:
        sequence, day, days_past_due, closed, charged_off = page.T
        at = np.searchsorted(self.loans.sequence, sequence)
        flags = closed > 0, charged_off > 0
        reports = Reports(at, self.loans.day[at], self.loans.risk[at], day, days_past_due, *flags)
        counted = np.vstack([self.arrears.table, count_arrears(reports).table])
        self.arrears, self.as_of = ArrearsCounts.summed(counted), max(self.as_of, int(day.max()))
        ends = MonthEnds.of(reports)
        self.rolls.add(ends)
        is_last = np.append(np.diff(ends.loan) != 0, True)
        self._last_month[ends.loan[is_last]] = ends.month[is_last]
        self._last_state[ends.loan[is_last]] = ends.state[is_last]

    def standing(self, as_of: int) -> dict[int, Ints]:
        """Each vintage's loans by their state in that day's month, but for those made since."""
        is_known = (self._last_month == month_of(as_of)) | (self._last_state >= CHARGED_OFF)
        states, is_due = np.where(is_known, self._last_state, UNKNOWN), self.loans.day <= as_of
        return {
            month: np.bincount(states[is_due & (self.loans.vintage == month)], None, len(STATES))
            for month in np.unique(self.loans.vintage[is_due]).tolist()
        }


@dataclass(frozen=True)
class Ageing:
    """`loans` and `standing` are by vintage. `as_of` is None if the book has no servicing data."""

    loans: dict[int, LoanTotals]
    young: set[int]
    defaults: Curves
    excess: Excess | None
    arrears: Curves
    rolls: Rolls
    as_of: int | None
    standing: dict[int, Ints]

    @property
    def whole_standing(self) -> Ints:
        return sum(self.standing.values(), np.zeros(len(STATES), np.int64))


def late_share(standing: Ints) -> float | None:
    """Of the open loans that were reported."""
    reported = standing[:CHARGED_OFF].sum()
    return float(standing[LATE_30:CHARGED_OFF].sum() / reported) if reported else None


def read_ageing(database: Database, book: Book) -> dict[str, Ageing]:
    """By the kind of loan, for each of `KINDS` that the book holds."""
    serviced = {
        kind: Servicing(book.rosters[kind].columns()) for kind in KINDS if kind in book.rosters
    }
    for found in serviced.values():
        for page in portfolio_queries.servicing_pages(database, found.loans.sequence):
            found.add(page)
    # One date for both kinds, so that a file which leaves out one kind shows it as unknown.
    as_of = max((found.as_of for found in serviced.values()), default=0) or None
    horizons = [version.horizon_days for version in book.versions if version.is_binary]
    known = [days for days in horizons if days is not None]
    horizon_days = max(known, default=USUAL_HORIZON_DAYS)
    oldest_young = month_of(book.now // timestamps.DAY - math.ceil(horizon_days))
    ageing = {}
    for kind, found in serviced.items():
        loans = _by_vintage(book, kind)
        young = {
            month
            for month, lent in loans.items()
            if lent.young or (None in horizons and month >= oldest_young)
        }
        reports = portfolio_queries.first_reports(database, book.rosters[kind].defaults)
        dated = date_defaults(found.loans, reports, book.now)
        found.rolls.end_at(month_of(as_of or 0))
        ageing[kind] = Ageing(
            loans,
            young,
            *compare_defaults(dated, loans, young, math.ceil(horizon_days / 30)),
            arrears_curves(found.arrears, loans, young),
            found.rolls,
            as_of,
            found.standing(as_of) if as_of else {},
        )
    return ageing


def _by_vintage(book: Book, kind: str) -> dict[int, LoanTotals]:
    def of_kind(month: Month) -> LoanTotals:
        parts = month.bands if kind == "automatic" else month.by_people
        return month.offered if kind == "offered" else total(parts.values())

    totals = {at: of_kind(month) for at, month in sorted(book.months.items())}
    return {at: loans for at, loans in totals.items() if loans.count}
