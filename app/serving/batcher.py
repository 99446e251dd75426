"""Bounded queues in front of the decider. Calls that arrive while it works form the next group."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from logging import Logger

from app import limits
from app.errors import LedgerUnavailableError, UnavailableError, log_fault
from app.ledger.outages import OutageLog
from app.serving.decider import Decider, Recorded, Result
from app.serving.stopwatch import Stopwatch
from app.serving.submission import Submission
from app.serving.thread import JobThread

QUICK_ROWS = 128  # the largest batch that queues with single calls
GROUP_ROWS = 512
LEAST_TURNS, MOST_TURNS = 3, 8  # a call takes up to three turns from its socket to the queue
QUICK_SECONDS, BULK_SECONDS = 30, 120  # for the model's work on a group
LOOK_SECONDS = 0.25

OnResult = Callable[[Result], None]
_Waiting = tuple[Submission, OnResult]


class DecisionBatcher:
    """Large batches have a lane of their own, so that single calls never queue behind one."""

    def __init__(
        self, decider: Decider, max_queued: int, ledger_timeout: float, log: Logger
    ) -> None:
        self._quick = _Lane(decider, max_queued, ledger_timeout + 1, QUICK_SECONDS, log)
        self._bulk = _Lane(
            decider, 3 * limits.BATCH_APPLICATIONS, ledger_timeout + BULK_SECONDS, BULK_SECONDS, log
        )

    def require_room(self) -> None:
        """Lets a single call be refused before any work is spent on its body."""
        self._quick.require_room(1)

    def submit(self, call: Submission, on_result: OnResult) -> None:
        """`on_result` is called once, on the event loop, and with decisions only once committed."""
        lane = self._quick if len(call.applications) <= QUICK_ROWS else self._bulk
        lane.join(call, on_result)

    async def decide(self, call: Submission) -> Recorded:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self.submit(call, lambda result: None if future.done() else future.set_result(result))
        if isinstance(result := await future, Recorded):
            return result
        raise result

    async def close(self) -> None:
        await self._quick.close()
        await self._bulk.close()


class _Lane:
    """Lives on the event loop, and crosses to its thread once for each group."""

    def __init__(
        self,
        decider: Decider,
        capacity: int,
        ledger_seconds: float,
        model_seconds: float,
        log: Logger,
    ) -> None:
        self._decider, self._capacity, self._log = decider, capacity, log
        self._ledger_seconds, self._model_seconds = ledger_seconds, model_seconds
        self._on_ledger = Stopwatch()
        self._waiting: deque[_Waiting] = deque()
        self._waiting_rows = 0
        self._thread = JobThread("decider")
        self._worker: asyncio.Task[None] | None = None
        self._outages = OutageLog("Deciding calls get 503.", log)

    def require_room(self, rows: int) -> None:
        if self._waiting and self._waiting_rows + rows > self._capacity:
            raise UnavailableError("The service is at capacity. Try again shortly.")

    def join(self, call: Submission, on_result: OnResult) -> None:
        rows = _weight(call)
        self.require_room(rows)
        self._waiting.append((call, on_result))
        self._waiting_rows += rows
        if self._worker is None:
            self._worker = asyncio.get_running_loop().create_task(self._work())

    async def close(self) -> None:
        if self._worker is not None:
            await self._worker
        self._thread.close()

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
                for (_, on_result), result in zip(group, results, strict=True):
                    try:
                        on_result(result)
                    except Exception as error:  # which must not cost the others their replies
                        log_fault("replying", error)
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
            self._log.error("%s It had %d applications.", slow, sum(map(_weight, calls)))
            return [UnavailableError(f"{slow} Send fewer applications at once.") for _ in calls]
        except LedgerUnavailableError:
            raise UnavailableError(
                "The ledger cannot be written, so no decision is given. Try again shortly."
            ) from None

    async def _decide_in_time(self, calls: list[Submission]) -> list[Result]:
        """The model and the ledger are timed apart, so that the error names the slow one."""
        loop, started = asyncio.get_running_loop(), time.monotonic()
        work = self._thread.run(partial(self._decider.decide_and_record, calls, self._on_ledger))
        timer: asyncio.TimerHandle

        def look() -> None:
            nonlocal timer
            waited, on_ledger = time.monotonic() - started, self._on_ledger.seconds
            if work.done():
                return
            if min(waited, on_ledger) > self._ledger_seconds:
                work.set_exception(LedgerUnavailableError("it did not answer in time"))
            elif not on_ledger and waited > self._model_seconds:
                work.set_exception(TimeoutError())
            else:
                timer = loop.call_later(LOOK_SECONDS, look)

        timer = loop.call_later(LOOK_SECONDS, look)
        try:
            return await work
        finally:
            timer.cancel()


def _weight(call: Submission) -> int:
    return len(call.applications) or 1
