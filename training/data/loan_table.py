"""A table of past loans, coded for training."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scarf_core.arrays import Floats, Ints
from scarf_core.certification.certificate import Doubt
from scarf_core.drift.arrears import Reports
from scarf_core.schema import DecimalMark, Feature, Schema
from training.data.cells.column import Column, Places
from training.data.models.base import ImportedModel


@dataclass(frozen=True)
class ColumnNote:
    """What a column is taken for: number, category, target, date, group, protected or set aside.

    `kind` is what its cells hold, if they were read, and `doubts` are the warnings about it.
    """

    name: str
    role: str
    detail: str
    kind: str | None = None
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Incumbent:
    """The old score or decision of each loan, or NaN.

    `sign` is 1 if higher values are riskier, -1 if they are safer, and 0 until that is known.
    """

    column: str
    kind: Literal["score", "decision"]
    values: Floats
    sign: int = 0
    told_by: Literal["words", "outcomes", "guess"] = "words"

    @property
    def risks(self) -> Floats:
        """Higher is riskier, and among decisions an approval is 0."""
        if self.sign > 0:
            return self.values
        return 1 - self.values if self.kind == "decision" else -self.values


class EveryLoan(NamedTuple):
    """The file's cells, with the rows that have no outcome yet, and how to read their numbers."""

    columns: dict[str, Column]
    places: Places
    separator: str | None
    decimal: DecimalMark | None


class Servicing(NamedTuple):
    """`reports` name each loan by its row of `EveryLoan`. `left_out` counts the unusable rows."""

    reports: Reports
    left_out: int


@dataclass(frozen=True)
class LoanTable:
    """`rows` follow `schema.inputs`, `labels` index `schema.classes`, `dates` count from 1970."""

    schema: Schema
    rows: Floats
    labels: Ints
    dates: Floats | None
    protected: dict[str, NDArray[Any]]
    columns: tuple[ColumnNote, ...]
    warnings: tuple[str, ...]
    sha256: str
    source: str
    groups: Ints | None = None  # each loan's borrower
    losses: Floats | None = None  # NaN where the cell is empty
    applications: Floats | None = None  # recent ones, coded as `rows` are
    doubts: tuple[Doubt, ...] = ()
    giveaways: tuple[str, ...] = ()  # features that give the outcome away by themselves
    for_rules: dict[str, tuple[Feature, Floats]] = field(default_factory=dict)  # not yet in `rows`
    incumbent: Incumbent | None = None
    borrowers: tuple[str, ...] = ()  # the name behind each number in `groups`
    every_loan: EveryLoan | None = None  # if the loans' id is named
    servicing: Servicing | None = None
    imported: ImportedModel | None = None

    def take(self, indices: ArrayLike) -> "LoanTable":
        """The loans at these positions, or where this mask is true."""
        chosen = np.asarray(indices) if np.size(indices) else np.empty(0, np.int64)
        old = self.incumbent
        return replace(
            self,
            rows=np.ascontiguousarray(self.rows[chosen]),
            labels=self.labels[chosen],
            dates=None if self.dates is None else self.dates[chosen],
            groups=None if self.groups is None else self.groups[chosen],
            losses=None if self.losses is None else self.losses[chosen],
            protected={name: values[chosen] for name, values in self.protected.items()},
            for_rules={name: (f, values[chosen]) for name, (f, values) in self.for_rules.items()},
            incumbent=old and replace(old, values=old.values[chosen]),
        )

    def followed_by(self, other: "LoanTable") -> "LoanTable":
        """Both must have the same columns, with those for rules already in `rows`."""
        per_loan = ("rows", "labels", "dates", "groups", "losses")
        both: dict[str, Any] = {
            name: np.concatenate([ours, getattr(other, name)])
            for name in per_loan
            if (ours := getattr(self, name)) is not None
        }
        if (old := self.incumbent) and other.incumbent:
            both["incumbent"] = replace(old, values=np.append(old.values, other.incumbent.values))
        protected = {n: np.append(ours, other.protected[n]) for n, ours in self.protected.items()}
        return replace(self, protected=protected, **both)
