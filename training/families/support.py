"""Learns from the ledger which applicants are like those who were approved."""

from dataclasses import replace

import numpy as np

from scarf_core.certification.applicants import UNAPPROVED
from scarf_core.families.boosted import softmax
from scarf_core.labels import UNBOOKED
from scarf_core.model import Support
from scarf_core.schema import BAD
from training.families.base import FittingRows
from training.families.boosted.fit import cross_fit
from training.ledger import LedgerRows
from training.settings import BoostedSettings, Settings

FEWEST_UNAPPROVED = 20
LARGEST_CHANCE = 0.05
MOST_ROWS = 50_000
LEAVES = 12


def fit_support(data: FittingRows, ledger: LedgerRows, settings: Settings) -> Support | None:
    """None if nearly everyone was approved. It reads no outcome, and no held-out row.

    It need not be right: whoever it lets through unbooked counts against the limit.
    """
    table, split = ledger.table, ledger.split
    assert table.dates is not None
    chosen = split.fitting[np.sort(np.argsort(-table.dates[split.fitting])[:MOST_ROWS])]
    rows, unapproved = table.rows[chosen], table.labels[chosen] == UNAPPROVED
    if unapproved.sum() < FEWEST_UNAPPROVED:
        return None
    free = tuple(replace(feature, direction=0) for feature in data.schema.features)
    encoded, labels = data.encoder.encode(rows)[0], unapproved.astype(np.int64)
    groups = None if table.groups is None else table.groups[chosen]
    schema = replace(data.schema, features=free)
    task = FittingRows(schema, data.encoder, rows, encoded, labels, data.costs, groups)
    found = cross_fit(task, replace(settings, boosted=BoostedSettings(LEAVES)))
    # The cut-off follows the period that certifies, in which a brake may have been on.
    start = table.dates[split.certification if len(split.certification) else split.test].min()
    recent = (table.dates[chosen] >= start) & (table.labels[chosen] != UNBOOKED)
    scores = softmax(found.log_odds)[recent, BAD]
    order = np.argsort(scores, kind="stable")
    # Past this point, further applicants would break the limit even if every booked loan repaid.
    limits = settings.limits
    chance = min(limits.max_bad_rate or 1, limits.max_loss_rate or 1, LARGEST_CHANCE)
    room = np.append(0, np.cumsum(chance - unapproved[recent][order]))
    return Support(found.boosted, float(np.append(0, scores[order])[room.argmax()]))
