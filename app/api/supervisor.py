"""Keeps several worker processes running until a signal stops them."""

import ctypes
import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.sharedctypes import RawValue

from scarf_core.errors import ScarfError

ROUND_SECONDS = 0.1
HUNG_SECONDS = 60
KILLED_STARTS = 5  # in a row, as when each runs out of memory
# Each would end or suspend the supervisor, and none is meant for it.
_IGNORED = (signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGTTIN, signal.SIGTTOU)
log = logging.getLogger("scarf")

# Takes the listener, the worker's number, what to call once warm, and whether to warm first.
Work = Callable[[socket.socket, int, Callable[[], None], bool], None]


class _Signs(ctypes.Structure):
    """What a worker shows its supervisor, in shared memory."""

    _fields_ = (("is_warm", ctypes.c_bool), ("has_pulse", ctypes.c_bool))


class _Child:
    def __init__(self, work: Work, listener: socket.socket, number: int, warm_first: bool) -> None:
        self.signs = RawValue(_Signs)
        self.is_retired = False
        self._silent_seconds = 0.0
        self.process = multiprocessing.get_context("spawn").Process(
            target=_run_child, args=(work, listener, number, self.signs, warm_first)
        )
        self.process.start()

    @property
    def is_serving(self) -> bool:
        return self.signs.is_warm and not self.is_retired and self.process.is_alive()

    def retire(self) -> None:
        self.is_retired = True
        self.process.terminate()

    def kill_if_hung(self) -> None:
        self._silent_seconds += ROUND_SECONDS
        if self.signs.has_pulse and not self.is_retired:
            self.signs.has_pulse, self._silent_seconds = False, 0.0
        if self._silent_seconds > HUNG_SECONDS:
            self.process.kill()


class Supervisor:
    """A worker that dies or hangs is replaced. SIGHUP replaces them all, one at a time."""

    def __init__(self, work: Work, listener: socket.socket, workers: int) -> None:
        self._work, self._listener, self._workers = work, listener, workers
        self._children: list[_Child] = []
        self._outdated: list[_Child] = []
        self._killed_starts = [0] * workers
        self._is_stopping = False

    def run(self, on_warm: Callable[[], None]) -> None:
        """Calls `on_warm` when every worker first is. Raises if one cannot start."""
        for heeded in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, *_IGNORED):
            signal.signal(heeded, self._on_signal)
        try:
            for number in range(self._workers):
                self._children.append(_Child(self._work, self._listener, number, False))
            has_warmed = False
            while not self._is_stopping:
                self._replace_the_dead()
                if all(child.is_serving for child in self._children):
                    if not has_warmed:
                        has_warmed = True
                        on_warm()
                    elif self._outdated:
                        self._outdated.pop().retire()
                time.sleep(ROUND_SECONDS)
        finally:
            self._stop_all()

    def _on_signal(self, number: int, _frame: object) -> None:
        if number == signal.SIGHUP:
            self._outdated = list(self._children)
        elif number not in _IGNORED:
            self._is_stopping = True

    def _replace_the_dead(self) -> None:
        for number, child in enumerate(self._children):
            child.kill_if_hung()
            status = child.process.exitcode
            if status is None or self._is_stopping:
                continue
            killed = 0 if child.signs.is_warm else self._killed_starts[number] + 1
            self._killed_starts[number] = killed
            ending = f"was ended by signal {-status}" if status < 0 else f"exited with {status}"
            if killed >= (1 if status > 0 else KILLED_STARTS):
                raise ScarfError(f"A worker could not start: it {ending}. See the log above.")
            log.warning("Worker %d %s, and is being replaced.", child.process.pid, ending)
            others_serve = any(other.is_serving for other in self._children)
            self._children[number] = _Child(self._work, self._listener, number, others_serve)

    def _stop_all(self) -> None:
        # While this copy of the socket is open, callers queue for workers that will never come.
        self._listener.close()
        for child in self._children:
            child.retire()
        deadline = time.monotonic() + HUNG_SECONDS
        for child in self._children:
            child.process.join(max(0, deadline - time.monotonic()))
            child.process.kill()
            child.process.join()


def _run_child(
    work: Work, listener: socket.socket, number: int, signs: _Signs, warm_first: bool
) -> None:
    threading.Thread(target=_follow_supervisor, args=(signs,), daemon=True).start()
    try:
        with suppress(KeyboardInterrupt):  # Ctrl-C reaches every process of the terminal
            work(listener, number, lambda: setattr(signs, "is_warm", True), warm_first)
    except ScarfError as error:
        log.error("%s", error)
        raise SystemExit(1) from None


def _follow_supervisor(signs: _Signs) -> None:
    while (supervisor := multiprocessing.parent_process()) and supervisor.is_alive():
        signs.has_pulse = True
        supervisor.join(1)
    os.kill(os.getpid(), signal.SIGTERM)
