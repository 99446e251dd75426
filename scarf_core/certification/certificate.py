"""What was proved about a model, and on what assumptions."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from scarf_core.certification.limits import LIMITS, Limits

Sample = Literal["table", "all_applicants", "approved_only"]

_ASSUMPTIONS: dict[Sample, str] = {
    "table": (
        "It covers applicants drawn like the table's rows. If those are booked loans only, "
        "it says nothing of applicants whom the old process declined."
    ),
    "all_applicants": (
        "It covers applicants drawn like the recalibration rows, which were declared "
        "to include all applicants, not only booked loans."
    ),
    "approved_only": (
        "It covers applicants drawn like the approved and booked loans that were observed, "
        "and says nothing of those who were declined or referred."
    ),
}


def percent(share: float) -> str:
    return f"{share * 100:.6g}%"


@dataclass(frozen=True)
class LimitResult:
    """`events` in `rows` gave the exact upper `bound`. What is guaranteed is the `limit`."""

    limit: float
    status: Literal["certified", "infeasible", "untested"]
    bound: float | None = None
    rows: int = 0
    events: int = 0
    advice: str | None = None


@dataclass(frozen=True)
class Certificate:
    """`earlier_uses` counts older versions in the store that were tested on some of these rows."""

    status: Literal["certified", "infeasible", "untested", "no_limits"]
    confidence: float
    limits: dict[str, LimitResult] = field(default_factory=dict)
    rows: int = 0
    sample: Sample = "table"
    earlier_uses: int = 0

    @property
    def asked(self) -> Limits:
        given = {name: result.limit for name, result in self.limits.items()}
        return Limits(**given, confidence=self.confidence)

    @property
    def statement(self) -> str:
        """The guarantee in plain words."""
        if not self.limits:
            return (
                "No limit was set, so nothing is guaranteed: each case takes its cheapest action."
            )
        sentences = []
        for status, frame in (
            ("certified", f"With {percent(self.confidence)} confidence, {{}}."),
            ("infeasible", "It could not be proved that {}."),
            ("untested", "These rows cannot test whether {}."),
        ):
            claims = [
                f"at most {percent(result.limit)} {LIMITS[name].claim}"
                for name, result in self.limits.items()
                if result.status == status
            ]
            if claims:
                sentences.append(frame.format(", and ".join(claims)))
        return " ".join(sentences)

    @property
    def assumptions(self) -> list[str]:
        if not self.limits:
            return []
        notes = [_ASSUMPTIONS[self.sample]]
        if self.earlier_uses:
            notes.append(
                f"{self.earlier_uses} earlier version(s) were tested on some of the same rows. "
                "Picking among such versions by their certificates weakens the guarantee."
            )
        return notes

    def describe(self) -> dict[str, Any]:
        return asdict(self) | {"statement": self.statement, "assumptions": self.assumptions}
