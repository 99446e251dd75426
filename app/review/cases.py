"""The one way to the queue and its cases, for the API and the console alike."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from app.errors import NotFoundError
from app.ledger import referrals, timestamps
from app.ledger.decisions import Ledger
from app.ledger.events import log_store
from app.ledger.outcomes import reports_on
from app.ledger.records import Record
from app.ledger.referrals import QueuePage, Selection
from app.ledger.verdicts import NO_DECISION, NewVerdict, record_verdict, verdicts_on
from app.loans.standing import standing_on
from app.loans.versions import find_version
from app.review.schemas import ApplicationQuery, GivenVerdict, QueueQuery
from app.review.version_details import VersionDetails
from app.settings import Settings
from model_store import ModelStore
from model_store.errors import StoreError
from model_store.version import Outline
from scarf_client import Standing, Verdict

Case = dict[str, Any]


class ReviewCases:
    """Every method blocks. Without `sees_protected`, a case lacks its protected columns."""

    def __init__(self, ledger: Ledger, store: ModelStore, settings: Settings) -> None:
        self._ledger, self._store = ledger, store
        self._lapse_days = settings.referral_lapse_days

    def queue(self, asked: QueueQuery, sees_protected: bool) -> QueuePage:
        database, chosen = self._ledger.database, self._selection(asked)
        found, last = referrals.open_page(database, chosen, asked.limit, asked.start)
        if not sees_protected and (withheld := self._protected_now()):
            found = [
                replace(case, reasons=[r for r in case.reasons if r.feature not in withheld])
                for case in found
            ]
        return QueuePage(found, last)

    def count(self, asked: QueueQuery, most: int) -> int:
        return referrals.count_open(self._ledger.database, self._selection(asked), most)

    def case(self, decision_id: str, sees_protected: bool) -> Case:
        record = self._ledger.find(decision_id.lower())
        if record is None:
            raise NotFoundError(NO_DECISION, "decision_id")
        return self._describe([record], sees_protected)[0]

    def cases_of(self, asked: ApplicationQuery, sees_protected: bool) -> tuple[list[Case], bool]:
        """One page of an application's decisions, and whether more follow."""
        found = self._ledger.of_application(asked.application_id, asked.after, asked.limit + 1)
        return self._describe(found[: asked.limit], sees_protected), len(found) > asked.limit

    def standing(self, application_id: str, sees_protected: bool) -> Standing:
        if (found := standing_on(self._ledger, application_id)) is None:
            raise NotFoundError("The ledger has no decision on this application.", "application_id")
        withheld = () if sees_protected else self._protected_now() or ()
        return replace(found, reasons=[r for r in found.reasons if r.feature not in withheld])

    def record_verdict(
        self, decision_id: str, given: GivenVerdict, reviewer: str
    ) -> tuple[Verdict, bool]:
        """The verdict that then stands, and whether this call added it."""
        new = NewVerdict(**given.model_dump(exclude_none=True))
        log_store(self._ledger.database, self._store)
        return record_verdict(self._ledger.database, decision_id.lower(), new, reviewer)

    def version_details(self, case: Case, sees_protected: bool) -> VersionDetails | None:
        """None if the store cannot give the version that decided it."""
        if (version := self._version_of(case)) is None:
            return None
        return VersionDetails.of(version, None if sees_protected else self._unprotected(case))

    def _selection(self, asked: QueueQuery) -> Selection:
        now = timestamps.now()

        def ago(hours: float | None) -> int | None:
            return None if hours is None else now - round(hours * timestamps.HOUR)

        ages = [asked.max_age_hours, self._lapse_days and self._lapse_days * 24]
        oldest = min((age for age in ages if age is not None), default=None)
        return Selection(asked.cause, ago(oldest), ago(asked.min_age_hours or None))

    def _describe(self, records: list[Record], sees_protected: bool) -> list[Case]:
        database = self._ledger.database
        verdicts = verdicts_on(database, [r.sequence for r in records if r.verdict])
        cases, withheld = [], () if sees_protected else self._protected_now() or ()
        for record in records:
            case = record.describe(verdicts[record.sequence])
            case["outcomes"] = reports_on(database, record.sequence) if record.outcome else []
            if case["request"] and not sees_protected:
                shown, given = self._unprotected(case), case["request"]["features"]
                case["request"]["features"] = {n: value for n, value in given.items() if n in shown}
            if reasons := case["reply"].get("reasons"):
                reasons[:] = [reason for reason in reasons if reason.get("feature") not in withheld]
            cases.append(case)
        return cases

    def _unprotected(self, case: Case) -> set[str]:
        """The columns that neither its version nor the champion protects, if both can be read."""
        version, protected = self._version_of(case), self._protected_now()
        if version is None or protected is None:
            return set()
        return set(version.schema.columns).difference(version.schema.protected, protected)

    def _protected_now(self) -> tuple[str, ...] | None:
        """None if the champion cannot be read. An older reason may quote one of these columns."""
        with suppress(StoreError):
            if not (name := self._store.state().champion):
                return ()
            if champion := find_version(self._store, name, self._store.checksum(name)):
                return champion.schema.protected
        return None

    def _version_of(self, case: Case) -> Outline | None:
        return find_version(self._store, case["model_version"], case["model_checksum"])
