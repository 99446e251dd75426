"""Counts of what people decided about one month's decisions."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate

from app.ledger import timestamps
from app.loans.reading import Loan
from scarf_core.metrics.performance import Rate, rate


@dataclass
class VerdictCounts:
    """`standing` is by the automatic decision and the verdict. `waits` are referrals', in hours."""

    standing: Counter[tuple[str, str]] = field(default_factory=Counter)
    waits: Counter[float] = field(default_factory=Counter)

    def add(self, loan: Loan) -> None:
        if loan.verdict is None or loan.reviewed_at is None:
            return
        self.standing[loan.action, loan.verdict] += 1
        if loan.action == "refer":
            hours = max(loan.reviewed_at - loan.decided_at, 0) / timestamps.HOUR
            self.waits[float(f"{hours:.3g}")] += 1  # rounded, so that they take bounded room

    def __add__(self, other: "VerdictCounts") -> "VerdictCounts":
        return VerdictCounts(self.standing + other.standing, self.waits + other.waits)

    @property
    def reviewed(self) -> int:
        return self.waits.total()

    @property
    def median_wait(self) -> float:
        hours = sorted(self.waits)
        up_to = list(accumulate(self.waits[wait] for wait in hours))
        return hours[bisect_left(up_to, self.reviewed / 2)]

    @property
    def approved(self) -> Rate:
        approvals = self.standing["refer", "approve"]
        return rate(approvals, approvals + self.standing["refer", "decline"])

    def reversals(self, action: str) -> int:
        return sum(n for (made, given), n in self.standing.items() if made == action != given)
