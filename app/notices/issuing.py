"""Issues the notice of the decline that stands, and reads issued ones."""

from datetime import date
from itertools import chain
from typing import Any

import numpy as np
import orjson

from app.access.callers import Caller
from app.errors import AuthorityError, NoNoticeError, NotFoundError
from app.ledger import notices, timestamps
from app.ledger.database import Database
from app.ledger.records import Record
from app.loans.features import Features, asked_amount, code_features
from app.loans.standing import standing_on
from app.loans.status import standing_decision
from app.loans.versions import find_version, readable_versions
from app.review.cases import ReviewCases
from app.serving.champion import ChampionWatcher
from model_store import ModelStore
from scarf_client import Notice, Offer, Reason, Verdict
from scarf_core.errors import FeatureError, SettingsError

_NO_DECLINE = {
    "approve": "This application is approved, and a notice is only for a decline.",
    "refer": "This application is referred and has no verdict, and a notice is only for a decline.",
}


class Notices:
    """Every method blocks."""

    def __init__(
        self, database: Database, store: ModelStore, cases: ReviewCases, watcher: ChampionWatcher
    ) -> None:
        self._database, self._store, self._cases, self._watcher = database, store, cases, watcher

    def issue(
        self, application_id: str, caller: Caller, seen: tuple[str, int] | None = None
    ) -> tuple[Notice, bool]:
        """The notice, and whether this call added it.

        `seen` is the id of the decision and the number of the verdict that the caller was shown.
        """
        record, verdict = self._cases.last_answer(application_id)
        number = verdict.number if verdict else 0
        if seen not in (None, (record.decision_id, number)):
            raise NoNoticeError("The application was decided again meanwhile.")
        issued = notices.notices_on(self._database, [record.sequence])[record.sequence]
        if issued and not issued[-1].superseded:
            return self._shown(issued[-1], caller), False
        content = self.draft(record, verdict, caller)
        return notices.record_notice(self._database, record, number, content, caller.name)

    def last(self, application_id: str, caller: Caller) -> Notice:
        self._cases.last_answer(application_id)
        if (found := notices.last_notice(self._database, application_id)) is None:
            raise NotFoundError("No notice has been issued on this application.", "application_id")
        return self._shown(found, caller)

    def on_decision(self, sequence: int, caller: Caller) -> list[Notice]:
        found = notices.notices_on(self._database, [sequence])[sequence]
        return [self._shown(notice, caller) for notice in found]

    def draft(self, record: Record, verdict: Verdict | None, caller: Caller) -> dict[str, Any]:
        """The champion's template applies, so that new wording reaches every notice still due."""
        # A worker that only decides needs no Jinja.
        from scarf_pages.notice import Facts, GivenReason, write_notice

        decision = standing_decision(record.decision, verdict.verdict if verdict else None)
        if decision != "decline":
            raise NoNoticeError(_NO_DECLINE.get(decision, "A notice is only for a decline."))
        champion = self._watcher.require().version.outline
        standing = standing_on(record, verdict, self._store, champion)
        if not standing.reasons:
            raise NoNoticeError(
                "This decline has no reason that an applicant could be told. Have a reviewer give "
                "or correct the verdict, with the reasons in their own words."
            )
        self._require_sight(standing.reasons, record.decision_id, caller)
        versions = champion, find_version(self._store, record.model_version, record.model_checksum)
        # Training again without the template must not take the legal wording out of notices.
        stored = {version.name: version for version in readable_versions(self._store)}
        earlier = map(stored.get, reversed(self._watcher.switch.state.previous))
        worded = next(
            (v for v in chain(versions[:1], earlier, versions) if v and v.notice.template), None
        )
        features = orjson.loads(record.features or "{}")
        amount = asked_amount(features, *reversed(versions))
        offer = standing.offer and self._if_open(standing.offer, record.model_version, features)
        facts = Facts(
            standing.application_id,
            record.customer_id,
            _day(timestamps.now()),
            _day(record.decided_at),
            amount if amount and amount > 0 else None,
            [GivenReason(reason.code, reason.text) for reason in standing.reasons],
            _as_told(offer) if offer else None,
        )
        try:
            letter = write_notice(worded.notice.template if worded else "", facts)
        except SettingsError as error:
            raise NoNoticeError(f"{error} No notice was issued.") from None
        template = worded.name if worded else None
        return {
            "template": template,
            "reasons": standing.reasons,
            "offer": offer,
        } | letter._asdict()

    def _if_open(self, offer: Offer, decided_by: str, features: Features) -> Offer | None:
        """Only what would be approved now, with today's terms."""
        watcher, switch = self._watcher, self._watcher.switch
        challenger = watcher.challenger.loaded
        is_challengers = challenger and challenger.version.name == decided_by
        served = challenger if challenger and is_challengers else watcher.require()
        halted, model = switch.check(), served.version.model
        if switch.state.offers_are_stopped or not model.offers:
            return None
        try:
            row = code_features(model.schema, {**features, model.schema.amount or "": offer.amount})
        except FeatureError:
            return None
        (answer,) = served.scorer.answer(np.array([row]), halted, switch.stress, offers=False)
        if answer["decision"] != "approve":
            return None
        return Offer.read(answer | {"amount": offer.amount})

    def _shown(self, notice: Notice, caller: Caller) -> Notice:
        self._require_sight(notice.reasons, notice.decision_id, caller)
        return notice

    def _require_sight(self, reasons: list[Reason], decision_id: str, caller: Caller) -> None:
        """The applicant is owed every reason, so none is left out for a reviewer's sake."""
        if self._cases.withholds_any(reasons, decision_id, caller):
            raise AuthorityError(
                "This notice names a protected column, so only an admin or the loan system may "
                "issue or read it."
            )


def _as_told(offer: Offer) -> dict[str, Any]:
    return {"amount": offer.amount, "grade": offer.grade or "", "terms": offer.terms or {}}


def _day(moment: int) -> date:
    return date.fromisoformat(str(timestamps.to_text(moment))[:10])
