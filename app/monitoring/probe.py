"""A question to the ledger that health checks and scrapes can afford to ask."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from app.errors import LedgerUnavailableError

PATIENCE_SECONDS = 2.0
Result = TypeVar("Result")


class Probe(Generic[Result]):
    """Callers share the question in flight, so a hung database costs one thread and no queue."""

    def __init__(self, question: Callable[[], Result], patience: float = PATIENCE_SECONDS) -> None:
        self._question, self._patience = question, patience
        self._thread = ThreadPoolExecutor(1, "probe")
        self._asked: asyncio.Future[Result] | None = None

    async def ask(self) -> Result:
        if self._asked is None or self._asked.done():
            self._asked = asyncio.get_running_loop().run_in_executor(self._thread, self._question)
            # An answer that comes after everyone has given up is not worth a log entry.
            self._asked.add_done_callback(lambda late: late.cancelled() or late.exception())
        asked = self._asked
        await asyncio.wait([asked], timeout=self._patience)
        if not asked.done():
            raise LedgerUnavailableError("it did not answer in time")
        return asked.result()

    def close(self) -> None:
        self._thread.shutdown(wait=False)
