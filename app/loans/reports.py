"""Matches reported outcomes to their decisions, and reads them in the deciding version's labels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from app.errors import RequestError
from app.ledger import timestamps
from app.ledger.candidates import MOST_CANDIDATES, Candidate, find_candidates
from app.ledger.database import Database
from app.ledger.events import log_store
from app.ledger.outcome_history import Claim
from app.ledger.outcomes import STEP, Ambiguity, Receipt, Target, add_claims, find_targets
from app.loans.booking import booked, decided_by, may_have_lost_zeros, open_retries
from app.loans.versions import version_or_champion
from model_store import ModelStore
from scarf_core.errors import DataError
from scarf_core.labels import NOT_BOOKED, UNBOOKED, UNDECIDED, label_of
from scarf_core.schema import BAD, Schema
from scarf_core.spelling import text_key


class Report(NamedTuple):
    """`application_id` is used only where there is no `decision_id`."""

    decision_id: str | None
    outcome: str | float | bool
    observed_at: int | None = None
    loss: float | None = None
    application_id: str | None = None
    correction: bool = False


def record_outcomes(
    database: Database,
    store: ModelStore,
    reports: Sequence[Report],
    by: str,
    from_file: bool = False,
) -> Receipt:
    """An unknown label or a future date raises before anything is written."""
    _refuse_future_dates(reports)
    zeros_lost = from_file and may_have_lost_zeros(r.application_id or "" for r in reports)
    receipt, labels_of = Receipt(), cache(partial(version_or_champion, store))
    claims: dict[int, list[Claim]] = defaultdict(list)
    retries, default_labels = set[int](), dict[int, str]()
    for index, target, repeats in _match(database, reports, zeros_lost, receipt):
        report, schema = reports[index], labels_of(target.version, target.checksum).schema
        if (label := _label(report, schema, target.version, index)) is None:
            receipt.pending += 1
        else:
            claim = Claim(label, report.observed_at, report.loss, report.correction)
            claims[target.sequence].append(claim)
            retries.update(repeats)
            if schema.is_binary:
                default_labels[target.sequence] = schema.classes[BAD]
    if any(report.correction for report in reports):
        log_store(database, store)
    add_claims(database, claims, by, receipt, default_labels)
    # One loan counts once. Left open, its retries would pass for loans with no outcome.
    unbooked = {key: [Claim(NOT_BOOKED, None)] for key in retries - claims.keys()}
    add_claims(database, unbooked, by, Receipt())
    return receipt


def _match(
    database: Database, reports: Sequence[Report], zeros_lost: bool, receipt: Receipt
) -> Iterator[tuple[int, Target, list[int]]]:
    """Each report's place, its decision and that one's retries. The receipt lists the others."""
    known = find_targets(database, (r.decision_id.lower() for r in reports if r.decision_id))
    ambiguous, listed = list[Ambiguity](), set[str]()
    for start in range(0, len(reports), STEP):
        some = reports[start : start + STEP]
        named = [report.application_id or "" for report in some if report.decision_id is None]
        candidates = find_candidates(database, named, zeros_lost)
        booking = cache(_booking)  # one application may have any number of reports
        for index, report in enumerate(some, start):
            if report.decision_id is not None:
                if target := known.get(report.decision_id.lower()):
                    yield index, target, []
                else:
                    receipt.unknown.append(report.decision_id)
                continue
            given, receipt.ambiguous = report.application_id or "", ambiguous
            if not (every := tuple(candidates.get(given, ()))):
                receipt.unknown.append(given)
                continue
            before = decided_by(every, report.observed_at)
            if found := booking(every, before, text_key(report.outcome) != NOT_BOOKED):
                yield index, *found
            elif given not in listed:
                listed.add(given)
                ids = [candidate.decision_id for candidate in every[-MOST_CANDIDATES:]]
                ambiguous.append(Ambiguity(given, ids))


def _booking(
    every: tuple[Candidate, ...], before: tuple[Candidate, ...], is_loan: bool
) -> tuple[Target, list[int]] | None:
    if (loan := booked(every, before, is_loan)) is None:
        return None
    return Target(loan.sequence, loan.model_version, loan.model_checksum), open_retries(every, loan)


def _refuse_future_dates(reports: Sequence[Report]) -> None:
    latest = timestamps.now() + timestamps.FURTHEST_AHEAD
    for index, report in enumerate(reports):
        if report.observed_at is not None and report.observed_at > latest:
            raise RequestError(
                "The outcome's observed_at is in the future. Give the day on which it was seen, "
                "and not the loan's due date. Nothing was recorded.",
                f"outcomes[{index}].observed_at",
                index,
            )


def _label(report: Report, schema: Schema, version: str, index: int) -> str | None:
    """As the ledger stores it, or None for a label that the definition of default leaves out."""
    try:
        label = label_of(schema, report.outcome)
    except DataError:
        raise RequestError(
            f"The outcome is not a label of {version}, which made the decision. Send one of "
            f"{', '.join(map(repr, (*schema.classes, NOT_BOOKED)))}. Nothing was recorded.",
            f"outcomes[{index}].outcome",
            index,
        ) from None
    if label == UNBOOKED and report.loss:
        refusal = "A loan that was not booked cannot have a loss. Nothing was recorded."
        raise RequestError(refusal, f"outcomes[{index}].loss", index)
    if label == UNDECIDED:
        return None
    return NOT_BOOKED if label == UNBOOKED else schema.classes[label]
