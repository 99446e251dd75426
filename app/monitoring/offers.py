"""Loans at an offered amount. No certificate covers them, so they have a live test of their own."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import orjson

from app.ledger import monitor_queries, timestamps
from app.ledger.database import Database
from app.loans.status import BOOKED, loan_status
from app.loans.versions import version_or_champion
from model_store import ModelStore
from model_store.state import MONITOR, State
from scarf_core.drift.breach import PredictionTest

_LOAN = np.dtype(
    [("sequence", int), ("decided_at", int), ("risk", float), ("booked", bool), ("defaulted", bool)]
)


@dataclass(frozen=True)
class OfferCount:
    """Of the booked loans since offers were last resumed. An erased one has lost its risk."""

    loans: int = 0
    defaulted: int = 0
    predicted_defaults: float = 0.0
    erased: int = 0
    failed: bool = False

    @property
    def text(self) -> str:
        if not self.loans:
            return "No loan at an offered amount has been counted yet."
        return (
            f"Of {self.loans:,} loan(s) at an offered amount, {self.defaulted:,} have defaulted so "
            f"far, and {self.predicted_defaults:,.1f} are predicted to in all."
        ) + " Among the earlier ones, that is more than chance explains." * self.failed


@dataclass(frozen=True)
class OffersView:
    """`by` and `at` are those of the last stop or resumption."""

    stopped: bool
    text: str
    count: OfferCount
    by: str | None = None
    at: str | None = None
    reason: str | None = None


class TakenOffers:
    """For one thread at a time. It pools all versions, since outcomes come after a promotion."""

    def __init__(self, database: Database, store: ModelStore) -> None:
        self._database, self._store = database, store
        self.count = OfferCount()
        self.forget()

    def forget(self) -> None:
        self._loans, self._read_to = np.empty(0, _LOAN), 0
        self._tested_from: int | None = None

    def note(self, reports: Sequence[monitor_queries.Reported]) -> None:
        sequences = self._loans["sequence"].copy()
        for report in reports if len(sequences) else ():
            at = min(int(sequences.searchsorted(report.decision)), len(sequences) - 1)
            if sequences[at] == report.decision:
                found = self._became(
                    report.version, report.checksum, report.outcome, report.verdict
                )
                self._loans["booked"][at], self._loans["defaulted"][at] = found
                self._tested_from = None

    def catch_up(self, settled: int, stopping: threading.Event) -> None:
        """Stops the offers if the test fails. It reads no further than `settled`."""
        pages = []
        for page in monitor_queries.taken_offer_pages(self._database, self._read_to, settled):
            if stopping.is_set():
                return
            coded = [
                (sequence, at, _risk_in(reply), *self._became(name, checksum, *standing))
                for sequence, at, name, checksum, reply, *standing in page
            ]
            pages.append(np.array(coded, _LOAN))
        self._loans, self._read_to = np.concatenate([self._loans, *pages]), settled
        state = self._store.state()
        resumes = [change.at for change in state.history if change.action == "resume_offers"]
        # A change is dated in whole seconds, and a loan from before it must not count.
        since = timestamps.from_text(resumes[-1]) + timestamps.HOUR // 3600 if resumes else 0
        if pages or since != self._tested_from:
            self.count, self._tested_from = self._test(since), since
        if self.count.failed and not state.offers_are_stopped:
            self._store.stop_offers(MONITOR, self.count.text, state)

    def _became(
        self, name: str, checksum: str | None, outcome: str | None, verdict: str | None
    ) -> tuple[bool, bool]:
        schema = version_or_champion(self._store, name, checksum).schema
        status = loan_status(schema, "approve", outcome, verdict)
        return status in BOOKED, status == "defaulted"

    def _test(self, since: int) -> OfferCount:
        loans = self._loans[self._loans["decided_at"] >= since]
        counted, test = loans["booked"] & ~np.isnan(loans["risk"]), PredictionTest()
        defaulted, risks = loans["defaulted"] & counted, np.where(counted, loans["risk"], 0.0)
        test.observe(defaulted, risks)
        erased, failed = int(np.sum(loans["booked"] & ~counted)), test.breached_at is not None
        return OfferCount(
            int(counted.sum()), int(defaulted.sum()), float(risks.sum()), erased, failed
        )


def _risk_in(reply: str) -> float:
    return float(orjson.loads(reply).get("probability_of_default", math.nan))


def offers_view(count: OfferCount, state: State) -> OffersView:
    change, is_stopped = state.offers, state.offers_are_stopped
    said = (change.by, change.at, change.reason) if change else ()
    text = f"Counter-offers are {'stopped' if is_stopped else 'on'}. {count.text}"
    return OffersView(is_stopped, text, count, *said)
