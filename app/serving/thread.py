"""A thread that works for the event loop, without the locks and second future of an executor."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

Value = TypeVar("Value")


class JobThread:
    """It skips a job whose future is done already, as when its caller has stopped waiting."""

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]
        self._jobs = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)

    def run(self, job: Callable[[], Value]) -> asyncio.Future[Value]:
        if self._thread.ident is None:
            self._thread.start()
        future: asyncio.Future[Value] = asyncio.get_running_loop().create_future()
        self._jobs.put((job, future))
        return future

    def close(self) -> None:
        self._jobs.put(None)

    def _work(self) -> None:
        while waiting := self._jobs.get():
            _do(*waiting)
            del waiting  # so that an idle thread holds no batch


def _do(job: Callable[[], Any], future: asyncio.Future[Any]) -> None:
    if future.done():
        return
    try:
        settle = partial(future.set_result, job())
    except Exception as error:
        settle = partial(future.set_exception, error)
    with suppress(RuntimeError):  # the loop has closed
        future.get_loop().call_soon_threadsafe(lambda: future.done() or settle())
