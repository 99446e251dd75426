"""One immutable version: a model, its certificate and where it came from."""

import platform
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib import metadata
from typing import Any

import numpy as np

from model_store.migrations import FORMAT
from scarf_core.arrays import Hashes
from scarf_core.arrays.checks import require, require_array
from scarf_core.certification.certificate import Certificate
from scarf_core.drift.arrears import ArrearsCounts
from scarf_core.drift.reference import DriftReference
from scarf_core.features.encoding import Encoder
from scarf_core.grades import Grade
from scarf_core.metrics.performance import Performance
from scarf_core.metrics.pooled_scores import HeldOutScores
from scarf_core.model import DecisionLayer, Model, NoticeSettings, ReasonReference
from scarf_core.policy.grid import OfferGrid
from scarf_core.policy.paper import PaperPolicy
from scarf_core.schema import Schema
from scarf_core.spelling import listed
from scarf_core.traits import traits_in_use, withheld_columns

LIBRARIES = ("scarf-decisions", "numpy", "scipy", "scikit-learn", "lightgbm", "numba")


def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {
        name: metadata.version(name) for name in LIBRARIES
    }


@dataclass(frozen=True)
class Provenance:
    """`parts` counts the rows in each part of the split."""

    source: str
    data_sha256: str
    seed: int
    parts: dict[str, int]
    settings: dict[str, Any] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Summary:
    """What can be read of a version without loading its model.

    The store names and dates it. `checksum` is the manifest's, which covers every file.
    A revision of texts `decides_as` an earlier version. `revises` has the earlier policies of
    the same model that any other revision follows, the trained one first. Both hold a `policy_id`.
    """

    certificate: Certificate
    test: Performance | None
    provenance: Provenance
    parent: str | None = None
    name: str = ""
    created_at: str = ""
    checksum: str = ""
    format: int = FORMAT
    decides_as: str | None = None
    revises: tuple[str, ...] = ()

    @property
    def policy_id(self) -> str:
        """The checksum of the first version that decided exactly as this one does."""
        return self.decides_as or self.checksum

    @property
    def is_revision(self) -> bool:
        return bool(self.decides_as or self.revises)

    @property
    def ledger_marks(self) -> tuple[str | None, ...]:
        """The checksums that the ledger may hold for it. Release 1.0, with format 1, wrote none."""
        return (self.checksum, None) if self.format == 1 else (self.checksum,)

    def describe(self) -> dict[str, Any]:
        return {
            "version": self.name,
            "checksum": self.checksum,
            "parent": self.parent,
            "is_revision": self.is_revision,
            "created_at": self.created_at,
            "certificate": self.certificate.describe(),
            "test": asdict(self.test) if self.test else None,
            "provenance": asdict(self.provenance),
        }


@dataclass(frozen=True, eq=False)
class Outline:
    """A version without its family, whose arrays are nearly all of its size."""

    summary: Summary
    schema: Schema
    encoder: Encoder
    layer: DecisionLayer
    reasons: ReasonReference
    checks_gaps: bool
    grades: tuple[Grade, ...] = ()
    offers: OfferGrid = field(default_factory=OfferGrid)
    notice: NoticeSettings = field(default_factory=NoticeSettings)

    @property
    def name(self) -> str:
        return self.summary.name

    @cached_property
    def withheld(self) -> frozenset[str]:
        """Every column whose values a reviewer must not see."""
        return withheld_columns(self.schema, self.encoder)

    @cached_property
    def train_again(self) -> list[str]:
        """The safeguards that it lacks and a newly trained version has, each in a sentence."""
        causes = []
        if traits := traits_in_use(self.schema, self.encoder):
            causes.append(f"uses what looks like a protected trait: {listed(traits, 20)}")
        if self.schema.is_binary and not self.checks_gaps:
            causes.append("lacks the check on gaps, so leaving out a field can win approval")
        if self.layer.credit_policy.rules and self.schema.open_columns is None:
            causes.append("has rules that let a value pass although training never saw it")
        how = ", without the paper preset" * isinstance(self.layer.policy, PaperPolicy)
        return [f"{self.name} {cause}. Train again{how}." for cause in causes]


@dataclass(frozen=True, eq=False)
class HeldOutLoans:
    """A hash of each loan with its outcome, in its part's order, by which a revision finds it."""

    certification: Hashes
    test: Hashes

    def __post_init__(self) -> None:
        require_array("certification", self.certification, np.uint64, None)
        require_array("test", self.test, np.uint64, None)


@dataclass(frozen=True, eq=False)
class Version:
    """`fitted_rows` hashes every row that fitted or tuned this model or an ancestor.

    `validation` holds the aggregates behind `scarf report`, and no applicant's values.
    `held_out` has the pooled scores behind `scarf whatif`. No decision reads either.
    `arrears` is the history of its approvals' first arrears, if training was given one.
    """

    summary: Summary
    model: Model
    reference: DriftReference
    fitted_rows: Hashes
    certification_rows: Hashes
    validation: dict[str, Any] = field(default_factory=dict)
    held_out: HeldOutScores | None = None
    arrears: ArrearsCounts | None = None
    held_out_loans: HeldOutLoans | None = None

    def __post_init__(self) -> None:
        require_array("fitted_rows", self.fitted_rows, np.uint64, None)
        require_array("certification_rows", self.certification_rows, np.uint64, None)
        sizes = len(self.reference.means), self.reference.scores.raw.shape[1]
        schema = self.model.schema
        require(sizes == (len(schema.features), len(schema.classes)), "the reference does not fit")

    @property
    def name(self) -> str:
        return self.summary.name

    @cached_property
    def outline(self) -> Outline:
        model = self.model
        parts = model.schema, model.encoder, model.layer, model.reasons
        answers = model.grades, model.offers, model.notice
        return Outline(self.summary, *parts, model.checks_gaps, *answers)

    def describe(self) -> dict[str, Any]:
        """For JSON: the summary, and what a caller needs to know of the model."""
        schema, layer = self.model.schema, self.model.layer
        return self.summary.describe() | {
            "family": self.model.family.kind,
            "target": schema.target,
            "classes": list(schema.classes),
            "synonyms": [list(labels) for labels in schema.synonyms],
            "undecided": list(schema.undecided),
            "actions": list(schema.actions),
            "features": [asdict(replace(feature, digests=())) for feature in schema.inputs],
            "derived": schema.formulas,
            "sources": dict(schema.sources),
            "extra_fields": schema.extra_fields,
            "open_columns": list(schema.open_columns or ()),
            "ignored": list(schema.ignored),
            "protected": list(schema.protected),
            "allowed_traits": list(schema.allowed_traits),
            "amount": schema.amount,
            "costs": layer.costs.describe(),
            "policy": asdict(layer.policy),
            "ladder": list(map(asdict, layer.ladder)),
            "grades": list(map(asdict, self.model.grades)),
            "offers": asdict(self.model.offers) if self.model.offers else None,
            "rules": [asdict(rule) for rule in layer.credit_policy.rules],
            "required": list(layer.credit_policy.required),
            "rule_inputs": [feature.name for feature in schema.rule_inputs],
            "rule_counts": self.validation.get("rules"),
            "robustness": asdict(self.model.robustness) if self.model.robustness else None,
        }
