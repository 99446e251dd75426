"""What `decide` needs from a model family."""

from typing import NamedTuple, Protocol, runtime_checkable

from scarf_core.arrays import Floats


class Prediction(NamedTuple):
    """Uncalibrated class probabilities (n, classes), and their variance across members (n,)."""

    raw: Floats
    disagreement: Floats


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

    def sketch(self, encoded: Floats) -> Floats:
        """A cheap likeness of `predict(encoded).raw`, good enough to rank reasons."""
