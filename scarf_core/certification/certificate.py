"""What was proved about a model, and on what assumptions."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from scarf_core.certification.limits import LIMITS, Limits
from scarf_core.formats import percent
from scarf_core.labels import DEFAULT_DAYS_PAST_DUE
from scarf_core.policy.cutoffs import Cutoffs

Sample = Literal["table", "all_applicants", "approved_only", "ledger"]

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
    "ledger": (
        "It covers applicants drawn like the ledger's latest, the declined and referred among "
        "them. Each that it would approve, and that nobody has seen repay, counted as a default."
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
    "cutoffs": (
        "The lender chose {}. The test holds only if the certification rows played no part in "
        "that choice."
    ),
}
_RETESTED = (
    "These rows had been tested {retest} time(s), so this test allowed only a {risk:.2g}% chance "
    "of a false pass. All revisions on these rows together have at most {budget}, beside the "
    "risk of training's own test. That covers trying again after a failure, but not a change "
    "that was fitted to these rows' outcomes."
)
_PASSED = ("certified", "doubted")
DoubtKind = Literal[
    "leak",
    "immature",
    "repeated_borrowers",
    "drift",
    "follows_breach",
    "contradicted",
    "misspelt_rule",
    "booked_only",
    "fitted_rows",
]


def risk_of(confidence: float, retest: int) -> float:
    """The chance of a false pass that one test may take.

    Retests of the same rows get 1/2, 1/6, 1/12 and so on of it, and those shares sum to 1.
    """
    return (1 - confidence) / max(retest * (retest + 1), 1)


@dataclass(frozen=True)
class Doubt:
    """A reason to think that the tested rows are unfit to base a certificate on.

    `text` gives the evidence and what settles it or, once `accepted`, the lender's reason.
    """

    kind: DoubtKind
    text: str
    accepted: bool = False

    @property
    def is_open(self) -> bool:
        """`follows_breach` is only a note, since such a version is the remedy for the breach."""
        return not self.accepted and self.kind != "follows_breach"

    @property
    def title(self) -> str:
        return "Doubt" if self.is_open else "Accepted doubt" if self.accepted else "Note"

    def __str__(self) -> str:
        return f"{self.title} ({self.kind}): {self.text}"


def gather_doubts(
    found: Iterable[Doubt], reasons: Mapping[DoubtKind, str] | None = None
) -> tuple[Doubt, ...]:
    """One for each kind, with the lender's reason in place of each that it has accepted.

    A new doubt is open even if one of its kind was accepted for an ancestor.
    """
    kinds: dict[DoubtKind, list[Doubt]] = {}
    for doubt in found:
        kinds.setdefault(doubt.kind, []).append(doubt)

    def merged(kind: DoubtKind, alike: list[Doubt]) -> Doubt:
        if reasons and kind in reasons:
            return Doubt(kind, reasons[kind], accepted=True)
        texts = [doubt.text for doubt in alike if not doubt.accepted]
        return Doubt(kind, " ".join(texts)) if texts else alike[0]

    return tuple(merged(kind, alike) for kind, alike in kinds.items())


@dataclass(frozen=True)
class LimitResult:
    """`events` in `rows` gave the upper `bound`. What is guaranteed is the `limit`.

    `seen` is the rate on those rows. It allows for a sampled table, and `bound` for stress too.
    """

    limit: float
    status: Literal["certified", "doubted", "infeasible", "untested"]
    bound: float | None = None
    rows: int = 0
    events: int = 0
    advice: str | None = None
    seen: float | None = None

    @property
    def passed(self) -> bool:
        return self.status in _PASSED


@dataclass(frozen=True)
class Certificate:
    """What passed its test is `doubted` while a doubt is open, and otherwise `certified`.

    `earlier_uses` counts older versions in the store that were tested on some of these rows.
    `retest` is that count for a revision, whose test was stricter for it. `skipped` marks a
    revision that was given no table.
    """

    status: Literal["certified", "doubted", "infeasible", "untested", "no_limits"]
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
    default_days_past_due: int = DEFAULT_DAYS_PAST_DUE
    cutoffs: Cutoffs = field(default_factory=Cutoffs)
    retest: int = 0
    skipped: bool = False

    def __post_init__(self) -> None:
        # Done here, so that no stored or copied certificate can say otherwise.
        status: Literal["certified", "doubted"] = "doubted" if self.open_doubts else "certified"
        limits = {
            name: replace(result, status=status) if result.passed else result
            for name, result in self.limits.items()
        }
        object.__setattr__(self, "limits", limits)
        if self.passed:
            object.__setattr__(self, "status", status)

    @property
    def passed(self) -> bool:
        return self.status in _PASSED

    @property
    def open_doubts(self) -> list[Doubt]:
        return [doubt for doubt in self.doubts if doubt.is_open]

    @property
    def asked(self) -> Limits:
        given = {name: result.limit for name, result in self.limits.items()}
        return Limits(**given, confidence=self.confidence, stress=self.stress)

    @property
    def statement(self) -> str:
        """The guarantee in plain words."""
        if not self.limits:
            how = "the cut-offs decide" if self.cutoffs else "each case takes its cheapest action"
            return f"No limit was set, so nothing is guaranteed: {how}."
        sentences = []
        untested = "It was not tested" if self.skipped else "These rows cannot test"
        for status, frame in (
            ("certified", f"With {percent(self.confidence)} confidence, {{}}."),
            ("doubted", "Nothing is guaranteed: a doubt is open about the test of whether {}."),
            ("infeasible", "It could not be proved that {}."),
            ("untested", f"{untested} whether {{}}."),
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
        if not self.limits or self.skipped:
            return []
        notes = [_ASSUMPTIONS[self.sample]]
        notes += [
            text.format(value) for name, text in _TERMS.items() if (value := self._term(name))
        ]
        if self.retest:
            risk, budget = risk_of(self.confidence, self.retest), round(1 - self.confidence, 9)
            notes.append(
                _RETESTED.format(retest=self.retest, risk=100 * risk, budget=percent(budget))
            )
        elif self.earlier_uses:
            notes.append(
                f"{self.earlier_uses} earlier version(s) were tested on some of the same rows. "
                "Picking among such versions by their certificates weakens the guarantee."
            )
        return notes

    def _term(self, name: str) -> object:
        value: object = getattr(self, name)
        is_stressed = any(LIMITS[limit].shift(self.stress, 1) > 1 for limit in self.limits)
        return None if name == "stress" and not is_stressed else value

    def describe(self) -> dict[str, Any]:
        return asdict(self) | {
            "doubts": list(map(asdict, self.doubts)),
            "statement": self.statement,
            "assumptions": self.assumptions,
        }
