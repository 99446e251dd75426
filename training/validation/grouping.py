"""Sorts a protected column's values into named groups."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scarf_core.arrays import Floats, Ints
from training.tables.names import name_words

NOT_GIVEN = -1
FEW_VALUES = 12
BANDS = 5
AGE_EDGES = (25, 35, 45, 55, 62)  # United States credit law sets apart those of 62 and over
YOUNGEST_MEDIAN, OLDEST = 16, 120
LONGEST_LABEL = 60


class Grouping(NamedTuple):
    """`members` gives each row's index into `labels`, or `NOT_GIVEN`."""

    kind: Literal["values", "ages", "bands"]
    labels: list[str]
    members: Ints


def group(name: str, values: NDArray[Any]) -> Grouping:
    """`values` are numbers with NaN for a gap, or text with an empty string."""
    is_text = values.dtype == object
    given = values != "" if is_text else ~np.isnan(values)
    distinct, places = np.unique(values[given], return_inverse=True)
    members = np.full(len(values), NOT_GIVEN)
    if not is_text and _is_age(name, values[given]):
        return _banded("ages", np.where((values >= 0) & (values <= OLDEST), values, np.nan))
    if not is_text and len(distinct) > FEW_VALUES:
        return _banded("bands", values)
    members[given] = places
    labels = [value[:LONGEST_LABEL] if is_text else f"{value:.15g}" for value in distinct]
    return Grouping("values", labels, members)


def _is_age(name: str, numbers: Floats) -> bool:
    named = "age" in name_words(name) and len(numbers) > 0
    return named and bool(YOUNGEST_MEDIAN <= np.quantile(numbers, 0.5, method="lower") <= OLDEST)


def _banded(kind: Literal["ages", "bands"], values: Floats) -> Grouping:
    given = ~np.isnan(values)
    edges: Sequence[float] = AGE_EDGES
    if kind == "bands":
        cuts = np.quantile(values[given], np.arange(1, BANDS) / BANDS, method="lower")
        # Rounded, so that an edge is no applicant's exact figure.
        edges = sorted({float(f"{cut:.4g}") for cut in cuts})
    labels = [
        f"under {edges[0]:.10g}",
        *(
            f"{low:g} to {high - 1:g}" if kind == "ages" else f"{low:.10g} to under {high:.10g}"
            for low, high in pairwise(edges)
        ),
        f"{edges[-1]:.10g} and over",
    ]
    return Grouping(
        kind, labels, np.where(given, np.searchsorted(edges, values, "right"), NOT_GIVEN)
    )
