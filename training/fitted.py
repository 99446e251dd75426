"""What fitting any model family starts from, and what it gives back."""

from dataclasses import dataclass, field
from typing import Any

from scarf_core.arrays import Floats, Ints
from scarf_core.costs import Costs
from scarf_core.encoding import Encoder
from scarf_core.families.base import Family, Prediction
from scarf_core.schema import Schema
from training.scaling import encode_for_fitting, fit_encoder


@dataclass(frozen=True, eq=False)
class FittingRows:
    """The fitting part, in random order, as coded `rows` and as `encoded` columns."""

    schema: Schema
    encoder: Encoder
    rows: Floats
    encoded: Floats
    labels: Ints
    costs: Costs

    @classmethod
    def prepare(cls, schema: Schema, rows: Floats, labels: Ints, costs: Costs) -> "FittingRows":
        encoder = fit_encoder(schema, rows, labels)
        encoded = encode_for_fitting(schema, encoder, rows, labels)
        return cls(schema, encoder, rows, encoded, labels, costs)

    @property
    def class_count(self) -> int:
        return len(self.schema.classes)


@dataclass(frozen=True, eq=False)
class FittedFamily:
    """`prediction` scores the fitting rows `tuning_rows` by members that never saw them."""

    family: Family
    tuning_rows: Ints
    prediction: Prediction
    choices: dict[str, Any] = field(default_factory=dict)
    sensitivities: Floats | None = None  # each feature's share, for the report
