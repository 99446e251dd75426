"""Which of the offered rows may be used, and whether they are enough."""

from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Bools, Floats, Hashes, Ints
from scarf_core.decision import decide
from scarf_core.errors import DataError
from scarf_core.features.fingerprints import HARMLESS_COPIES, copies, distinctive, row_hashes
from scarf_core.model import Model
from scarf_core.schema import GOOD

LEAST_ROWS = 200
LEAST_OF_A_CLASS = 10
_REASONS = {
    "seen_before": "fitted or tuned this model or an ancestor",
    "repeated": "repeat another row",
    "not_approved": "are not ones that this model approves automatically",
}


class Usable(NamedTuple):
    rows: Ints
    set_aside: dict[str, int]


def usable_rows(
    parent: Model, seen: Hashes, rows: Floats, labels: Ints, approved_only: bool
) -> Usable:
    """Loans that an underwriter or another model picked are a selected sample, and are left out."""
    old = _seen_before(rows, seen)
    repeated = copies(rows, labels) & ~old
    fresh = ~old & ~repeated
    set_aside = {"seen_before": int(old.sum()), "repeated": int(repeated.sum())}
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


def _seen_before(rows: Floats, seen: Hashes) -> Bools:
    """Dropping every match would drop all new applicants of a common profile, and bias the rest.

    So matches that may be chance are dropped only in the proportion that the sure ones show.
    """
    hashes = row_hashes(rows)
    matches = np.isin(hashes, seen)
    if not matches.any():
        return matches
    _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    sure = distinctive(rows, max(len(rows), len(seen)))
    alone = counts[inverse] == 1
    if np.mean(~alone) <= HARMLESS_COPIES:  # twins are rare in this table, whatever its cells
        sure |= alone
    old_share = matches[sure].mean() if sure.any() else 0.0
    chance = old_share * (~sure).sum() / max((matches & ~sure).sum(), 1)
    return np.asarray(matches & (sure | (np.random.default_rng(0).random(len(rows)) < chance)))
