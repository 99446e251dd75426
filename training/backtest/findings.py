"""What a backtest found."""

from dataclasses import asdict, dataclass
from datetime import date
from typing import Any, Literal

from scarf_core.certification.certificate import Certificate
from scarf_core.certification.limits.loss import LossRate
from scarf_core.certification.limits.rates import BadRate

STRESSED = (BadRate.name, LossRate.name)  # the limits that a stress tightens
Verdict = Literal["held", "over", "broken", "no_approvals"]


@dataclass(frozen=True)
class ObservedRate:
    """A rate in the book, with its 95% interval, and the limit that was certified for it."""

    estimate: float
    low: float
    high: float
    limit: float | None

    @property
    def is_over(self) -> bool:
        return self.limit is not None and self.estimate > self.limit

    @property
    def is_broken(self) -> bool:
        return self.limit is not None and self.low > self.limit


@dataclass(frozen=True)
class PeriodResult:
    """One period under one stress. `rates` go by their limits' names, and lack any without rows."""

    certificate: Certificate
    approvals: int
    approved_share: float
    rates: dict[str, ObservedRate]

    @property
    def verdict(self) -> Verdict:
        if any(seen.is_broken for seen in self.rates.values()):
            return "broken"
        if any(seen.is_over for seen in self.rates.values()):
            return "over"
        return "held" if self.approvals else "no_approvals"

    @property
    def needs_more_stress(self) -> bool:
        return any(seen.is_over for name, seen in self.rates.items() if name in STRESSED)

    def describe(self) -> dict[str, Any]:
        return {
            "stress": self.certificate.stress,
            "status": self.certificate.status,
            "doubts": list(map(asdict, self.certificate.doubts)),
            "approvals": self.approvals,
            "approved_share": self.approved_share,
            "rates": {name.removeprefix("max_"): asdict(rate) for name, rate in self.rates.items()},
            "verdict": self.verdict,
        }


@dataclass(frozen=True)
class PeriodReport:
    """One period's results under three stresses: the one `asked`, `needed` and `suggested`."""

    period: str
    start: date
    end: date
    trained_on: int
    loans: int
    skipped: str | None = None
    asked: PeriodResult | None = None
    needed: PeriodResult | None = None
    suggested: PeriodResult | None = None

    def describe(self) -> dict[str, Any]:
        outcomes = {"asked": self.asked, "needed": self.needed, "suggested": self.suggested}
        return (
            vars(self)
            | {"start": self.start.isoformat(), "end": self.end.isoformat()}
            | {name: result and result.describe() for name, result in outcomes.items()}
        )


@dataclass(frozen=True)
class Backtest:
    """`stress` is the one asked for. `suggested_stress` is None if history supports none."""

    source: str
    limits: dict[str, float]
    stress: float
    suggested_stress: float | None
    periods: list[PeriodReport]
    assumptions: list[str]

    @property
    def rate_limits(self) -> list[str]:
        """The names of the limits whose rates are shown."""
        return list(dict.fromkeys([BadRate.name, *self.limits]))

    def describe(self) -> dict[str, Any]:
        return vars(self) | {"periods": [report.describe() for report in self.periods]}
