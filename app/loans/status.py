"""Which decision stands, whether it made a loan, and whether that loan defaulted."""

from typing import Literal

from scarf_core.labels import NOT_BOOKED
from scarf_core.schema import BAD, Schema

Status = Literal["repaid", "defaulted", "unknown", "not_booked", "withdrawn", "not_approved"]
BOOKED: tuple[Status, ...] = ("repaid", "defaulted", "unknown")  # the statuses of a loan
STILL_OPEN = "still_open"  # replaces an outcome that servicing rows no longer show
MOST_UNKNOWN = 0.05  # of matured loans, past which their bad rate is not trusted


def standing_decision(action: str, verdict: str | None) -> str:
    """A person's latest verdict outranks the model's action."""
    return verdict or action


def shows_loan(outcome: str | None) -> bool:
    return outcome not in (None, NOT_BOOKED)


def outcome_class(schema: Schema | None, outcome: str | None) -> str | None:
    """The class that an outcome names, as the schema spells it, if it names one."""
    index = schema.class_index(outcome) if schema and outcome is not None else None
    return schema.classes[index] if schema and index is not None else None


def outcome_status(schema: Schema | None, outcome: str | None) -> Status:
    """A label that the schema does not have is unknown, like an outcome that nobody reported."""
    if outcome == NOT_BOOKED:
        return "not_booked"
    if not (schema and schema.is_binary) or (label := outcome_class(schema, outcome)) is None:
        return "unknown"
    return "defaulted" if label == schema.classes[BAD] else "repaid"


def loan_status(
    schema: Schema | None,
    action: str,
    outcome: str | None,
    verdict: str | None,
    once_approved: bool | None = None,
) -> Status:
    """What became of a decision. `once_approved` says whether any verdict ever approved it.

    A later decline cannot remove a loan that has an outcome, or a review could hide a default.
    """
    if standing_decision(action, verdict) != "approve":
        if action == "approve":
            if outcome is None:
                return "withdrawn"
        elif not (once_approved and shows_loan(outcome)):
            return "not_approved"
    return outcome_status(schema, outcome)
