"""Records in the audit log when the champion's alarms begin and end.

Each such event lists the alarms that fire after it, so the last one is all that workers share.
"""

import time

from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.events import Kind, NewEvent, log_next
from model_store.state import MONITOR
from scarf_core.drift.detection import Drift

QUIET_SECONDS = 300.0  # before an alarm ends, so that one at its threshold cannot flood the log
MOST_FEATURES = 10
_KINDS: tuple[Kind, ...] = "alarm", "alarm_cleared"
Firing = dict[str, str | None]  # when each alarm began


class AlarmLog:
    """For one thread at a time. Any number of processes may keep one ledger's."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._quiet_since: dict[tuple[str, str | None], float] = {}

    def note(self, version: str, drift: Drift) -> None:
        log_next(
            self._database,
            _KINDS,
            lambda last: self._changes(last.get("firing", {}), version, drift),
        )

    def _changes(self, firing: Firing, version: str, drift: Drift) -> list[NewEvent]:
        now, changes = time.monotonic(), []
        quiet = [(alarm, began) for alarm, began in firing.items() if alarm not in drift.firing]
        self._quiet_since = {key: self._quiet_since.get(key, now) for key in quiet}
        for (alarm, _), since in self._quiet_since.items():
            if now - since >= QUIET_SECONDS:
                firing = {name: began for name, began in firing.items() if name != alarm}
                details = {"alarm": alarm, "version": version, "firing": firing}
                why = f"The {alarm} alarm has stopped."
                changes.append(NewEvent("alarm_cleared", MONITOR, why, details))
        for alarm in drift.firing:
            if alarm not in firing:
                firing = firing | {alarm: timestamps.to_text(timestamps.now())}
                details = {"alarm": alarm, "version": version, "firing": firing}
                named = {"features": drift.alarms[alarm].features[:MOST_FEATURES]}
                why = f"The {alarm} alarm is firing."
                changes.append(NewEvent("alarm", MONITOR, why, details | named))
        return changes
