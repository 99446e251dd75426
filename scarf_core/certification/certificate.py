"""What was proved about a model, and on what assumptions."""

from collections.abc import Iterable, Mapping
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

_TERMS = {
    "stress": "Limits on defaults and losses hold even if default odds are {:g} times as high.",
    "horizon_days": (
        "An outcome is taken to be known after {:g} days. Of dated loans, it was tested on the "
        "latest that are so old."
    ),
    "group": "It was tested on one loan of each borrower in {!r}, so each borrower counts once.",
    "population_bad_rate": "The table is taken for a sample of a book whose bad rate is {:.2%}.",
    "loss_given_default": "A default whose loss is not given loses {:.1%} of its amount.",
    "amount_cap": "Amounts over {:,.10g} are referred, since too few such loans could be tested.",
}
DoubtKind = Literal["leak", "immature", "repeated_borrowers", "drift", "follows_breach"]


@dataclass(frozen=True)
class Doubt:
    """A cause to think that the rows cannot carry a certificate. It blocks nothing.

    `text` gives the evidence and what settles it or, once `accepted`, the lender's reason.
    """

    kind: DoubtKind
    text: str
    accepted: bool = False

    def __str__(self) -> str:
        return f"{'Accepted doubt' if self.accepted else 'Doubt'} ({self.kind}): {self.text}"


def gather_doubts(
    found: Iterable[Doubt], reasons: Mapping[DoubtKind, str] | None = None
) -> tuple[Doubt, ...]:
    """One for each kind, with the lender's reason in place of each that it has accepted.

    A doubt that was accepted of an ancestor hides no new one.
    """
    kinds: dict[DoubtKind, list[Doubt]] = {}
    for doubt in found:
        kinds.setdefault(doubt.kind, []).append(doubt)

    def merged(kind: DoubtKind, own: list[Doubt]) -> Doubt:
        if reasons and kind in reasons:
            return Doubt(kind, reasons[kind], accepted=True)
        texts = [doubt.text for doubt in own if not doubt.accepted]
        return Doubt(kind, " ".join(texts)) if texts else own[0]

    return tuple(merged(kind, own) for kind, own in kinds.items())


def percent(share: float) -> str:
    return f"{share * 100:.6g}%"


@dataclass(frozen=True)
class LimitResult:
    """`events` in `rows` gave the upper `bound`. What is guaranteed is the `limit`.

    `seen` is the rate on those rows. It allows for a sampled table, and `bound` for stress too.
    """

    limit: float
    status: Literal["certified", "infeasible", "untested"]
    bound: float | None = None
    rows: int = 0
    events: int = 0
    advice: str | None = None
    seen: float | None = None


@dataclass(frozen=True)
class Certificate:
    """`earlier_uses` counts older versions in the store that were tested on some of these rows."""

    status: Literal["certified", "infeasible", "untested", "no_limits"]
    confidence: float
    limits: dict[str, LimitResult] = field(default_factory=dict)
    rows: int = 0
    sample: Sample = "table"
    earlier_uses: int = 0
    doubts: tuple[Doubt, ...] = ()
    stress: float = 1.0
    horizon_days: float | None = None
    group: str | None = None
    population_bad_rate: float | None = None
    loss_given_default: float | None = None
    amount_cap: float | None = None

    @property
    def open_doubts(self) -> list[Doubt]:
        return [doubt for doubt in self.doubts if not doubt.accepted]

    @property
    def asked(self) -> Limits:
        given = {name: result.limit for name, result in self.limits.items()}
        return Limits(**given, confidence=self.confidence, stress=self.stress)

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
        notes += [
            text.format(value) for name, text in _TERMS.items() if (value := self._term(name))
        ]
        if self.earlier_uses:
            notes.append(
                f"{self.earlier_uses} earlier version(s) were tested on some of the same rows. "
                "Picking among such versions by their certificates weakens the guarantee."
            )
        return notes

    def _term(self, name: str) -> float | str | None:
        value: float | str | None = getattr(self, name)
        is_stressed = any(LIMITS[own].shift(self.stress, 1) > 1 for own in self.limits)
        return None if name == "stress" and not is_stressed else value

    def describe(self) -> dict[str, Any]:
        return asdict(self) | {
            "doubts": list(map(asdict, self.doubts)),
            "statement": self.statement,
            "assumptions": self.assumptions,
        }
