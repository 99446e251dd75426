"""Why a call fails, and how a fault is logged. Neither ever holds an applicant's values."""

import logging
import traceback
from collections.abc import Awaitable
from typing import TypeVar

from scarf_core.errors import ScarfError

Result = TypeVar("Result")


class RequestError(ScarfError):
    """`field` is a path into the body, and `index` the place of the item at fault in its list."""

    def __init__(self, message: str, field: str | None = None, index: int | None = None) -> None:
        super().__init__(message)
        self.field, self.index = field, index


class MalformedBodyError(RequestError):
    """The body is not strict JSON."""


class TooLargeError(RequestError):
    """The body is past a stated limit."""


class CompressedBodyError(RequestError):
    """The body has a Content-Encoding."""


class NotFoundError(RequestError):
    """Nothing has that id."""


class ErasedError(RequestError):
    """What was asked for has been erased."""


class StandingVerdictError(RequestError):
    """The case has a verdict that this one contradicts."""


class SupersededError(StandingVerdictError):
    """The case's application has a later decision."""


class NoNoticeError(RequestError):
    """As the application stands, no notice can be issued."""


class BusyError(ScarfError):
    """Work of which only one may run at a time is already running."""


class UnavailableError(ScarfError):
    """No decision can be given now, and the same call may succeed later."""


def log_fault(doing: str, error: BaseException, request_id: str | None = None) -> None:
    """Gives the kind of error and where it arose. Its message may quote an applicant's values."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("scarf").error(
        "%s while %s:\n%s", type(error).__name__, doing, frames, extra={"request_id": request_id}
    )


async def or_none(part: Awaitable[Result], doing: str) -> Result | None:
    """For a part of an answer that is worth giving without it."""
    try:
        return await part
    except Exception as error:
        if not isinstance(error, UnavailableError):
            log_fault(doing, error)
        return None


class LedgerUnavailableError(UnavailableError):
    """The database is down, hung, locked or full. `cause` is for operators, not for callers."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"The ledger cannot be used ({cause}).")
        self.cause = cause


class WrongLedgerError(LedgerUnavailableError):
    """The ledger that the settings lead to is not the store's own."""

    def __str__(self) -> str:
        return self.cause


class UnstorableValueError(RequestError):
    """The database works, and cannot hold a value of this call."""

    def __init__(self) -> None:
        super().__init__(
            "The ledger's database cannot encode a character of this call, so nothing was "
            "recorded. Leave the character out, or keep the ledger in a UTF8 database."
        )


class KeyTakenError(Exception):
    """Another worker has just recorded one of these idempotency keys. Nothing was written."""


class UnknownCallerError(ScarfError):
    """No token, or one that the service does not know."""


class RefusedSignInError(ScarfError):
    """The identity provider's answer does not sign this person in."""


class ProviderUnavailableError(UnavailableError):
    """The identity provider is down, hung or unreadable."""


class SessionsUnavailableError(UnavailableError):
    def __str__(self) -> str:
        return "The service cannot write to its model store, where it keeps its sessions."


class TooManyGuessesError(ScarfError):
    """Unless it `is_wrong`, this token was not even looked at."""

    def __init__(self, is_wrong: bool = False) -> None:
        super().__init__()
        self.is_wrong = is_wrong

    def __str__(self) -> str:
        return "Too many wrong tokens came from this address. Check yours, and try again shortly."


class ForbiddenError(ScarfError):
    """A known token without the role."""


class AuthorityError(RequestError):
    """A verdict that this reviewer may not give."""
