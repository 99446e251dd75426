"""Bounded queues in front of the decider. Calls that arrive while it works form the next group."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from app import limits
from app.errors import LedgerUnavailableError, UnavailableError
from app.ledger.outages import OutageLog
from app.serving.decider import Decider, Recorded, Result
from app.serving.stopwatch import Stopwatch
from app.serving.submission import Submission

QUICK_ROWS = 128  # the largest batch that queues with single calls
GROUP_ROWS = 512
LEAST_TURNS, MOST_TURNS = 3, 8  # a call takes three turns to get from its socket to the queue
QUICK_SECONDS, BULK_SECONDS = 30, 120  # for the model's work on a group
LOOK_SECONDS = 0.25
log = logging.getLogger("scarf")

_Waiting = tuple[Submission, asyncio.Future[Result]]


class DecisionBatcher:
    """Large batches have a lane of their own, so that single calls never queue behind one."""

    def __init__(self, decider: Decider, max_queued: int, ledger_timeout: float) -> None:
        self._quick = _Lane(decider, max_queued, ledger_timeout + 1, QUICK_SECONDS)
        self._bulk = _Lane(
            decider, 3 * limits.BATCH_APPLICATIONS, ledger_timeout + BULK_SECONDS, BULK_SECONDS
        )

    def require_room(self) -> None:
        """Lets a single call be refused before any work is spent on its body."""
        self._quick.require_room(1)

    async def decide(self, call: Submission) -> Recorded:
        """Returns only once the decisions are committed."""
        lane = self._quick if len(call.applications) <= QUICK_ROWS else self._bulk
        result = await lane.join(call)
        if isinstance(result, Recorded):
            return result
        raise result

    async def close(self) -> None:
        await self._quick.close()
        await self._bulk.close()


class _Lane:
    """Lives on the event loop, and crosses to its thread once for each group."""

    def __init__(
        self, decider: Decider, capacity: int, ledger_seconds: float, model_seconds: float
    ) -> None:
        self._decider, self._capacity = decider, capacity
        self._ledger_seconds, self._model_seconds = ledger_seconds, model_seconds
        self._on_ledger = Stopwatch()
        self._waiting: deque[_Waiting] = deque()
        self._waiting_rows = 0
        self._thread = ThreadPoolExecutor(1, "decider")
        self._worker: asyncio.Task[None] | None = None
        self._outages = OutageLog("Deciding calls get 503.")

    def require_room(self, rows: int) -> None:
        if self._waiting and self._waiting_rows + rows > self._capacity:
            raise UnavailableError("The service is at capacity. Try again shortly.")

    def join(self, call: Submission) -> asyncio.Future[Result]:
        rows = _weight(call)
        self.require_room(rows)
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((call, future))
        self._waiting_rows += rows
        if self._worker is None:
            self._worker = loop.create_task(self._work())
        return future

    async def close(self) -> None:
        if self._worker is not None:
            await self._worker
        self._thread.shutdown(wait=False)

    async def _work(self) -> None:
        try:
            while self._waiting:
                group = self._take(GROUP_ROWS)
                results: Sequence[Result]
                try:
                    results = await self._record([call for call, _ in group])
                except UnavailableError as error:
                    # Those behind would each wait as long for the same answer.
                    group += self._take(self._waiting_rows)
                    results = [UnavailableError(str(error)) for _ in group]
                for (_, future), result in zip(group, results, strict=True):
                    if not future.done():
                        future.set_result(result)
                await self._let_callers_through()
        finally:
            self._worker = None

    async def _let_callers_through(self) -> None:
        """Send the replies and read what has arrived before the next group starts.

        The decider would only wait for the GIL meanwhile, and a larger group shares its commit and
        its read of the forest among more calls. Nothing sleeps: these are turns of the loop.
        """
        for turn in range(MOST_TURNS):
            before = self._waiting_rows
            # The group is large already, and under overload turns are long.
            if before >= QUICK_ROWS:
                return
            await asyncio.sleep(0)
            if turn >= LEAST_TURNS - 1 and self._waiting_rows == before:
                return

    def _take(self, most_rows: int) -> list[_Waiting]:
        group, rows = [], 0
        while self._waiting and rows < most_rows:
            group.append(self._waiting.popleft())
            rows += _weight(group[-1][0])
        self._waiting_rows -= rows
        return group

    async def _record(self, calls: list[Submission]) -> list[Result]:
        try:
            with self._outages.attempt():
                return await self._decide_in_time(calls)
        except TimeoutError:
            slow = f"The model took over {self._model_seconds:g} s, so no decision is given."
            log.error("%s It had %d applications.", slow, sum(map(_weight, calls)))
            return [UnavailableError(f"{slow} Send fewer applications at once.") for _ in calls]
        except LedgerUnavailableError:
            raise UnavailableError(
                "The ledger cannot be written, so no decision is given. Try again shortly."
            ) from None

    async def _decide_in_time(self, calls: list[Submission]) -> list[Result]:
        """Slow work by the model is never laid at the ledger's door, nor the other way round."""
        started = time.monotonic()
        work = asyncio.get_running_loop().run_in_executor(
            self._thread, self._decider.decide_and_record, calls, self._on_ledger
        )
        try:
            while True:
                await asyncio.wait([work], timeout=LOOK_SECONDS)
                if work.done():
                    return work.result()
                waited, on_ledger = time.monotonic() - started, self._on_ledger.seconds
                if min(waited, on_ledger) > self._ledger_seconds:
                    raise LedgerUnavailableError("it did not answer in time")
                if not on_ledger and waited > self._model_seconds:
                    raise TimeoutError
        finally:
            work.cancel()


def _weight(call: Submission) -> int:
    return len(call.applications) or 1
