"""What fitting any model family starts from, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.costs import Costs
from scarf_core.errors import SettingsError
from scarf_core.families import FAMILIES
from scarf_core.families.base import Family, Prediction
from scarf_core.features.bins import Bins
from scarf_core.features.encoding import Encoder
from scarf_core.model import Robustness
from scarf_core.rules.formulas import Formulas
from scarf_core.schema import Schema
from training.data.models.base import ImportedModel
from training.data.names import NameIndex
from training.families.encoding import encode_for_fitting, fit_encoder
from training.settings import Settings


@dataclass(frozen=True, eq=False)
class FittingRows:
    """The fitting part, in random order, as coded `rows` and as `encoded` columns."""

    schema: Schema
    encoder: Encoder
    rows: Floats
    encoded: Floats
    labels: Ints
    costs: Costs
    groups: Ints | None = None  # borrowers, numbered in order of their first row
    losses: Floats | None = None
    sampling: float = 1.0  # the book's default odds over these rows'
    imported: ImportedModel | None = None

    @classmethod
    def prepare(
        cls, schema: Schema, rows: Floats, labels: Ints, costs: Costs, groups: Ints | None = None
    ) -> "FittingRows":
        encoder = fit_encoder(schema, rows, labels)
        if groups is not None:
            _, first, members = np.unique(groups, return_index=True, return_inverse=True)
            groups = np.argsort(np.argsort(first))[members]
        encoded = encode_for_fitting(schema, encoder, rows, labels, groups)
        return cls(schema, encoder, rows, encoded, labels, costs, groups)

    def with_bins(self, bins: Bins) -> "FittingRows":
        encoded = np.hstack([self.encoded[:, : self.encoder.flags_end], bins.of(self.rows)])
        return replace(self, encoder=self.encoder.with_bins(bins), encoded=encoded)

    def first(self, count: int) -> "FittingRows":
        per_row = ("rows", "encoded", "labels", "groups", "losses")
        arrays = {name: array for name in per_row if (array := getattr(self, name)) is not None}
        return replace(self, **{name: array[:count] for name, array in arrays.items()})

    @property
    def class_count(self) -> int:
        return len(self.schema.classes)

    @property
    def directions(self) -> Ints:
        """The declared direction of each encoded column. The flags of gaps and codes have none."""
        declared = [feature.direction for feature in self.schema.features]
        return np.pad(declared, (0, self.encoder.width - len(declared)))


@dataclass(frozen=True, eq=False)
class FittedFamily:
    """`prediction` scores the fitting rows `tuning_rows` by members that never saw them."""

    family: Family
    tuning_rows: Ints
    prediction: Prediction
    choices: dict[str, Any] = field(default_factory=dict)
    sensitivities: Floats | None = None  # each feature's share of the model
    bins: Bins | None = None  # for a `BinnedFamily`


# Called with the step's name, the units done, and the units in all.
Progress = Callable[[str, int, int], None]


def silent(step: str, done: int, total: int) -> None:
    """A `Progress` that reports nothing."""


def robustness_for(schema: Schema, settings: Settings) -> Robustness | None:
    """A loan's amount is left out: the lender sets it, and the costs depend on it."""
    if not settings.robust_budget:
        return None
    if not schema.is_binary:
        raise SettingsError("robust_budget guards approvals, so it needs two classes.")
    if not hasattr(FAMILIES[settings.family_name].served_class(), "reach"):
        raise SettingsError(f"The family {settings.family_name} has no bound, so no robust_budget.")
    numbers = [f.name for f in schema.features if f.kind == "number" and f.name != schema.amount]
    index = NameIndex([feature.name for feature in schema.features])
    named = [index.require(name, "robust_features") for name in settings.robust_features]
    behind = Formulas(schema).inputs  # what moves an input moves the fields derived from it
    named += [name for name in numbers if not behind.get(name, set()).isdisjoint(named)]
    if unfit := [name for name in named if name not in numbers]:
        raise SettingsError(
            f"robust_features names {unfit[0]!r}, which is a category or the loan's amount. "
            "The budget covers other numbers only."
        )
    if not numbers:
        raise SettingsError("robust_budget covers numeric features, and this table has none.")
    return Robustness(settings.robust_budget, tuple(dict.fromkeys(named or numbers)))


def fit_family(data: FittingRows, settings: Settings, progress: Progress = silent) -> FittedFamily:
    module = import_module(f"training.families.{FAMILIES[settings.family_name].module}.fit")
    fitted: FittedFamily = module.fit(data, settings, progress)
    return fitted
