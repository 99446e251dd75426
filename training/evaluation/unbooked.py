"""What a version does with the ledger's latest applicants, most of all with the never booked."""

from dataclasses import replace

import numpy as np

from scarf_core.certification.applicants import UNPROVEN
from scarf_core.decision import decide
from scarf_core.model import Model
from scarf_core.schema import GOOD
from training.ledger import LedgerRows


def count_unbooked(model: Model, ledger: LedgerRows) -> dict[str, int]:
    """On the certification rows, or without limits on the test rows."""
    split = ledger.split
    held = ledger.table.take(split.certification if len(split.certification) else split.test)
    approved, wanted = (
        decide(one, held.rows).result.actions == GOOD
        for one in (model, replace(model, support=None))
    )
    return {
        "applicants": len(approved),
        "approved": int(approved.sum()),
        "held_back": int((wanted & ~approved).sum()),
        "unproven": int((approved & np.isin(held.labels, UNPROVEN)).sum()),
    }
