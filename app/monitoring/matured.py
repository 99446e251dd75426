"""Follows one version's approvals past the outcome horizon, and tests their bad rate."""

import threading
from collections import Counter, deque
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from app.ledger import monitor_queries, timestamps
from app.ledger.database import PAGE_ROWS, Database
from app.ledger.outcomes import NOT_BOOKED
from model_store import Version
from scarf_core.certification.limits.rates import BadRate
from scarf_core.drift.breach import BreachTest
from scarf_core.schema import BAD

CHECKPOINTS = 256
_DAY = 86_400_000_000  # in the ledger's microseconds


@dataclass(frozen=True)
class Matured:
    """What became of the approvals. `breached_at` is the place of the one that settled it."""

    repaid: int = 0
    defaulted: int = 0
    not_booked: int = 0
    unknown: int = 0
    breached_at: int | None = None


@dataclass
class _Progress:
    test: BreachTest | None
    sequence: int = 0
    outcomes: Counter[str | None] = field(default_factory=Counter)


class MaturedApprovals:
    """Each approval is read once, unless a report about it or an earlier one comes later."""

    def __init__(self, database: Database, version: Version, horizon_days: float) -> None:
        self.version = version.name
        self.latest: Matured | None = None
        self._database, self._horizon = database, round(horizon_days * _DAY)
        self._bad = version.model.schema.classes[BAD]
        asked = version.summary.certificate.limits.get(BadRate.name)
        self._start = _Progress(BreachTest(asked.limit) if asked else None)
        self._progress = deepcopy(self._start)
        self._checkpoints: deque[_Progress] = deque(maxlen=CHECKPOINTS)
        self._bookmark: monitor_queries.Bookmark | None = None

    def catch_up(self, stopping: threading.Event) -> None:
        """`latest` changes only once the count is whole."""
        self._forget_what_changed()
        cutoff = timestamps.now() - self._horizon
        while not stopping.is_set():
            page = monitor_queries.next_approvals(
                self._database, self.version, self._progress.sequence
            )
            due = list(takewhile(lambda approval: approval.decided_at < cutoff, page))
            if due:
                self._observe(due)
            if len(due) < PAGE_ROWS:
                self.latest = self._tally()
                return

    def _forget_what_changed(self) -> None:
        before, now = self._bookmark, monitor_queries.bookmark(self._database)
        if before is not None and before != now:
            changed: int | None = 0
            if before.oldest_decision == now.oldest_decision:
                changed = monitor_queries.earliest_reported(
                    self._database, self.version, before.newest_outcome, now.newest_outcome
                )
            if changed is not None and changed <= self._progress.sequence:
                while self._checkpoints and self._checkpoints[-1].sequence >= changed:
                    self._checkpoints.pop()
                self._progress = deepcopy(self._last_checkpoint())
        self._bookmark = now

    def _observe(self, approvals: list[monitor_queries.Booking]) -> None:
        progress, outcomes = self._progress, [approval.outcome for approval in approvals]
        if progress.test is not None:
            # An unknown outcome enters as repaid, so early defaults cannot cause a false breach.
            progress.test.observe(
                np.array([outcome == self._bad for outcome in outcomes]),
                booked=np.array([outcome != NOT_BOOKED for outcome in outcomes]),
            )
        progress.outcomes.update(outcomes)
        progress.sequence = approvals[-1].sequence
        if progress.outcomes.total() - self._last_checkpoint().outcomes.total() >= PAGE_ROWS:
            self._checkpoints.append(deepcopy(progress))

    def _last_checkpoint(self) -> _Progress:
        return self._checkpoints[-1] if self._checkpoints else self._start

    def _tally(self) -> Matured:
        counts, test = self._progress.outcomes, self._progress.test
        others = counts[self._bad], counts[NOT_BOOKED], counts[None]
        return Matured(counts.total() - sum(others), *others, test.breached_at if test else None)
