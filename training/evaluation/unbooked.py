"""What a version does with the ledger's latest applicants, most of all with the never booked."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scarf_core.certification.applicants import UNPROVEN
from scarf_core.decision import decide
from scarf_core.formats import share
from scarf_core.model import Model
from scarf_core.schema import GOOD
from training.data import LoanTable
from training.ledger import LedgerRows

MOSTLY = 0.5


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


def support_warnings(model: Model, booked: LoanTable) -> Iterator[str]:
    if model.support is None:
        return
    if (lost := model.support.excludes(model.encoder.encode(booked.rows)[0]).mean()) > MOSTLY:
        yield (
            f"{share(lost, 0)} of the held-out booked loans look like applicants who were not "
            "approved, so this version may not approve their like. If a rule turned those away, "
            "train with that rule. A brake, or many declines by staff, has the same effect."
        )
