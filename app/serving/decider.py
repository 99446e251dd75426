"""Decides a group of calls together: one pass of each version, and one commit."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import orjson

from app.errors import (
    ErasedError,
    KeyTakenError,
    LedgerUnavailableError,
    RequestError,
    UnavailableError,
    UnstorableValueError,
    log_fault,
)
from app.ledger import timestamps
from app.ledger.decisions import Ledger
from app.ledger.records import EarlierCall, Entry
from app.ledger.standing import Earlier
from app.loans.offers import link_to_offer
from app.loans.standing import refer_as_declined_before
from app.monitoring.metrics import Metrics
from app.serving.champion import ChampionWatcher
from app.serving.served import Served
from app.serving.stopwatch import Stopwatch
from app.serving.submission import Submission, in_batch
from app.serving.switch import TRUSTED_SECONDS
from scarf_core.errors import FeatureError, ScarfError
from scarf_core.schema import Schema
from scarf_core.scorer import Answer

ROWS_AT_ONCE = 512  # bounds how long a large batch holds the GIL
NO_WAIT_SECONDS = 0.05
FAULT = "A fault stopped this decision, and none was made. The service's log has the details."


class Recorded(NamedTuple):
    """The JSON of each decision, all of it already in the ledger."""

    replies: list[str]
    is_repeat: bool


Result = Recorded | ScarfError
_Rows = dict[int, list[float]]  # coded applications, by their place in the group


class _Restraint(NamedTuple):
    """The stop switch, the brake's stress and whether to make offers, when calls were decided."""

    halted: bool
    stress: float | None
    offers: bool


class _RestrainedMeanwhileError(Exception):
    """The calls waited for the ledger, and must be decided again. Nothing was written."""


class Decider:
    def __init__(self, watcher: ChampionWatcher, ledger: Ledger, metrics: Metrics) -> None:
        self._watcher, self._ledger, self._metrics = watcher, ledger, metrics

    def decide_and_record(self, group: Sequence[Submission], on_ledger: Stopwatch) -> list[Result]:
        """One result for each call. Raises only if there is no champion or no ledger."""
        results: dict[Submission, Result] = {}
        try:
            # A further round follows only a halt, a brake or a contested key.
            for _ in range(2 * len(group) + 2):
                self._record_some(
                    [call for call in group if call not in results], results, on_ledger
                )
                if len(results) == len(group):
                    return [results[call] for call in group]
            raise LedgerUnavailableError("it keeps refusing new rows")
        except UnavailableError:
            raise
        except Exception as error:
            if len(group) == 1:
                if isinstance(error, UnstorableValueError):
                    return [error]
                log_fault("deciding", error)
                return [UnavailableError(FAULT)]
        # One call's fault must not fail those that happened to arrive with it.
        return [results.get(call) or self.decide_and_record([call], on_ledger)[0] for call in group]

    def _record_some(
        self, calls: list[Submission], results: dict[Submission, Result], on_ledger: Stopwatch
    ) -> None:
        # Keys come first: a repeat is owed its reply even if today's champion would refuse it.
        keys = {call.key for call in calls if call.key}
        known_as = {key for call in calls for key in call.known_as}
        with on_ledger:
            earlier = self._ledger.earlier_calls(known_as) if keys else {}
        champion, held = self._watcher.require(), self._restraint()
        fresh, rows = [], []
        # In the order of their keys, two workers' commits cannot deadlock.
        for call in sorted(calls, key=lambda call: call.key or "") if keys else calls:
            if earlier and (found := [earlier[key] for key in call.known_as if key in earlier]):
                results[call] = _repeat(call, found[0])
            elif call.key is None or call.key in keys:
                try:
                    rows += _code(call, champion.version.model.schema)
                except RequestError as error:
                    results[call] = error
                    continue
                fresh.append(call)
                keys.discard(call.key or "")
        answers, deciders = self._answer(fresh, rows, champion, held, on_ledger)
        try:
            with on_ledger:
                entries = self._commit(fresh, answers, deciders, held) if answers else []
        except (KeyTakenError, _RestrainedMeanwhileError):
            return
        replies = (entry.reply for entry in entries)
        for call in fresh:
            results[call] = Recorded([next(replies) for _ in call.applications], is_repeat=False)
        try:
            self._metrics.count_decisions(answers)
        except Exception as error:
            log_fault("counting decisions", error)

    def _restraint(self) -> _Restraint:
        switch = self._watcher.switch
        return _Restraint(switch.check(), switch.stress, not switch.state.offers_are_stopped)

    def _commit(
        self,
        calls: list[Submission],
        answers: list[Answer],
        deciders: list[Served],
        held: _Restraint,
    ) -> list[Entry]:
        entries, started = _entries(calls, answers, deciders), time.monotonic()

        def revise(earlier: Earlier) -> list[Entry]:
            applications = (application for call in calls for application in call.applications)
            for answer, sent, decider in zip(answers, applications, deciders, strict=True):
                if sent.id not in earlier.ceilings and sent.id not in earlier.replies:
                    continue
                amount = decider.amount(sent.features) if decider.amount else math.nan
                if sent.id in earlier.ceilings and not 0 < amount <= earlier.ceilings[sent.id]:
                    refer_as_declined_before(answer)
                if sent.id in earlier.replies:
                    link_to_offer(answer, amount, earlier.replies[sent.id])
            entries[:] = _entries(calls, answers, deciders)
            return entries

        def confirm() -> None:
            if time.monotonic() - started > NO_WAIT_SECONDS:
                self._watcher.switch.read()
            is_braked = (self._watcher.switch.stress or 0) > (held.stress or 0)
            if is_braked or (not held.halted and self._watcher.switch.is_on):
                raise _RestrainedMeanwhileError

        self._ledger.append(entries, revise, confirm)
        # The commit itself may have waited, for a disk or a standby.
        if (
            time.monotonic() - started > TRUSTED_SECONDS
            and not held.halted
            and self._watcher.halted
        ):
            raise UnavailableError("The stop switch came on while this call was being recorded.")
        return entries

    def _answer(
        self,
        calls: list[Submission],
        rows: list[list[float]],
        champion: Served,
        held: _Restraint,
        on_ledger: Stopwatch,
    ) -> tuple[list[Answer], list[Served]]:
        """In order, each with who gave it. `rows` are as the champion reads them."""
        deciders, state = [champion] * len(rows), self._watcher.switch.state
        is_shared = state.challenger and state.challenger.share
        # The challenger was checked against the store's champion, which may not be loaded yet.
        is_current = state.champion == champion.version.name
        taken = None
        if is_shared and is_current:
            taken = self._challengers_rows(calls, on_ledger)
            held = self._restraint()  # again, since that may have waited for a load
        if taken is None:
            return _score(champion, rows, held), deciders
        challenger, its_rows = taken
        others = [row for place, row in enumerate(rows) if place not in its_rows]
        answers = {
            champion: iter(_score(champion, others, held)),
            challenger: iter(_score(challenger, list(its_rows.values()), held)),
        }
        for place in its_rows:
            deciders[place] = challenger
        return [next(answers[decider]) for decider in deciders], deciders

    def _challengers_rows(
        self, calls: list[Submission], on_ledger: Stopwatch
    ) -> tuple[Served, _Rows] | None:
        def latest_versions(ids: list[str]) -> dict[str, str]:
            with on_ledger:
                return self._ledger.latest_versions(ids)

        places = [(call, at) for call in calls for at in range(len(call.applications))]
        ids = {
            place: given
            for place, (call, at) in enumerate(places)
            if (given := call.applications[at].id) and not call.champion_only
        }
        chosen = self._watcher.challenger.choose(ids.values(), latest_versions)
        if chosen is None:
            return None
        challenger, its_ids = chosen
        schema, rows = challenger.version.model.schema, {}
        for place in (place for place, given in ids.items() if given in its_ids):
            call, at = places[place]
            with suppress(FeatureError):  # the champion could read it, and keeps it
                rows[place] = call.code(at, schema, is_second=True)
        return challenger, rows


def _score(served: Served, rows: list[list[float]], held: _Restraint) -> list[Answer]:
    answers: list[Answer] = []
    for start in range(0, len(rows), ROWS_AT_ONCE):
        answers += served.scorer.answer(np.array(rows[start : start + ROWS_AT_ONCE]), *held)
    return answers


def _repeat(call: Submission, earlier: EarlierCall) -> Result:
    if None in earlier.digests:
        return ErasedError("The reply to this Idempotency-Key was erased.", "Idempotency-Key")
    if earlier.digests != {call.digest}:
        return RequestError(
            "This Idempotency-Key was used with another body. Use a new key for a new call.",
            "Idempotency-Key",
        )
    if len(earlier.replies) != len(call.applications):
        return ErasedError("The reply to this Idempotency-Key was purged.", "Idempotency-Key")
    return Recorded(earlier.replies, is_repeat=True)


def _code(call: Submission, schema: Schema) -> list[list[float]]:
    rows = []
    for index in range(len(call.sent)):
        try:
            rows.append(call.code(index, schema))
        except FeatureError as error:
            refusal = RequestError(str(error), f"features.{error.feature}")
            raise (in_batch(refusal, index) if call.is_batch else refusal) from None
    return rows


def _entries(calls: list[Submission], answers: list[Answer], deciders: list[Served]) -> list[Entry]:
    now = timestamps.now()
    pending = zip(timestamps.new_decision_ids(now, len(answers)), answers, deciders, strict=True)
    entries = []
    for call in calls:
        for position, application in enumerate(call.applications):
            decision_id, answer, decider = next(pending)
            summary = decider.version.summary
            answer["decision_id"] = decision_id
            answer["application_id"] = application.id
            answer["model_version"] = summary.name
            entries.append(
                Entry(
                    decision_id,
                    now,
                    summary.name,
                    answer["decision"],
                    call.key,
                    call.digest,
                    position,
                    application.id,
                    application.features_json.decode(),
                    orjson.dumps(answer).decode(),
                    summary.checksum,
                    application.customer_id,
                )
            )
    return entries
