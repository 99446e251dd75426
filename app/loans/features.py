"""A stored application's features, as any version reads them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from model_store.version import Outline
from scarf_core.errors import FeatureError
from scarf_core.metrics.comparison import Coded
from scarf_core.rules.formulas import Formulas
from scarf_core.schema import Feature, Schema

Features = Mapping[str, Any]
AmountReader = Callable[[Features | None], float]


def code_features(schema: Schema, features: Features) -> list[float]:
    """Ignores the columns that this version does not read, since another may have decided.

    The derived fields are left as gaps. A value of the wrong kind raises `FeatureError`.
    """
    read = schema.sent
    return schema.code_row({name: value for name, value in features.items() if name in read})


def code_applications(schema: Schema, applications: Sequence[Features]) -> Coded:
    rows = np.full((len(applications), len(schema.inputs)), np.nan)
    readable = np.ones(len(rows), np.bool_)
    for row, features in enumerate(applications):
        try:
            rows[row] = code_features(schema, features)
        except FeatureError:
            readable[row] = False
    return Coded(Formulas(schema).fill(rows), readable)


def with_derived(schema: Schema) -> Callable[[Features], Features]:
    """Adds the derived fields, which the ledger does not store. One that is a gap is None."""
    formulas = Formulas(schema)

    def add(features: Features) -> Features:
        try:
            (row,) = formulas.fill(np.array([code_features(schema, features)])).tolist()
        except FeatureError:
            return features
        found = ((name, row[schema.positions[name]]) for name in schema.formulas)
        return {**features, **{name: None if math.isnan(v) else v for name, v in found}}

    return add if schema.derived else lambda features: features


def amount_reader(schema: Schema | None, column: str | None = None) -> AmountReader | None:
    """It gives NaN if the amount is erased, missing or not a number."""
    if not (name := column or (schema.amount if schema else None)):
        return None
    # The version's own feature knows how its callers write numbers.
    inputs = schema.inputs if schema else ()
    found = (feature for feature in inputs if (feature.name, feature.kind) == (name, "number"))
    amount = next(found, Feature(name, "number"))
    complete = with_derived(schema) if schema and name in schema.formulas else None

    def read(features: Features | None) -> float:
        try:
            values = complete(features) if complete and features else features
            return amount.code(values.get(name)) if values else math.nan
        except FeatureError:
            return math.nan

    return read


def asked_amount(features: Features, *versions: Outline | None) -> float | None:
    """As the first version that names an amount reads it. None if none does."""
    readers = (amount_reader(version.schema) for version in versions if version)
    return next((read(features) for read in readers if read), None)
