"""Recognises a table's loans in a later copy of it, whatever its form or order."""

import numpy as np

from scarf_core.arrays import Hashes, Ints
from scarf_core.features.fingerprints import model_part, row_hashes
from training.data.loan_table import LoanTable


def loan_hashes(table: LoanTable) -> Hashes:
    """Of all that a test reads of each loan. Versions store these, so the recipe must stay."""
    parts = [model_part(table.schema, table.rows), table.labels]
    if table.dates is not None:
        parts.append(np.floor(table.dates))
    if table.schema.loss and table.losses is not None:
        parts.append(table.losses)
    return row_hashes(np.column_stack(parts))


def places_of(wanted: Hashes, offered: Hashes) -> Ints:
    """A different offered loan for each wanted one, or -1.

    Of equal loans a random one is taken, since the file may be sorted by what a rule reads.
    """
    order = np.random.default_rng(0).permutation(len(offered))
    order = order[np.argsort(offered[order], kind="stable")]
    ranked, by_hash = offered[order], np.argsort(wanted, kind="stable")
    repeats = np.argsort(by_hash) - np.searchsorted(wanted[by_hash], wanted)
    at = np.searchsorted(ranked, wanted) + repeats
    at[at >= np.searchsorted(ranked, wanted, "right")] = len(order)
    return np.asarray(np.append(order, -1)[at])
