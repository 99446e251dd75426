"""A recorded application, as the ledger hands it to training."""

from typing import Any, NamedTuple

from scarf_core.labels import UNDECIDED

UNAPPROVED = -3  # in place of a class, like `UNBOOKED` and `UNDECIDED`
UNPROVEN = (UNAPPROVED, UNDECIDED)  # these count as defaults if a new version approves them


class Applicant(NamedTuple):
    """`day` counts from 1970.

    `label` is a class, or else `UNAPPROVED`, `UNBOOKED` for an approval that was not taken up, or
    `UNDECIDED` for a loan with no outcome.
    """

    features: dict[str, Any]
    day: float
    label: int
    loss: float | None = None
    customer_id: str | None = None
