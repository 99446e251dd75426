"""What an outcome's label means to a version, in a file and in a request alike."""

from scarf_core.errors import DataError
from scarf_core.schema import Schema
from scarf_core.spelling import text_key

NOT_BOOKED = "not_booked"  # the outcome of an approval that never became a loan
DEFAULT_DAYS_PAST_DUE, MOST_DAYS_PAST_DUE = 90, 36_500
UNBOOKED, UNDECIDED = -1, -2  # in place of a class


def label_of(schema: Schema, outcome: str | float | bool) -> int:
    """The class of an outcome, `UNBOOKED`, or `UNDECIDED` for a label that training left out."""
    if (label := schema.class_index(outcome)) is not None:
        return label
    if text_key(outcome) == NOT_BOOKED:
        return UNBOOKED
    if schema.is_undecided(outcome):
        return UNDECIDED
    known = ", ".join(map(repr, (*schema.classes, NOT_BOOKED)))
    raise DataError(f"The outcome is not a label of this model. Use one of {known}.")
