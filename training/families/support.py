"""Learns from the ledger which applicants are like those who were approved."""

from dataclasses import replace

import numpy as np

from scarf_core.assessment import assess
from scarf_core.certification.applicants import UNAPPROVED
from scarf_core.families.boosted import softmax
from scarf_core.labels import UNBOOKED
from scarf_core.model import Model, Support
from scarf_core.schema import BAD
from training.families.base import FittingRows
from training.families.boosted.fit import cross_fit
from training.ledger import LedgerRows
from training.settings import BoostedSettings, Settings

FEWEST_OF_EACH = 20
LARGEST_CHANCE = 0.05
MOST_ROWS = 50_000
LEAVES = 12


def fit_support(model: Model, ledger: LedgerRows, settings: Settings) -> Support | None:
    """None if nearly all were treated alike. It reads no outcome, and no held-out row.

    It need not be right: whoever it lets through unbooked counts against the limit.
    """
    table, split = ledger.table, ledger.split
    assert table.dates is not None
    chosen = split.fitting[np.sort(np.argsort(-table.dates[split.fitting])[:MOST_ROWS])]
    # Rules may read what the trees cannot, and whoever they stop is not approved anyway.
    chosen = chosen[assess(model, table.rows[chosen]).gate == 0]
    rows, unapproved = table.rows[chosen], table.labels[chosen] == UNAPPROVED
    if min(unapproved.sum(), np.sum(~unapproved)) < FEWEST_OF_EACH:
        return None
    free = tuple(replace(feature, direction=0) for feature in model.schema.features)
    encoded, labels = model.encoder.encode(rows)[0], unapproved.astype(np.int64)
    groups = None if table.groups is None else table.groups[chosen]
    schema = replace(model.schema, features=free)
    task = FittingRows(schema, model.encoder, rows, encoded, labels, model.layer.costs, groups)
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
