"""Everything that a decision depends on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.arrays.checks import LARGEST_SCALED, require, require_array, require_within
from scarf_core.costs import Costs
from scarf_core.families.base import BinnedFamily, BoundedFamily, Family, Reach
from scarf_core.families.boosted import Boosted
from scarf_core.features.encoding import Encoder
from scarf_core.features.gaps import GapCheck
from scarf_core.features.severity import SeverityReference
from scarf_core.grades import Grade, check_grades
from scarf_core.policy.calibration import Calibrator
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.policy.grid import OfferGrid
from scarf_core.policy.ladder import Rung
from scarf_core.policy.paper import PaperPolicy
from scarf_core.rules.formulas import Formulas
from scarf_core.rules.rulebook import CreditPolicy, Rulebook
from scarf_core.schema import BAD, Schema


@dataclass(frozen=True)
class ReasonGroup:
    """Related features that count as one reason. Without a `text`, one is made from the name."""

    code: str
    features: tuple[str, ...]
    text: str | None = None


@dataclass(frozen=True)
class Label:
    """What the lender calls a feature, or one `level` of a category."""

    feature: str
    level: str | None
    text: str


@dataclass(frozen=True, eq=False)
class ReasonReference:
    """`encoded` is the typical approved applicant. Every feature is in exactly one group.

    `trends` says whether risk rose or fell with each feature in training. Release 1.0 stored none.
    """

    encoded: Floats
    groups: tuple[ReasonGroup, ...]
    labels: tuple[Label, ...] = ()
    trends: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        require_array("encoded", self.encoded, np.float64, None)


@dataclass(frozen=True)
class NoticeSettings:
    """The text of the lender's Jinja template for notices. Without one, the default is used."""

    template: str = ""


@dataclass(frozen=True)
class Robustness:
    """`budget` is a Euclidean length over the rank-scaled columns of `features`."""

    budget: float
    features: tuple[str, ...]

    def __post_init__(self) -> None:
        require(0 < self.budget < LARGEST_SCALED and self.features, "the budget covers nothing")


@dataclass(frozen=True, eq=False)
class Support:
    """`trees` score the chance that an applicant was never approved, and `highest` is allowed."""

    trees: Boosted
    highest: float

    def excludes(self, encoded: Floats) -> Bools:
        return self.trees.predict(encoded).raw[:, BAD] > self.highest


Policy = CheapestPolicy | PaperPolicy


@dataclass(frozen=True, eq=False)
class DecisionLayer:
    """From raw scores to an action: the part of a model that recalibration replaces.

    An amount over `amount_cap` is referred, so that a limit on money lost can be proved.
    `ladder` has the brake's rungs, from the lowest stress up.
    """

    calibrator: Calibrator
    costs: Costs
    policy: Policy
    amount_cap: float | None = None
    credit_policy: CreditPolicy = field(default_factory=CreditPolicy)
    ladder: tuple[Rung, ...] = ()


@dataclass(frozen=True, eq=False)
class Model:
    """`vetoes` are the layers of ancestors, all of which must approve before this model may.

    They keep a model that learnt only from approved loans from approving anyone new. `support`
    does the same for a model that was fitted on the ledger, which has no such ancestor.
    """

    schema: Schema
    encoder: Encoder
    family: Family
    severity: SeverityReference
    layer: DecisionLayer
    reasons: ReasonReference
    vetoes: tuple[DecisionLayer, ...] = ()
    robustness: Robustness | None = None
    gaps: GapCheck | None = None
    support: Support | None = None
    grades: tuple[Grade, ...] = ()
    offers: OfferGrid = field(default_factory=OfferGrid)
    notice: NoticeSettings = field(default_factory=NoticeSettings)

    def __post_init__(self) -> None:
        features, classes = len(self.schema.features), len(self.schema.classes)
        require(
            features == self.encoder.feature_count == len(self.severity.ellipsoid.centre)
            and len(self.schema.model_inputs) == len(self.encoder.lowest)
            and self.encoder.width == len(self.reasons.encoded),
            "the parts disagree on the features",
        )
        if bins := self.encoder.bins:
            counts = self.family.bin_counts if isinstance(self.family, BinnedFamily) else None
            require(
                counts is not None and np.array_equal(bins.counts, counts),
                "the parts disagree on the bins",
            )
        else:
            require(self.encoder.width == self.family.width, "the parts disagree on the features")
        require_within("the typical applicant", self.reasons.encoded)
        require(len(self.schema.positions) == len(self.schema.inputs), "two features share a name")
        require(len(set(self.schema.actions)) == classes + 1, "two decisions share a name")
        for position, feature in enumerate(self.schema.features):
            if feature.levels:
                knots = self.encoder.knots_of(position)[0]
                require_within("a category's level", knots, low=0, high=len(feature.levels) - 1)
        require(self.family.class_count == classes, "the family has other classes")
        for layer in (self.layer, *self.vetoes):
            require(
                classes == layer.calibrator.class_count == len(layer.costs.matrix),
                "a decision layer has other classes",
            )
            require(self.schema.amount or not layer.costs.per_loan, "per-loan costs need an amount")
        grouped = sorted(name for group in self.reasons.groups for name in group.features)
        require(grouped == sorted(f.name for f in self.schema.features), "reasons miss a feature")
        require(len(self.reasons.trends) in (0, features), "the trends have other features")
        if self.robustness:
            require(classes == 2 and isinstance(self.family, BoundedFamily), "no bound is known")
            require(self.movable.sum() == len(self.robustness.features), "no such numeric feature")
        if self.gaps:
            require(classes == 2, "only an approval is checked for gaps")
            self.gaps.check_fits(self.encoder, len(self.schema.inputs))
        if self.support:
            trees = self.support.trees
            require(classes == trees.class_count == 2, "only an approval needs support")
            require(trees.width == self.encoder.width, "the support has other features")
            trees.check_features(features)
        require(self.schema.formulas.keys() <= self.schema.positions.keys(), "a formula is idle")
        _ = self.schema.nesting
        check_grades(self.grades, classes)
        self.offers.check_fits(self.schema)
        books = self.rulebook.lineage if self.rulebook else []
        uncoded = self.formulas.unknown_levels or any(book.unknown_levels for book in books)
        require(not uncoded, "a rule names a category that has no code")

    def with_layer(self, **changes: Any) -> "Model":
        return replace(self, layer=replace(self.layer, **changes))

    @property
    def checks_gaps(self) -> bool:
        """False for the paper preset, more than two classes, and models of releases 1.0 and 1.1."""
        return self.gaps is not None

    @cached_property
    def rulebook(self) -> Rulebook | None:
        current, *older = (layer.credit_policy for layer in (self.layer, *self.vetoes))
        has_checks = self.schema.derived or any(f.span for f in self.schema.inputs)
        is_needed = current or any(older) or has_checks
        return Rulebook(current, self.schema, older) if is_needed else None

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self.schema)

    @cached_property
    def movable(self) -> Bools:
        """Which features the robustness budget covers."""
        names = self.robustness.features if self.robustness else ()
        return np.array([f.kind == "number" and f.name in names for f in self.schema.features])

    def reach(self, encoded: Floats) -> Reach:
        """Bounds on the raw score under small changes. The model must have a robustness budget."""
        budget = cast(Robustness, self.robustness).budget
        return cast(BoundedFamily, self.family).reach(encoded, self.movable, budget)
