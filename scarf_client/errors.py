"""Why a call gave no result."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = ["DataError", "RefusedError", "ScarfError", "ServiceError", "UnansweredError"]

# Where the whole of SCARF is installed, one `except ScarfError` catches the errors of both.
if TYPE_CHECKING or find_spec("scarf_core"):
    from scarf_core.errors import DataError, ScarfError
else:

    class ScarfError(Exception):
        """The base of every error that the client raises."""

    class DataError(ScarfError):
        """A value that cannot be sent."""


class ServiceError(ScarfError):
    """No result was given. Never treat this as an approval."""


class RefusedError(ServiceError):
    """The call itself is wrong, so repeating it cannot help."""

    def __init__(
        self, detail: str, status: int, field: str | None = None, index: int | None = None
    ) -> None:
        super().__init__(detail)
        self.status, self.field, self.index = status, field, index


class UnansweredError(ServiceError):
    """Every attempt failed. One may have been recorded, so try again with `idempotency_key`."""

    def __init__(self, detail: str, idempotency_key: str | None = None) -> None:
        super().__init__(detail)
        self.idempotency_key = idempotency_key
