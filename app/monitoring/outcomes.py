"""Follows the outcomes of every version's approvals, and keeps what they show in the store."""

import logging
import operator
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import NamedTuple

from app.errors import LedgerUnavailableError
from app.ledger import monitor_queries, tables, timestamps
from app.ledger.database import Database
from app.ledger.events import NewEvent, log_once
from app.ledger.following import Frontier
from app.loans.maturity import horizon_of
from app.loans.versions import readable_versions
from app.monitoring.approvals import Approvals, Matured
from app.monitoring.offers import TakenOffers
from app.settings import Settings
from model_store import ModelStore, Version
from model_store.errors import StoreError
from model_store.findings import Finding
from model_store.state import MONITOR
from model_store.version import Summary
from scarf_core.certification.limits import LIMITS
from scarf_core.certification.limits.loss import LossRate
from scarf_core.formats import percent


class OutcomeCount(NamedTuple):
    """`odds_ratio` is worked out only under a breach."""

    matured: Matured | None = None
    finding: Finding | None = None
    odds_ratio: float = 1.0


class OutcomeFollower:
    """For one thread at a time. Outcomes come late, so they are often about a retired version.

    `counts` are by checksum, and each is replaced only once it is whole.
    """

    def __init__(self, database: Database, store: ModelStore, settings: Settings) -> None:
        self.counts: dict[str, OutcomeCount] = {}
        self.stopping = threading.Event()
        self._database, self._store, self._settings = database, store, settings
        self._approvals: dict[str, Approvals] = {}
        self.offers = TakenOffers(database, store)
        self._bookmark: monitor_queries.Bookmark | None = None
        self._uncounted: set[str] = set()  # kept, so that a count that fails is made again
        self._problem, self._logged = "", set[str]()
        self._decisions, self._outcomes, self._verdicts = (
            Frontier(database, table)
            for table in (tables.decisions, tables.outcomes, tables.verdicts)
        )

    def catch_up(self, versions: Iterable[Version] = ()) -> None:
        """Counts these versions, and any other that was reported on since the last call."""
        self._read_reports()
        names, settled = self._uncounted, self._decisions.advance()
        for version in versions:
            self._follow(version)
            names.add(version.name)
        tried: set[str] = set()
        while name := next(iter(names - self._approvals.keys() - tried), None):
            with suppress(StoreError):  # a retired version's folder may be gone
                self._follow(self._store.load(name))
            if name not in self._approvals:
                tried.add(name)
        for name in names & self._approvals.keys():
            approvals = self._approvals[name]
            approvals.count(settled, self.stopping)
            if self.stopping.is_set():
                return
            finding = self._settle(approvals)
            ratio = approvals.odds_ratio() if approvals.breaches else 1.0
            self.counts[approvals.summary.checksum] = OutcomeCount(
                approvals.matured, finding, ratio
            )
        self._uncounted = {name for name, known in self._approvals.items() if known.lags}
        with self._keeping():
            if any(version.offers for version in readable_versions(self._store)):
                self.offers.catch_up(settled, self.stopping)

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
            relatives = self._store.relatives(summary := version.summary)
            for name, other in list(self._approvals.items()):
                # It was counted before this revision of its texts was made, and must start again.
                is_alike = other.summary.policy_id == summary.policy_id
                if is_alike and (summary.name, summary.checksum) not in other.marks:
                    del self._approvals[name]
            self._approvals[version.name] = Approvals(self._database, version, horizon, relatives)

    def _read_reports(self) -> None:
        now = monitor_queries.bookmark(self._database)._replace(
            newest_outcome=self._outcomes.advance(), newest_verdict=self._verdicts.advance()
        )
        before = self._bookmark or now
        if before[:2] != now[:2] or any(map(operator.gt, before, now)):
            self._approvals.clear()
            self.offers.forget()
        for page in chain(
            monitor_queries.new_reports(self._database, before.newest_outcome, now.newest_outcome),
            monitor_queries.new_overrides(
                self._database, before.newest_verdict, now.newest_verdict
            ),
        ):
            if self.stopping.is_set():
                return
            self._note(page)
        self._bookmark = now

    def _note(self, reports: list[monitor_queries.Reported]) -> None:
        self.offers.note(reports)
        marks = {(report.version, report.checksum) for report in reports}
        for name, approvals in self._approvals.items():
            if marks & approvals.marks:
                approvals.note(reports)
                self._uncounted.add(name)
        self._uncounted.update(name for name, _ in marks)

    def _settle(self, approvals: Approvals) -> Finding | None:
        """Stores the finding. If the store cannot be used, only this process knows of it."""
        standing, stored = _finding_of(approvals), None
        with self._keeping():
            stored = self._store.finding(approvals.summary)
            if stored and (
                self._is_behind(stored, approvals) or self._stays(stored, standing, approvals)
            ):
                standing = stored
            if standing != stored:
                standing = self._store.record_finding(approvals.summary, standing)
            if standing and standing.state == "breached":
                self._store.end_breached_share(approvals.summary.name, standing)
            self._log_breach(approvals.summary, stored, standing)
        return standing

    @contextmanager
    def _keeping(self) -> Iterator[None]:
        try:
            yield
        except (StoreError, LedgerUnavailableError) as error:
            if str(error) != self._problem:
                logging.getLogger("scarf").error("What outcomes show is not kept. %s", error)
            self._problem = str(error)

    def _log_breach(self, version: Summary, before: Finding | None, now: Finding | None) -> None:
        found, about = {}, {"version": version.name}
        for finding in (before, now):
            if finding and finding.state == "breached":
                origin, at = f"{version.policy_id} {finding.at}", timestamps.from_text(finding.at)
                found[origin] = NewEvent("breach", MONITOR, finding.text, about, at)
        if found and not (now and now.state == "breached"):
            why = "Its outcomes were corrected."
            found[f"{origin} undone"] = NewEvent("breach_undone", MONITOR, why, about)
        if found.keys() - self._logged:
            log_once(self._database, found)
            self._logged.update(found)

    def _is_behind(self, stored: Finding, approvals: Approvals) -> bool:
        """Whether another process may have found this breach in rows that this one lacks."""
        is_breach = stored.state == "breached"
        return is_breach and (
            approvals.lags or monitor_queries.bookmark(self._database) != self._bookmark
        )

    def _stays(self, stored: Finding, counted: Finding | None, approvals: Approvals) -> bool:
        """Corrected outcomes can undo a stored finding, but lost evidence cannot.

        Evidence is lost by a purge, an erasure, a change of ledger or the lack of a horizon.
        """
        if counted and counted.state == "breached" and stored.state != "breached":
            return False
        if counted and counted.state == stored.state and set(counted.limits) >= set(stored.limits):
            return counted.limits == stored.limits
        has_lost_rows = stored.first_approval != approvals.first_decided_at
        if stored.state != "breached":
            return has_lost_rows or approvals.matured is None
        if LossRate.name in stored.limits and approvals.erasure_may_hide_breach:
            return True
        if has_lost_rows or monitor_queries.has_purged(self._database):
            return bool(approvals.breaches) or not approvals.corrections_undid_breach()
        return False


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
