"""What training needs of a lender's model, whatever file it came in."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from scarf_core.arrays import Floats, Hashes
from scarf_core.errors import DataError
from scarf_core.families.base import BinnedFamily
from scarf_core.features.bins import Bins
from scarf_core.schema import Feature
from training.data.cells.column import Column


def not_a_classifier(objective: str, wanted: str) -> DataError:
    kinds = {
        "rank": "a ranking model",
        "multi": "a model of several classes",
        "custom": "of no known kind",
    }
    kind = next((kind for word, kind in kinds.items() if word in objective), "a regression model")
    return DataError(
        f"The model's objective is {objective[:60]!r}, so it is {kind}. Only a model of whether a "
        f"loan defaults can be certified. Give one whose objective is {wanted}."
    )


class Input(NamedTuple):
    """A column that the model reads, with the values that it names."""

    name: str
    kind: Literal["number", "category"]
    levels: tuple[str, ...] = ()
    special_codes: tuple[float, ...] = ()


class Reading(Protocol):
    """The model over a schema's features, in their order."""

    @property
    def bins(self) -> Bins: ...

    @property
    def unit(self) -> Literal["log odds", "points"]: ...

    def scores(self, binned: Floats) -> Floats:
        """The model's own output for each row of `bins.of`. It may rise or fall with the risk."""

    def family(self, slope: float, intercept: float) -> BinnedFamily:
        """The tuning rows put the log odds of default at about `slope` * score + `intercept`."""

    def moves(self, feature: int) -> set[int]:
        """1 is among them if the score may rise with that number, and -1 if it may fall."""


class ModelFile(Protocol):
    """A file that has been parsed and checked."""

    @property
    def description(self) -> str:
        """Such as "a LightGBM model of 120 trees"."""

    @property
    def names(self) -> Sequence[str] | int:
        """Its features in its own spelling and order or, if it names none, how many it has."""

    def inputs(self, columns: Sequence[Column | None]) -> dict[int, Input]:
        """The features that bear on the score, by their place in `names`.

        `columns` has the table's column for each name. It is None for one that the table lacks or
        that is derived.
        """

    def readings(self, features: Mapping[int, Feature]) -> Iterator[Reading]:
        """Each way in which the file might be meant, the likeliest first.

        `features` has the schema's, in its order, each under its place in `names`.
        """


@dataclass(frozen=True, eq=False)
class ImportedModel:
    """The reading that gave the lender's own scores, and the evidence that a version records.

    `fitted_rows` hashes the loans that were left out, since they may have fitted the model.
    """

    reading: Reading
    evidence: dict[str, str | int | float]
    fitted_rows: Hashes
