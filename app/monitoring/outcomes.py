"""Follows the outcomes of every version's approvals, and keeps what they show in the store."""

import logging
import operator
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from app.ledger import monitor_queries, timestamps
from app.ledger.database import PAGE_ROWS, Database
from app.loans.maturity import horizon_of
from app.monitoring.approvals import Approvals, Matured
from app.settings import Settings
from model_store import ModelStore, Version
from model_store.errors import StoreError
from model_store.findings import Finding
from scarf_core.certification.limits import LIMITS
from scarf_core.certification.limits.loss import LossRate
from scarf_core.formats import percent


class OutcomeCount(NamedTuple):
    matured: Matured | None = None
    finding: Finding | None = None


class OutcomeFollower:
    """For one thread at a time. Outcomes come late, so they are often about a retired version.

    `counts` are by checksum, and each is replaced only once it is whole.
    """

    def __init__(self, database: Database, store: ModelStore, settings: Settings) -> None:
        self.counts: dict[str, OutcomeCount] = {}
        self.stopping = threading.Event()
        self._database, self._store, self._settings = database, store, settings
        self._approvals: dict[str, Approvals] = {}
        self._bookmark: monitor_queries.Bookmark | None = None
        self._uncounted: set[str] = set()  # kept, so that a count that fails is made again
        self._problem = ""

    def catch_up(self, versions: Iterable[Version] = ()) -> None:
        """Counts these versions, and any other that was reported on since the last call."""
        self._read_reports()
        names = self._uncounted
        for version in versions:
            self._follow(version)
            names.add(version.name)
        for name in names - self._approvals.keys():
            with suppress(StoreError):  # a retired version's folder may be gone
                self._follow(self._store.load(name))
        for name in names & self._approvals.keys():
            approvals = self._approvals[name]
            approvals.count(self.stopping)
            if self.stopping.is_set():
                return
            finding = self._settle(approvals)
            self.counts[approvals.summary.checksum] = OutcomeCount(approvals.matured, finding)
        names.clear()

    def breaches(self) -> Iterator[tuple[str, Finding]]:
        for name, approvals in self._approvals.items():
            finding = self.counts.get(approvals.summary.checksum, OutcomeCount()).finding
            if finding and finding.state == "breached":
                yield name, finding

    def _follow(self, version: Version) -> None:
        known = self._approvals.get(version.name)
        is_new = known is None or known.summary.checksum != version.summary.checksum
        if is_new and version.model.schema.is_binary:
            horizon = horizon_of(version.summary, self._settings.outcome_horizon_days)
            self._approvals[version.name] = Approvals(self._database, version, horizon)

    def _read_reports(self) -> None:
        now = monitor_queries.bookmark(self._database)
        before = self._bookmark or now
        if before.oldest_decision != now.oldest_decision or any(map(operator.gt, before, now)):
            self._approvals.clear()
        for read, after, newest in (
            (monitor_queries.next_reports, before.newest_outcome, now.newest_outcome),
            (monitor_queries.next_overrides, before.newest_verdict, now.newest_verdict),
        ):
            while after < newest and not self.stopping.is_set():
                page = read(self._database, after, newest)
                self._note(page)
                after = page[-1].sequence if len(page) == PAGE_ROWS else newest
        self._bookmark = now

    def _note(self, reports: list[monitor_queries.Reported]) -> None:
        by_version = defaultdict(list)
        for report in reports:
            by_version[report.version].append(report)
        for name in by_version.keys() & self._approvals.keys():
            self._approvals[name].note(by_version[name])
        self._uncounted.update(by_version)

    def _settle(self, approvals: Approvals) -> Finding | None:
        """Stores the finding. If the store cannot be used, only this process knows of it."""
        standing = _finding_of(approvals)
        try:
            stored = self._store.finding(approvals.summary)
            if stored and (_stays(stored, standing, approvals) or self._is_behind(stored)):
                standing = stored
            if standing != stored:
                self._store.record_finding(approvals.summary, standing)
            if standing and standing.state == "breached":
                self._store.end_breached_share(approvals.summary.name, standing)
        except StoreError as error:
            if str(error) != self._problem:
                logging.getLogger("scarf").error("What outcomes show is not kept. %s", error)
            self._problem = str(error)
        return standing

    def _is_behind(self, stored: Finding) -> bool:
        """Whether another process may have found this breach in reports that came since."""
        is_breach = stored.state == "breached"
        return is_breach and monitor_queries.bookmark(self._database) != self._bookmark


def _finding_of(approvals: Approvals) -> Finding | None:
    limits, matured = approvals.limits, approvals.matured
    found = str(timestamps.to_text(timestamps.now())), approvals.first_decided_at
    if approvals.breaches:
        text = " ".join(
            f"The first {place:,} approvals "
            f"{'lost more money' if name == LossRate.name else 'hold more defaults'} than chance "
            f"explains under the limit of {percent(limits[name])}."
            for name, place in approvals.breaches.items()
        )
        return Finding("breached", text, *found, tuple(approvals.breaches))
    if limits and matured and all(matured.bound_on(name) <= limits[name] for name in limits):
        proved = " and ".join(
            f"a {LIMITS[name].title.lower()} under the limit of {percent(limit)}"
            for name, limit in limits.items()
        )
        return Finding("confirmed", f"Its matured approvals prove {proved}.", *found, tuple(limits))
    return None


def _stays(stored: Finding, counted: Finding | None, approvals: Approvals) -> bool:
    """Whether the stored finding stays. Corrected outcomes can undo it, but lost evidence cannot.

    Evidence is lost by a purge, an erasure, a change of ledger or the lack of a horizon.
    """
    if counted and counted.state == "breached" and stored.state != "breached":
        return False
    if counted and counted.state == stored.state and set(counted.limits) >= set(stored.limits):
        return counted.limits == stored.limits
    is_blind = approvals.matured is None
    if stored.state == "breached":
        is_blind = LossRate.name in stored.limits and approvals.erasure_may_hide_breach
    return is_blind or stored.first_approval != approvals.first_decided_at
