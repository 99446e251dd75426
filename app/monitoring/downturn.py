"""Watches first arrears, steps the brake on a warning or a breach, and says what it does."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from app.errors import LedgerUnavailableError
from app.ledger.arrears import read_counts
from app.ledger.database import Database
from app.ledger.events import Kind, NewEvent, add_event, last_details
from app.monitoring.outcomes import OutcomeCount
from model_store import ModelStore, Version
from model_store.errors import StoreError
from model_store.state import MONITOR, State, Step
from scarf_core.drift.early_warning import MONTHS, EarlyWarning, judge_arrears
from scarf_core.formats import share
from scarf_core.policy.ladder import STRESSES, rung_at, stress_for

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

    `cleared` says that it is on although arrears are quiet and the champion is not breached.
    """

    stress: float | None
    text: str
    ladder: list[RungView]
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
        self._judged: tuple[tuple[str, bytes], EarlyWarning] | None = None

    def early_warning(self, version: Version) -> EarlyWarning:
        with self._judging:
            counts = read_counts(self._database, MONTHS)
            key = version.summary.checksum, counts.table.tobytes()
            if self._judged is None or self._judged[0] != key:
                self._judged = key, judge_arrears(counts, version.arrears)
            return self._judged[1]

    def act(self, champion: Version, warning: EarlyWarning, count: OutcomeCount) -> None:
        """The brake comes before the log, since it must not wait for the ledger to take a write."""
        due: list[Step] = []
        try:
            if (state := self._store.state()).champion != champion.name:
                return
            due = list(filter(state.takes, _steps(champion, state.stress, warning, count)))
            for step in due:
                self._store.step_brake(step)
            self.unrecorded_stress = 0.0
        except StoreError as error:  # while the state cannot even be read, every case is referred
            if (stress := max((step.stress for step in due), default=0)) > self.unrecorded_stress:
                logging.getLogger("scarf").error("The brake holds, but has no record. %s", error)
                self.unrecorded_stress = stress
        with suppress(LedgerUnavailableError):
            self._log(champion.name, warning)

    def _log(self, version: str, warning: EarlyWarning) -> None:
        is_on = warning.state == "warning"
        with self._database.connection() as connection:
            last = last_details(connection, _KINDS)
        if warning.state != "too_little" and is_on != (last.get("state") == "warning"):
            figures = ("state", "month", "odds_ratio", "projected_bad_rate")
            details = {"version": version} | {name: getattr(warning, name) for name in figures}
            kind: Kind = "warning" if is_on else "warning_cleared"
            with self._database.bulk_step() as connection:
                if last_details(connection, _KINDS) == last:  # or another worker was first
                    add_event(connection, NewEvent(kind, MONITOR, warning.text, details))


def _steps(
    champion: Version, now: float | None, warning: EarlyWarning, count: OutcomeCount
) -> Iterator[Step]:
    """None for a version with no ladder, under which a brake would approve nobody."""
    if not (ladder := champion.model.layer.ladder):
        return
    if stress := warning.calls_for(now):
        yield Step(stress, f"arrears to {warning.month}", warning.text)
    if (breach := count.finding) and breach.state == "breached":
        # The policy is known to break its limit, so a rung that changes nothing will not do.
        least = next((rung.stress for rung in ladder if rung.kept < 1), STRESSES[-1] + 1)
        stress = stress_for(max(count.odds_ratio, least))
        yield Step(stress, f"breach of {champion.name} at {breach.at}", breach.text)


def brake_view(
    version: Version, state: State, is_calm: bool, held: Callable[[float], float | None]
) -> BrakeView:
    ladder = version.model.layer.ladder
    rungs = [RungView(rung.stress, rung.kept, held(rung.stress)) for rung in ladder]
    if not (change := state.brake) or not change.stress:
        text = "A warning or a breach would set it."
        if not ladder:
            text = f"{version.name} has no ladder, so a warning or a breach only raises an alarm."
        return BrakeView(None, f"The brake is off. {text}", rungs)
    kept, referred = rung_at(ladder, change.stress).kept, held(change.stress)
    text = (
        f"The brake is set for {change.stress:g} times the usual default odds, so {version.name} "
    )
    text += f"keeps about {share(kept, 0)} of its approvals." if kept else "approves nobody."
    if referred is not None:
        text += f" That sends a further {share(referred, 0)} of applications to the queue."
    if is_calm:
        text += " The evidence has cleared, and a person may release it."
    said = change.by, change.at, change.reason
    return BrakeView(change.stress, text, rungs, referred, is_calm, *said)
