"""Logs as JSON lines on standard error. A slow reader of them never holds up a decision."""

import atexit
import logging
import os
import threading
import time
import traceback
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

import orjson

BACKLOG_LINES = 50_000
PAUSE_SECONDS = 0.05
_ATOMIC_BYTES = 4096  # a pipe does not interleave the writes of workers up to this size
_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z


class JsonLog(logging.Handler):
    """Lines wait in a bounded queue for a thread of their own. If it fills, the oldest go."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque(maxlen=BACKLOG_LINES)
        self._stopping = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, name="log", daemon=True)
        self._writer.start()

    def call(
        self, request_id: str, route: str, status: int, seconds: float, caller: str, product: str
    ) -> None:
        """Bypasses `logging`, whose records cost several times as much."""
        line = {
            "time": datetime.now(UTC),
            "level": "error" if status >= 500 else "info",
            "message": "call",
            "request_id": request_id,
            "route": route,
            "status": status,
            "duration_ms": int(seconds * 1e6) / 1000,
            "caller": caller,
        }
        if product:
            line["product"] = product
        self._lines.append(orjson.dumps(line, option=_OPTIONS))

    def emit(self, record: logging.LogRecord) -> None:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage().encode(errors="replace").decode(),
            "process": record.process,
        }
        if str(record.name).startswith("scarf."):
            line["product"] = record.name.removeprefix("scarf.")
        if request_id := getattr(record, "request_id", None):
            line["request_id"] = request_id
        if record.exc_info and record.exc_info[0]:  # whose message may quote an applicant
            line["error"] = record.exc_info[0].__name__
            line["stack"] = "".join(traceback.format_tb(record.exc_info[2]))
        self._lines.append(orjson.dumps(line, option=_OPTIONS))

    def drain(self) -> None:
        """Gives the writer up to a second to empty the queue."""
        deadline = time.monotonic() + 1
        self._lines.append(b"")  # taken only after all before it is written
        while self._lines and time.monotonic() < deadline:
            time.sleep(0.005)

    def stop(self) -> None:
        self._stopping.set()
        self._writer.join(1)

    def _keep_writing(self) -> None:
        stopped = False
        while not stopped:
            stopped = self._stopping.wait(PAUSE_SECONDS)
            while self._lines:
                chunk = bytearray(self._lines.popleft())
                while self._lines and 0 < len(self._lines[0]) <= _ATOMIC_BYTES - len(chunk):
                    chunk += self._lines.popleft()
                with suppress(OSError):
                    while chunk:
                        del chunk[: os.write(self._descriptor, chunk)]


@cache
def process_log() -> JsonLog:
    log = JsonLog(descriptor=2)
    atexit.register(log.stop)
    return log
