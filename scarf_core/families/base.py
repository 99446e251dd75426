"""What `decide` needs from a model family."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.schema import BAD, GOOD

# From encoded rows, how far each column lowers one class's log odds from those of a reference row:
# (n, width). Its cost must grow no faster than the width.
Attribution = Callable[[Floats], Floats]


class Prediction(NamedTuple):
    """Uncalibrated class probabilities (n, classes), and their variance across members (n,)."""

    raw: Floats
    disagreement: Floats


class Reach(NamedTuple):
    """Bounds (n, radii) on the bad class's raw score over all changes up to each length.

    `radii` rise, and the budget is one of them.
    """

    radii: Floats
    lowest: Floats
    highest: Floats

    def highest_within(self, budget: float) -> Floats:
        return self.highest[:, np.searchsorted(self.radii, budget)]


@runtime_checkable
class Family(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def width(self) -> int:
        """How many encoded columns it reads."""

    @property
    def class_count(self) -> int: ...

    def predict(self, encoded: Floats) -> Prediction: ...


class ExplainedFamily(Family, Protocol):
    """A family whose decisions can be given reasons."""

    def attribution(self, reference: Floats, label: int) -> Attribution:
        """Prepare to explain the class `label`, against one encoded row."""


class StoredFamily(ExplainedFamily, Protocol):
    """A dataclass of plain arrays and values, which a version can hold."""

    def check_features(self, count: int) -> None:
        """Refuse arrays that were fitted for another number of features."""


@runtime_checkable
class BinnedFamily(StoredFamily, Protocol):
    """A two-class family that reads only the features' bins, which are the last `width` columns.

    Its attribution is as wide as the rows that it is given, with 0 before those columns.
    """

    @property
    def bin_counts(self) -> Ints:
        """As `Bins.counts`."""


@runtime_checkable
class BaggedFamily(Family, Protocol):
    """A family whose tuning rows were scored only by the members that had not seen them."""

    def thinned(self, encoded: Floats, share: float) -> Floats:
        """Raw scores as noisy as those: each from about `share` of the members, by a fixed seed."""


@runtime_checkable
class BoundedFamily(Family, Protocol):
    """A family that can be given a robustness budget."""

    def reach(self, encoded: Floats, movable: Bools, budget: float) -> Reach:
        """`movable` marks the features whose main columns may change."""


def two_class(risks: Floats) -> Floats:
    """Raw scores (n, 2) from those of the bad class."""
    raw = np.empty((len(risks), 2))
    raw[:, GOOD], raw[:, BAD] = 1 - risks, risks
    return raw
