"""Sums over some loans, and the default rates that follow from them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from app.loans.reading import Loan
from app.loans.status import MOST_UNKNOWN, Status
from scarf_core.costs import LARGEST_SUM
from scarf_core.metrics.performance import Rate, rate


class DefaultRates(NamedTuple):
    """Both rates are of the same loans. A floor counts those with no outcome as repaid."""

    predicted: float
    observed: Rate
    is_floor: bool

    @property
    def known_prediction(self) -> float | None:
        """None if erasure has left no loan whose prediction could stand in for these."""
        return self.predicted or None

    @property
    def expected(self) -> float:
        return self.predicted * self.observed.rows


@dataclass
class LoanTotals:
    """`known` have an outcome, and `young` are inside their horizon. Each `risk` sums predictions.

    `lost_of_lent` is the part of `lost` that is on the `priced` loans, whose amounts sum to `lent`.
    `braked` were decided under the brake.
    """

    count: int = 0
    young: int = 0
    known: int = 0
    defaults: int = 0
    risk: float = 0.0
    known_risk: float = 0.0
    priced: int = 0
    lent: float = 0.0
    lent_to_defaults: float = 0.0
    losses: int = 0
    lost: float = 0.0
    lost_of_lent: float = 0.0
    defaults_without_loss: int = 0
    braked: int = 0

    def add(self, loan: Loan, status: Status, risk: float) -> None:
        amount, loss = loan.amount, loan.loss
        is_priced = 0 <= amount <= LARGEST_SUM
        self.count += 1
        self.young += loan.matured is False
        self.braked += loan.reply.get("brake") is not None
        self.risk += risk
        if status != "unknown":
            self.known += 1
            self.known_risk += risk
        if status == "defaulted":
            self.defaults += 1
            self.lent_to_defaults += amount if is_priced else 0
            self.defaults_without_loss += loss is None
        if is_priced:
            self.priced += 1
            self.lent += amount
            self.lost_of_lent += loss or 0
        if loss is not None:
            self.losses += 1
            self.lost += loss

    @property
    def missing(self) -> int:
        return self.count - self.known

    @property
    def unpriced(self) -> int:
        return self.count - self.priced

    @property
    def lent_is_floor(self) -> bool:
        return 0 < self.priced < self.count

    @property
    def status(self) -> Literal["mature", "immature", "incomplete"]:
        if self.young:
            return "immature"
        return "incomplete" if self.missing > MOST_UNKNOWN * self.count else "mature"

    @property
    def among_known(self) -> DefaultRates | None:
        if not self.known:
            return None
        return DefaultRates(self.known_risk / self.known, rate(self.defaults, self.known), False)

    @property
    def comparison(self) -> DefaultRates | None:
        """Defaults are reported first, so the rate among a few known outcomes would be too high."""
        if self.status == "mature":
            return self.among_known
        return DefaultRates(self.risk / self.count, rate(self.defaults, self.count), True)

    @property
    def loss_rate(self) -> float | None:
        is_known = self.losses or (self.known and not self.defaults)
        return self.lost_of_lent / self.lent if self.lent and is_known else None

    @property
    def loss_is_floor(self) -> bool:
        return self.status != "mature" or self.defaults_without_loss > 0

    def describe(self) -> dict[str, Any] | None:
        if (found := self.comparison) is None:
            return None
        return {
            "loans": self.count,
            "predicted": found.known_prediction,
            "observed": asdict(found.observed),
            "is_floor": found.is_floor,
        }


def total(parts: Iterable[LoanTotals]) -> LoanTotals:
    return LoanTotals(*map(sum, zip(*(vars(part).values() for part in parts), strict=True)))
