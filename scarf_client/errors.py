"""Why a call gave no result."""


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
