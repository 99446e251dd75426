"""How much an applicant's figures may be off, and which of them."""

from dataclasses import dataclass

from scarf_core.arrays import LARGEST_SCALED, require


@dataclass(frozen=True)
class Robustness:
    """`budget` is a Euclidean length over the rank-scaled columns of `features`."""

    budget: float
    features: tuple[str, ...]

    def __post_init__(self) -> None:
        require(0 < self.budget < LARGEST_SCALED and self.features, "the budget covers nothing")
