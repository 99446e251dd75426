"""Where loans stand at each month's end, and where they go from there."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from app.portfolio.months import months_of
from scarf_core.arrays import Ints
from scarf_core.drift.arrears import ARREARS_DAYS, Reports
from scarf_core.metrics.performance import Rate, rate

STATES = {
    "current": "Current",
    "30": "30 to 59 days",
    "60": "60 to 89 days",
    "90": "90 days or more",
    "charged_off": "Charged off",
    "closed": "Closed",
    "unknown": "Unknown",
}
CURRENT, LATE_30, LATE_60, LATE_90, CHARGED_OFF, CLOSED, UNKNOWN = range(len(STATES))
OPEN = range(CHARGED_OFF)
RECENT_MONTHS = 3


class MonthEnds(NamedTuple):
    """Each loan's last report in each month, in order of loan and month."""

    loan: Ints
    month: Ints
    state: Ints

    @classmethod
    def of(cls, reports: Reports) -> "MonthEnds":
        """The reports must be in order of loan and day."""
        month = months_of(reports.day)
        state = (reports.days_past_due // ARREARS_DAYS).clip(CURRENT, LATE_90)
        state = np.select([reports.charged_off, reports.closed], [CHARGED_OFF, CLOSED], state)
        is_last = np.append((np.diff(reports.loan) != 0) | (np.diff(month) != 0), True)
        columns = reports.loan, month, state
        return cls(*(column[is_last] for column in columns))


def _no_moves() -> Ints:
    return np.zeros((len(OPEN), len(STATES)), np.int64)


@dataclass
class Rolls:
    """`moves` counts open loans by their state a month before, and their state in the month."""

    moves: dict[int, Ints] = field(default_factory=lambda: defaultdict(_no_moves))

    def add(self, ends: MonthEnds) -> None:
        is_followed = np.append((np.diff(ends.loan) == 0) & (np.diff(ends.month) == 1), False)
        after = np.where(is_followed, np.roll(ends.state, -1), UNKNOWN)
        is_open = ends.state < CHARGED_OFF
        for month in np.unique(ends.month[is_open]).tolist():
            rows = is_open & (ends.month == month)
            np.add.at(self.moves[month + 1], (ends.state[rows], after[rows]), 1)

    def end_at(self, last_month: int) -> None:
        """No loan is missing from a file that is not due yet."""
        self.moves = {at: self.moves[at] for at in sorted(self.moves) if at <= last_month}

    @property
    def is_known(self) -> bool:
        return any(moves[:, :UNKNOWN].any() for moves in self.moves.values())

    def recent(self) -> tuple[list[int], Ints]:
        """The latest months, and their moves together."""
        latest = list(self.moves)[-RECENT_MONTHS:]
        return latest, sum((self.moves[month] for month in latest), _no_moves())


def roll_rate(moves: Ints, state: int) -> Rate:
    """The share that got worse, of the loans in this state that were reported again."""
    return rate(int(moves[state, state + 1 : CLOSED].sum()), int(moves[state, :UNKNOWN].sum()))


def cure_rate(moves: Ints) -> Rate:
    late = moves[LATE_30:]
    return rate(int(late[:, CURRENT].sum()), int(late[:, :UNKNOWN].sum()))
