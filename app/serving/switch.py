"""A worker's view of the store's state. In doubt, the stop switch is on."""

import threading
import time
from collections import Counter
from contextlib import suppress
from logging import Logger

from model_store import ModelStore
from model_store.errors import StoreError
from model_store.state import Change, State, Step, stamp

TRUSTED_SECONDS = 1.5  # under the two seconds in which a halt must take effect
_PATIENCE_SECONDS = 0.5


class StopSwitch:
    """For any thread. `state` is the last that could be read, and `problem` says why it is old."""

    def __init__(self, store: ModelStore, log: Logger) -> None:
        self.state, self._log = State(), log
        self.problem: str | None = None
        self._store, self._reading = store, threading.Lock()
        self._read_at = time.monotonic()
        self._resumes_before_halt: Counter[Change] | None = None
        self._halted_at = ""
        self._lost_brake: Step | None = None
        self.unrecorded_stress = 0.0  # that the monitor calls for, and the store did not take

    @property
    def is_on(self) -> bool:
        """As last seen. It never blocks."""
        return self._is_halted or (self.problem is not None and self._is_old)

    @property
    def stress(self) -> float | None:
        """Of the brake, as last seen."""
        lost = self._lost_brake.stress if self._lost_brake else 0
        return max(self.state.stress or 0, lost, self.unrecorded_stress) or None

    def check(self) -> bool:
        """Whether to refer a call now. It reads the store only if polling has fallen behind."""
        if self._is_old and self.problem is None:
            self.read()
        return self._is_halted or self._is_old

    def read(self) -> None:
        if not self._reading.acquire(timeout=_PATIENCE_SECONDS):
            self._complain(f"The store {self._store.root} does not answer.")
            return
        try:
            started, state = time.monotonic(), self._store.state()
            if self.state.history and not state.history:
                raise StoreError(f"The state file of {self._store.root} has gone.")
            self._follow(state)
            self._follow_brake(state)
            self.state = state
            self._read_at, self.problem = started, None
        except StoreError as error:
            self._complain(str(error))
        finally:
            self._reading.release()

    def restore(self) -> None:
        """Puts back a halt or a brake that the store has lost, so that new workers keep it too."""
        seen = self.state
        if (lost := self._lost_brake) and self.problem is None:
            with suppress(StoreError):
                self._store.step_brake(lost, "the service, since the store had lost the brake")
        if self._is_halted and not seen.halted and self.problem is None:
            with suppress(StoreError):
                self._store.restore_halt(seen, "the service, since the store had lost the halt")

    @property
    def _is_halted(self) -> bool:
        return self._resumes_before_halt is not None

    @property
    def _is_old(self) -> bool:
        return time.monotonic() - self._read_at > TRUSTED_SECONDS

    def _follow(self, state: State) -> None:
        """Only a resume ends a halt, and a restored or a new state does not."""
        resumes = Counter(change for change in state.history if change.action == "resume")
        before = self._resumes_before_halt
        if state.halted:
            self._resumes_before_halt = resumes | (before or Counter())
            if before is None:
                self._halted_at = stamp()
        elif before is not None:
            # A resume ends the halt if it follows in the same history. In a replaced store,
            # it must be dated after the halt.
            goes_on = state.history[: len(self.state.history)] == self.state.history
            is_over = any(goes_on or resume.at >= self._halted_at for resume in resumes - before)
            self._resumes_before_halt = None if is_over else resumes | before
        if self._is_halted != (before is not None):
            self._log.warning("The stop switch is %s.", "on" if self._is_halted else "off")

    def _follow_brake(self, state: State) -> None:
        """Only a person eases it, and a restored or a new state does not."""
        known, before = self.state.history, self.state.brake
        if before and before.stress and state.history[: len(known)] != known:
            self._lost_brake = Step(before.stress, f"lost at {stamp()}", before.reason or "")
        if self._lost_brake and not state.takes(self._lost_brake):
            self._lost_brake = None
        if state.stress != self.state.stress:
            self._log.warning("The brake is %s.", f"at {state.stress:g}" if state.stress else "off")

    def _complain(self, problem: str) -> None:
        if problem != self.problem:
            self._log.error(
                "%s Every application is referred until the switch can be read.", problem
            )
        self.problem = problem
