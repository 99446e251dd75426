"""One version's automatic approvals in decision order, and what became of them."""

import threading
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.ledger import monitor_queries, timestamps
from app.ledger.database import PAGE_ROWS, Database
from app.ledger.outcomes import NOT_BOOKED
from model_store import Version
from scarf_core.certification.limits.rates import BadRate
from scarf_core.drift.breach import BreachTest, always_valid_bound
from scarf_core.schema import BAD

_REPAID, _DEFAULTED, _NOT_BOOKED, _UNKNOWN = range(4)
_APPROVAL = np.dtype([("sequence", np.int64), ("decided_at", np.int64), ("outcome", np.int8)])
_TEST_ROWS = 20_000  # at a time, which bounds the test's memory


@dataclass(frozen=True)
class Matured:
    """What became of the approvals that are past the horizon.

    `breached_at` is the place, among all approvals, of the one that settled a breach.
    """

    repaid: int = 0
    defaulted: int = 0
    not_booked: int = 0
    unknown: int = 0
    breached_at: int | None = None

    @property
    def upper_bound(self) -> float:
        """Of the bad rate, if every unknown outcome is a default."""
        worst = self.defaulted + self.unknown
        return always_valid_bound(worst, worst + self.repaid)


class Approvals:
    """Holds 17 bytes for each, as far as the last that has matured or been reported on."""

    def __init__(self, database: Database, version: Version, horizon_days: float | None) -> None:
        self.summary = version.summary
        asked = version.summary.certificate.limits.get(BadRate.name)
        self.limit = asked.limit if asked else None
        self.breached_at: int | None = None
        self.matured: Matured | None = None
        self._database = database
        self._horizon = None if horizon_days is None else round(horizon_days * timestamps.DAY)
        bad = version.model.schema.classes[BAD]
        self._codes = {bad: _DEFAULTED, NOT_BOOKED: _NOT_BOOKED, None: _UNKNOWN}
        self._held = np.empty(0, _APPROVAL)
        self._last_reported = monitor_queries.last_reported(database, version.summary)
        self._is_tested = False

    @property
    def first_decided_at(self) -> int | None:
        """The lowest stamp, which any purge removes, whatever the clocks said."""
        return int(self._held["decided_at"].min()) if len(self._held) else None

    def note(self, reports: Sequence[monitor_queries.Reported]) -> None:
        for report in (own for own in reports if own.checksum in self.summary.ledger_marks):
            # NumPy's own search would copy this unaligned column for every report.
            place = bisect_left(self._held["sequence"], report.decision)
            if place < len(self._held) and self._held["sequence"][place] == report.decision:
                self._held["outcome"][place] = self._codes.get(report.outcome, _REPAID)
            else:  # not read yet, or committed after its successors were
                self._held = self._held[:place]
            self._last_reported = max(self._last_reported, report.decision)
        self._is_tested = False

    def count(self, stopping: threading.Event) -> None:
        now = timestamps.now()
        if self._was_purged():
            self._held, self._is_tested = np.empty(0, _APPROVAL), False
        self._read_on(now, stopping)
        if not self._is_tested:
            self.breached_at, self._is_tested = self._test(), True
        if self._horizon is not None:
            due = self._held["outcome"][self._held["decided_at"] < now - self._horizon]
            repaid, defaulted, not_booked, unknown = np.bincount(due, minlength=4).tolist()
            self.matured = Matured(repaid, defaulted, not_booked, unknown, self.breached_at)

    def _was_purged(self) -> bool:
        """The ledger's first decision may outlive a purge, if it was stamped ahead."""
        if not len(self._held):
            return False
        lowest = int(self._held["sequence"][self._held["decided_at"].argmin()])
        return not monitor_queries.stamps_at(self._database, [lowest])

    def _read_on(self, now: int, stopping: threading.Event) -> None:
        pages = [self._held]
        while not stopping.is_set():
            last, decided_at, _ = pages[-1][-1].item() if len(pages[-1]) else (0, 0, None)
            # A stamp from the future says nothing of the approvals after it.
            is_young = self._horizon is None or now - self._horizon <= decided_at <= now
            if last >= self._last_reported and is_young:
                break
            page = monitor_queries.next_approvals(self._database, self.summary, last)
            coded = [(*own[:2], self._codes.get(own.outcome, _REPAID)) for own in page]
            pages.append(np.array(coded, _APPROVAL))
            if len(page) < PAGE_ROWS:
                break
        if any(map(len, pages[1:])):
            self._held = np.concatenate(pages)

    def _test(self) -> int | None:
        """Unknown outcomes enter as repaid, so early defaults count, yet cause no false breach."""
        if self.limit is None:
            return None
        test = BreachTest(self.limit)
        for start in range(0, len(self._held), _TEST_ROWS):
            outcomes = self._held["outcome"][start : start + _TEST_ROWS]
            test.observe(outcomes == _DEFAULTED, booked=outcomes != _NOT_BOOKED)
        return test.breached_at
