"""Which of the offered rows may be used, and whether they are enough."""

from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats, Hashes, Ints
from scarf_core.decision import decide
from scarf_core.errors import DataError
from scarf_core.fingerprints import row_hashes
from scarf_core.model import Model
from scarf_core.schema import GOOD

LEAST_ROWS = 200
LEAST_OF_A_CLASS = 10
_REASONS = {
    "seen_before": "fitted or tuned this model or an ancestor",
    "not_approved": "are not ones that this model approves automatically",
}


class Usable(NamedTuple):
    rows: Ints
    set_aside: dict[str, int]


def usable_rows(
    parent: Model, seen: Hashes, rows: Floats, labels: Ints, approved_only: bool
) -> Usable:
    """Loans that an underwriter or another model picked are a selected sample, and are left out."""
    fresh = ~np.isin(row_hashes(rows), seen)
    set_aside = {"seen_before": int((~fresh).sum())}
    if approved_only:
        approved = decide(parent, rows).verdicts.actions == GOOD
        set_aside["not_approved"] = int((fresh & ~approved).sum())
        fresh &= approved
    counts = np.bincount(labels[fresh], minlength=len(parent.schema.classes))
    if counts.sum() < LEAST_ROWS or (counts >= LEAST_OF_A_CLASS).sum() < 2:
        found = ", ".join(
            f"{n:,} {c!r}" for c, n in zip(parent.schema.classes, counts, strict=True)
        )
        left_out = "".join(
            f" {count:,} more were set aside because they {_REASONS[why]}."
            for why, count in set_aside.items()
            if count
        )
        raise DataError(
            f"Recalibration needs at least {LEAST_ROWS} rows, with at least {LEAST_OF_A_CLASS} "
            f"of each of two outcomes. There are {counts.sum():,} ({found}).{left_out}"
        )
    return Usable(np.flatnonzero(fresh), set_aside)
