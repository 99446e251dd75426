"""Logs why the ledger cannot be used, which callers are not told."""

from collections.abc import Iterator
from contextlib import contextmanager
from logging import Logger

from app.errors import LedgerUnavailableError


class OutageLog:
    """Writes a line when the cause changes, however many attempts fail for it."""

    def __init__(self, consequence: str, log: Logger) -> None:
        self._consequence, self._log = consequence, log
        self._cause: str | None = None

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except LedgerUnavailableError as error:
            if error.cause != self._cause:
                self._log.error("%s %s", error, self._consequence)
            self._cause = error.cause
            raise
        if self._cause is not None:
            self._log.info("The ledger can be written again.")
            self._cause = None
