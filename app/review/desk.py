"""The one way to the queue and its cases, for the API and the console alike."""

from functools import lru_cache
from typing import Any

from app.errors import NotFoundError
from app.ledger import referrals, timestamps
from app.ledger.decisions import Ledger
from app.ledger.outcomes import OutcomeRepository
from app.ledger.records import Record
from app.ledger.referrals import Page, Selection
from app.ledger.verdicts import NO_DECISION, Ruling, record_verdict, verdicts_on
from app.review.schemas import ApplicationQuery, GivenVerdict, QueueQuery
from app.settings import Settings
from model_store import ModelStore
from model_store.errors import StoreError
from scarf_client import Verdict
from scarf_core.schema import Schema

Case = dict[str, Any]


class Desk:
    """Every method blocks. Without `sees_protected`, a case lacks its protected columns."""

    def __init__(
        self, ledger: Ledger, outcomes: OutcomeRepository, store: ModelStore, settings: Settings
    ) -> None:
        self._ledger, self._outcomes, self._store = ledger, outcomes, store
        self._lapse_days = settings.referral_lapse_days
        self._schema = lru_cache(maxsize=64)(self._load_schema)

    def queue(self, asked: QueueQuery) -> Page:
        database, chosen = self._ledger.database, self._selection(asked)
        return referrals.open_page(database, chosen, asked.limit, asked.start)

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

    def rule(self, decision_id: str, given: GivenVerdict, reviewer: str) -> tuple[Verdict, bool]:
        """The verdict that then stands, and whether this call added it."""
        ruling = Ruling(**given.model_dump(exclude_none=True))
        return record_verdict(self._ledger.database, decision_id.lower(), ruling, reviewer)

    def _selection(self, asked: QueueQuery) -> Selection:
        now = timestamps.now()

        def ago(hours: float | None) -> int | None:
            return None if hours is None else now - round(hours * timestamps.HOUR)

        ages = [asked.max_age_hours, self._lapse_days and self._lapse_days * 24]
        oldest = min((age for age in ages if age is not None), default=None)
        return Selection(asked.cause, ago(oldest), ago(asked.min_age_hours or None))

    def _describe(self, records: list[Record], sees_protected: bool) -> list[Case]:
        verdicts = verdicts_on(self._ledger.database, [r.sequence for r in records if r.verdict])
        cases = []
        for record in records:
            case = record.describe(verdicts[record.sequence])
            case["outcomes"] = self._outcomes.history(record.sequence) if record.outcome else []
            if case["request"] and not sees_protected:
                shown, given = self._unprotected(record), case["request"]["features"]
                case["request"]["features"] = {n: own for n, own in given.items() if n in shown}
            cases.append(case)
        return cases

    def _unprotected(self, record: Record) -> set[str]:
        """What neither its version nor the champion protects. In doubt, nothing."""
        try:
            schemas = [self._schema(record.model_version, record.model_checksum)]
            if champion := self._store.state().champion:
                schemas.append(self._schema(champion, self._store.checksum(champion)))
        except StoreError:
            return set()
        return set(schemas[0].columns).difference(*(own.protected for own in schemas))

    def _load_schema(self, name: str, checksum: str | None) -> Schema:
        version = self._store.find(name, checksum)
        if version is None:  # raised, so that it is not cached
            raise StoreError(f"The store does not hold {name}.")
        return version.model.schema
