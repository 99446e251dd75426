"""Watches first arrears, steps the brake on a warning or a breach, and says what it does."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from app.errors import LedgerUnavailableError
from app.ledger.arrears import counts_mark, read_counts
from app.ledger.database import Database
from app.ledger.events import Kind, NewEvent, log_next
from app.monitoring.outcomes import OutcomeCount
from model_store import ModelStore, Version
from model_store.errors import StoreError
from model_store.state import MONITOR, Signature, State, Step, stamp
from scarf_core.drift.early_warning import MONTHS, EarlyWarning, judge_arrears
from scarf_core.formats import share
from scarf_core.policy.ladder import BEYOND_THE_LADDER, rung_at, stress_for

LATE_MONTHS = np.timedelta64(2, "M")
_KINDS: tuple[Kind, ...] = "warning", "warning_cleared"


@dataclass(frozen=True)
class RungView:
    """`kept` is a share of the version's approvals, and `referred` of the latest applications."""

    stress: float
    kept: float
    referred: float | None


@dataclass(frozen=True)
class BrakeView:
    """`stress` is null while it is off. `referred` is the share of applications that it refers.

    `referred_at_most` is that share past the last rung, where nobody is approved.
    `cleared` says that it is on although arrears are quiet and the champion is not breached.
    """

    stress: float | None
    text: str
    ladder: list[RungView]
    referred_at_most: float | None
    referred: float | None = None
    cleared: bool = False
    by: str | None = None
    at: str | None = None
    reason: str | None = None


class Downturn:
    """For any thread. `unrecorded_stress` is what it calls for, if the store did not take that."""

    def __init__(self, database: Database, store: ModelStore) -> None:
        self.unrecorded_stress = 0.0
        self._database, self._store, self._judging = database, store, threading.Lock()
        self._judged: tuple[object, EarlyWarning] | None = None
        self._acting = threading.Lock()
        self._unrecorded: list[Step] = []

    def early_warning(self, version: Version) -> EarlyWarning:
        with self._judging:
            key = version.summary.checksum, counts_mark(self._database, MONTHS)
            if self._judged is None or self._judged[0] != key:
                counts = read_counts(self._database, MONTHS)
                self._judged = key, judge_arrears(counts, version.arrears)
            warning = self._judged[1]
        if (
            warning.month
            and np.datetime64(stamp()[:7]) - np.datetime64(warning.month) > LATE_MONTHS
        ):
            return replace(warning, text=f"{warning.text} No later file has come, so this is old.")
        return warning

    def act(self, champion: Version, warning: EarlyWarning, count: OutcomeCount) -> None:
        """The brake comes before the log, since it must not wait for the ledger to take a write."""
        try:
            with self._acting:
                if (state := self._store.state()).champion != champion.name:
                    return
                found = (*self._unrecorded, *_steps(champion, warning, count))
                self._unrecorded = list(dict.fromkeys(filter(state.is_news, found)))
                for step in self._unrecorded:
                    self._store.step_brake(step)
                self._unrecorded, self.unrecorded_stress = [], 0.0
        except StoreError as error:  # while the state cannot even be read, every case is referred
            stress = max((step.stress for step in self._unrecorded), default=0)
            if stress > self.unrecorded_stress:
                logging.getLogger("scarf").error("The brake holds, but has no record. %s", error)
                self.unrecorded_stress = stress
        with suppress(LedgerUnavailableError):
            log_next(self._database, _KINDS, partial(_news, champion.name, warning))

    def in_force(self, state: State) -> State:
        """With any step that the store has yet to take."""
        if self.unrecorded_stress <= (state.stress or 0):
            return state
        why = "The store cannot be written, so this holds only while the service runs."
        return state.braked(self.unrecorded_stress, Signature(MONITOR, (), why))


def _news(version: str, warning: EarlyWarning, last: dict[str, Any]) -> list[NewEvent]:
    is_on = warning.state == "warning"
    if warning.state == "too_little" or is_on == (last.get("state") == "warning"):
        return []
    figures = ("state", "month", "odds_ratio", "projected_bad_rate")
    details = {"version": version} | {name: getattr(warning, name) for name in figures}
    return [NewEvent("warning" if is_on else "warning_cleared", MONITOR, warning.text, details)]


def _steps(champion: Version, warning: EarlyWarning, count: OutcomeCount) -> Iterator[Step]:
    """None for a version with no ladder, under which a brake would approve nobody."""
    if not (ladder := champion.model.layer.ladder):
        return
    if stress := warning.stress:
        yield Step(
            stress, f"arrears to {warning.month}", warning.text, warning.lowest_odds_ratio or 0
        )
    if (breach := count.finding) and breach.state == "breached":
        # The policy is known to break its limit, so a rung that changes nothing will not do.
        least = next((rung.stress for rung in ladder if rung.kept < 1), BEYOND_THE_LADDER)
        stress = stress_for(max(count.odds_ratio, least))
        yield Step(stress, f"breach of {champion.name} in {stamp()[:7]}", breach.text)


def brake_view(
    version: Version, state: State, calm_in: str | None, held: Callable[[float], float | None]
) -> BrakeView:
    """`calm_in` is the latest month of arrears, if that is quiet and there is no breach."""
    ladder = version.model.layer.ladder
    rungs = [RungView(rung.stress, rung.kept, held(rung.stress)) for rung in ladder]
    if not (change := state.brake) or not change.stress:
        text = "A warning or a breach sets it, and again each month while that lasts."
        if not ladder:
            text = f"{version.name} has no ladder, so a warning or a breach only raises an alarm."
        return BrakeView(None, f"The brake is off. {text}", rungs, held(BEYOND_THE_LADDER))
    kept, referred = rung_at(ladder, change.stress).kept, held(change.stress)
    text = (
        f"The brake is set for {change.stress:g} times the usual default odds, so {version.name} "
    )
    text += f"keeps about {share(kept, 0)} of its approvals." if kept else "approves nobody."
    if referred is not None:
        text += f" That sends a further {share(referred, 0)} of applications to the queue."
    # A person may know of trouble that no file shows yet.
    is_calm = calm_in is not None and (change.by == MONITOR or calm_in > change.at[:7])
    if is_calm:
        text += " The evidence has cleared, and a person may release it."
    said = change.by, change.at, change.reason
    return BrakeView(change.stress, text, rungs, held(BEYOND_THE_LADDER), referred, is_calm, *said)
