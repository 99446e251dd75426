"""Why the service turns a call down. Messages never hold an applicant's values."""

from scarf_core.errors import ScarfError


class RequestError(ScarfError):
    """`field` is a path into the body, and `index` the place of the item at fault in its list."""

    def __init__(self, message: str, field: str | None = None, index: int | None = None) -> None:
        super().__init__(message)
        self.field, self.index = field, index


class MalformedBodyError(RequestError):
    """The body is not strict JSON."""


class TooLargeError(RequestError):
    """The body is past a stated limit."""


class NotFoundError(RequestError):
    """Nothing has that id."""


class ErasedError(RequestError):
    """What was asked for has been erased."""


class BusyError(ScarfError):
    """Work of which only one may run at a time is already running."""


class UnavailableError(ScarfError):
    """No decision can be given now, and the same call may succeed later."""
