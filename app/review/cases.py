"""The one way to the queue and its cases, for the API and the console alike."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import orjson

from app import limits
from app.access.callers import Caller
from app.errors import NotFoundError
from app.ledger import referrals, timestamps
from app.ledger.decisions import Ledger
from app.ledger.events import log_store
from app.ledger.outcomes import reports_on
from app.ledger.records import Record
from app.ledger.referrals import QueuePage, Selection
from app.ledger.verdicts import (
    NO_DECISION,
    Bar,
    NewVerdict,
    Reviewer,
    bars_after_verdict,
    record_verdict,
    verdicts_on,
)
from app.loans.features import asked_amount
from app.loans.letter_reasons import VerdictWording, offered_reasons
from app.loans.standing import standing_on
from app.loans.versions import find_version
from app.review.authority import bars_of_earlier_rules, bars_to_approval
from app.review.capitals import capitalisations
from app.review.checks import lower_amount, reason_texts
from app.review.schemas import ApplicationQuery, GivenVerdict, QueueQuery
from app.review.version_details import VersionDetails
from app.review.withheld import NOTHING, Withheld
from app.settings import Settings
from model_store import ModelStore
from model_store.errors import StoreError
from model_store.version import Outline
from scarf_client import Reason, Standing, Verdict

Case = dict[str, Any]


class ReviewCases:
    """Every method blocks. Without `sees_protected`, a case lacks its protected columns."""

    def __init__(self, ledger: Ledger, store: ModelStore, settings: Settings) -> None:
        self._ledger, self._store = ledger, store
        self._lapse_days = settings.referral_lapse_days
        self._amount_limit = settings.review_amount_limit

    def queue(self, asked: QueueQuery, sees_protected: bool) -> QueuePage:
        database, chosen = self._ledger.database, self._selection(asked)
        found, last = referrals.open_page(database, chosen, asked.limit, asked.start)
        by_champion = self._withheld(sees_protected)
        withheld = defaultdict[str, Withheld](lambda: by_champion)
        for name in () if sees_protected else {case.model_version for case in found}:
            with suppress(StoreError):
                version = find_version(self._store, name, self._store.checksum(name))
                withheld[name] = by_champion.and_by(version)
        shown = [replace(c, reasons=withheld[c.model_version].reasons(c.reasons)) for c in found]
        return QueuePage(shown, last)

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

    def spelt_like(self, application_id: str) -> list[str]:
        """The ids in the ledger that differ from this one only in their capitals."""
        return self._ledger.known_applications(capitalisations(application_id))

    def last_answer(self, application_id: str) -> tuple[Record, Verdict | None]:
        """An application's last decision, and the verdict that stands on it."""
        if (record := self._ledger.standing(application_id)) is None:
            raise NotFoundError("The ledger has no decision on this application.", "application_id")
        reviewed = [record.sequence] if record.verdict else []
        verdicts = verdicts_on(self._ledger.database, reviewed)[record.sequence]
        return record, verdicts[-1] if verdicts else None

    def withholds_any(self, reasons: list[Reason], decision_id: str, caller: Caller) -> bool:
        if caller.is_admin or not caller.holds("review"):
            return False
        withheld = self._withheld(False).and_by(self._version_of(self.case(decision_id, True)))
        return withheld.reasons(reasons) != reasons

    def asked_amount(self, case: Case) -> float | None:
        """None if no version names an amount, and NaN if the case lacks it."""
        features = case["request"]["features"]
        return asked_amount(features, self._version_of(case), self._any_champion())

    def offered_reasons(self, case: Case) -> list[Reason]:
        return offered_reasons(case["reply"], self._version_of(case))

    def standing(self, application_id: str, caller: Caller) -> Standing:
        found = standing_on(*self.last_answer(application_id), self._store, self._any_champion())
        withheld = self._withheld(caller.is_admin)
        if caller.holds("review"):
            withheld = withheld.and_by(self._version_of(self.case(found.decision_id, True)))
        elif withheld.columns is None:
            return found  # the loan system was given these reasons, and its letter needs them
        return replace(found, reasons=withheld.reasons(found.reasons))

    def record_verdict(
        self, decision_id: str, given: GivenVerdict, caller: Caller, saw_outcome: bool = True
    ) -> tuple[Verdict, bool]:
        """The verdict that then stands, and whether this call added it."""
        new, database = NewVerdict(**given.model_dump(exclude_none=True)), self._ledger.database
        case = self.case(decision_id, sees_protected=True)
        withheld = self._withheld(caller.is_admin).and_by(version := self._version_of(case))
        asked = None
        if case["request"]:  # the ledger refuses an erased one
            wording = VerdictWording(case["reply"], version, self._any_champion())
            codes = [reason.code for reason in withheld.reasons(self.offered_reasons(case))]
            amount = lower_amount(given, asked := self.asked_amount(case))
            new = new._replace(amount=amount, texts=reason_texts(given, wording, codes))
        bars = self._bars(case, new.amount)
        reviewer = Reviewer(
            caller.name, caller.holds("senior"), bars, saw_outcome, new.amount or asked
        )
        log_store(database, self._store)
        standing, is_new = record_verdict(database, case["decision_id"], new, reviewer)
        texts = withheld.reason_texts(asdict(standing), case["reply"])
        return replace(standing, reason_texts=texts), is_new

    def bars(self, decision_id: str, reviewer: str) -> list[Bar]:
        """What stands against this reviewer's approval."""
        case = self.case(decision_id, sees_protected=True)
        if not case["request"]:
            return []
        with self._ledger.database.connection() as connection:
            asked = case["request"]["application_id"], reviewer, self.asked_amount(case)
            earlier = bars_after_verdict(connection, *asked)
        return [*self._bars(case), *earlier]

    def version_details(self, case: Case, sees_protected: bool) -> VersionDetails | None:
        """None if the store cannot give the version that decided it."""
        if (version := self._version_of(case)) is None:
            return None
        shown = None if sees_protected else self._withheld(False).shown_columns(version)
        return VersionDetails.of(version, shown)

    def _bars(self, case: Case, amount: float | None = None) -> list[Bar]:
        versions = self._version_of(case), self._any_champion()
        bars = bars_to_approval(case, *versions, self._amount_limit, amount)
        if case["request"] and (application_id := case["request"]["application_id"]):
            for record in self._ledger.of_application(application_id, 0, limits.PAGE_CASES):
                fired = set(orjson.loads(record.reply).get("rules", ()))
                if fired := fired.difference(case["reply"].get("rules", ())):
                    version = find_version(self._store, record.model_version, record.model_checksum)
                    bars += bars_of_earlier_rules(sorted(fired), version)
        return list(dict.fromkeys(bars))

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
        cases, by_champion = [], self._withheld(sees_protected)
        for record in records:
            case = record.describe(verdicts[record.sequence])
            case["outcomes"] = reports_on(database, record.sequence) if record.outcome else []
            withheld = by_champion.and_by(version := self._version_of(case))
            if case["request"] and not sees_protected:
                shown, sent = withheld.shown_columns(version), case["request"]
                sent["features"] = {n: value for n, value in sent["features"].items() if n in shown}
            for verdict in case["verdicts"]:
                verdict["reason_texts"] = withheld.reason_texts(verdict, case["reply"])
            if reasons := case["reply"].get("reasons"):
                reasons[:] = [r for r in reasons if not withheld.hides_reason(r.get("feature"))]
            cases.append(case)
        return cases

    def _withheld(self, sees_protected: bool) -> Withheld:
        if sees_protected:
            return NOTHING
        try:
            champion = self._champion()
        except StoreError:
            return Withheld(None)
        return Withheld.by(champion) if champion else Withheld()

    def _any_champion(self) -> Outline | None:
        with suppress(StoreError):
            return self._champion()
        return None

    def _champion(self) -> Outline | None:
        if not (name := self._store.state().champion):
            return None
        if champion := find_version(self._store, name, self._store.checksum(name)):
            return champion
        raise StoreError(f"{name} cannot be read.")

    def _version_of(self, case: Case) -> Outline | None:
        return find_version(self._store, case["model_version"], case["model_checksum"])
