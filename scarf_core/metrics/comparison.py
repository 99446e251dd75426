"""Two models on the same applications, a batch at a time."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from scarf_core.arrays import Bools, Floats, Hashes, Ints
from scarf_core.decision import decide
from scarf_core.errors import SettingsError
from scarf_core.features.fingerprints import model_part, row_hashes, seen_before
from scarf_core.metrics.swap_sets import UNKNOWN, SwapSets
from scarf_core.model import Model
from scarf_core.schema import Schema


class Side(NamedTuple):
    name: str
    model: Model
    fitted_rows: Hashes


class Coded(NamedTuple):
    """Applications as one model reads them. Those that it cannot read are all NaN."""

    rows: Floats
    readable: Bools


class PairedBatch(NamedTuple):
    """`outcomes` are labels as written, or empty. `keys` are columns that tell the rows apart."""

    coded: tuple[Coded, ...]
    outcomes: list[str]
    keys: dict[str, list[Any]]


class ModelComparison:
    """An application that a model cannot read is referred by it, as `scarf score` would.

    `class_of` reads an outcome's label for one of the models.
    """

    def __init__(
        self,
        a: Side,
        b: Side,
        class_of: Callable[[Schema, str], int | None] = Schema.class_index,
    ) -> None:
        self._read_label = class_of
        self.sides, self._schemas = (a, b), (a.model.schema, b.model.schema)
        first, second = self._schemas
        if not (first.has_classes_of(second) or second.has_classes_of(first)):
            raise SettingsError(
                f"{a.name} and {b.name} have different classes, so their decisions cannot be "
                f"compared: {a.name} has {_classes(first)}, and {b.name} has {_classes(second)}."
            )
        self.swaps = SwapSets(first.actions)
        self.amount = first.amount or second.amount
        self.outcomes = Counter(dict.fromkeys(("used", "fitted", "unreadable", "other_label"), 0))
        self.fitted, self.maybe_fitted = Counter(a=0, b=0), Counter(a=0, b=0)

    def add(self, batch: PairedBatch) -> dict[str, list[Any]]:
        """Counts the batch, and returns a table of the applications whose decision changes."""
        refer, count = len(self.swaps.actions) - 1, len(batch.outcomes)
        actions, fitted, amounts = [], np.zeros(count, np.bool_), np.full(count, np.nan)
        for key, side, (rows, readable) in zip("ab", self.sides, batch.coded, strict=True):
            schema = side.model.schema
            actions.append(np.where(readable, decide(side.model, rows).result.actions, refer))
            loans = model_part(schema, rows[readable])
            seen = seen_before(loans, side.fitted_rows)
            fitted[readable] |= seen
            self.fitted[key] += int(seen.sum())
            self.maybe_fitted[key] += int(np.isin(row_hashes(loans[~seen]), side.fitted_rows).sum())
            if self.amount in schema.positions:
                amounts = np.fmax(amounts, rows[:, schema.positions[self.amount]])
        a, b = actions
        self.swaps.add(a, b, self._fair_outcomes(batch, fitted), amounts if self.amount else None)
        changed, names = np.flatnonzero(a != b).tolist(), self.swaps.actions
        return {
            **{name: [cells[row] for row in changed] for name, cells in batch.keys.items()},
            "decision_a": [names[a[row]] for row in changed],
            "decision_b": [names[b[row]] for row in changed],
            "outcome": [batch.outcomes[row] for row in changed],
            "fitted": fitted[changed].tolist(),
        }

    def describe(self) -> dict[str, Any]:
        return {
            "a": self.sides[0].name,
            "b": self.sides[1].name,
            "amount": self.amount,
            **self.swaps.describe(),
            "outcomes": dict(self.outcomes),
            "fitted": dict(self.fitted),
            "maybe_fitted": dict(self.maybe_fitted),
        }

    def _fair_outcomes(self, batch: PairedBatch, fitted: Bools) -> Ints:
        """The labels, less those of rows that fitted a model, or are unreadable and may have."""
        indices = {label: self._class_of(label) for label in set(batch.outcomes)}
        labels = np.array([indices[label] for label in batch.outcomes], np.int64)
        known, readable = labels != UNKNOWN, batch.coded[0].readable & batch.coded[1].readable
        used = known & readable & ~fitted
        self.outcomes.update(
            used=int(used.sum()),
            fitted=int(np.sum(known & readable & fitted)),
            unreadable=int(np.sum(known & ~readable)),
            other_label=sum(map(bool, batch.outcomes)) - int(known.sum()),
        )
        return np.where(used, labels, UNKNOWN)

    def _class_of(self, label: str) -> int:
        found = (self._read_label(schema, label) for schema in self._schemas)
        return next((index for index in found if index is not None), UNKNOWN)


def _classes(schema: Schema) -> str:
    if schema.is_binary:
        return "{!r} for good and {!r} for bad".format(*schema.classes)
    return ", ".join(map(repr, schema.classes))
