"""Lets one thread see how long another has been inside a `with` block."""

import time


class Stopwatch:
    def __init__(self) -> None:
        self._started: float | None = None

    @property
    def seconds(self) -> float:
        """Zero outside the block."""
        started = self._started
        return 0 if started is None else time.monotonic() - started

    def __enter__(self) -> None:
        self._started = time.monotonic()

    def __exit__(self, *_: object) -> None:
        self._started = None
