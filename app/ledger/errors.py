"""What can go wrong with the ledger."""

from app.errors import UnavailableError


class LedgerUnavailableError(UnavailableError):
    """The database is down, hung, locked or full. `cause` is for operators, not for callers."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"The ledger cannot be used ({cause}).")
        self.cause = cause


class KeyTakenError(Exception):
    """Another worker has just recorded one of these idempotency keys. Nothing was written."""
