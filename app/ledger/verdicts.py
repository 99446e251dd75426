"""What people decided about decisions. Verdicts are only ever added, and the last one stands."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import orjson
import sqlalchemy as sa

from app.errors import (
    AuthorityError,
    ErasedError,
    NotFoundError,
    RequestError,
    StandingVerdictError,
    SupersededError,
)
from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.events import NewEvent, add_event
from app.ledger.standing import last_word, latest_decision, lock_for_verdict
from app.ledger.tables import decisions, latest_outcome, verdicts
from scarf_client import Verdict

NO_DECISION = "The ledger has no decision with this id."


class NewVerdict(NamedTuple):
    """A verdict as a reviewer gives it. `replaces` is the number of the one that they saw.

    `texts` has the letter's text of each reason that is a code.
    """

    verdict: str
    reasons: Sequence[str] = ()
    note: str | None = None
    correction: bool = False
    replaces: int | None = None
    amount: float | None = None
    texts: Mapping[str, str] = {}


class Bar(NamedTuple):
    """Why a verdict needs a senior reviewer. One that `is_final` stops them too.

    It does not stand against an approval of an amount `up_to` that.
    """

    kind: Literal["rule", "amount", "colleague"]
    text: str
    is_final: bool = False
    up_to: float | None = None


class Reviewer(NamedTuple):
    """`bars` stand against their approval. `saw_outcome` is False if their page showed none.

    `amount` is what their approval would lend, if that is known.
    """

    name: str
    is_senior: bool = False
    bars: Sequence[Bar] = ()
    saw_outcome: bool = True
    amount: float | None = None


def possible_verdicts(reply: dict[str, Any]) -> list[str]:
    """With more than two classes, each class is a verdict too."""
    named = dict.fromkeys(("approve", "decline", *reply.get("expected_costs", ())))
    return [action for action in named if action != "refer"]


def has_words(note: str) -> bool:
    return any(map(str.isalnum, note))


def record_verdict(
    database: Database, decision_id: str, new: NewVerdict, reviewer: Reviewer
) -> tuple[Verdict, bool]:
    """The verdict that then stands, and whether this call added it."""
    if not timestamps.DECISION_ID.fullmatch(decision_id):
        raise NotFoundError(NO_DECISION, "decision_id")
    column = decisions.c
    query = sa.select(*column["sequence", "decision", "reply", "erased_at", "application_id"])
    query = query.add_columns(latest_outcome())
    # The lock also keeps an erasure from coming between the check and the note.
    with database.bulk_step() as connection:
        case = connection.execute(query.where(column.decision_id == decision_id)).first()
        if case is None:
            raise NotFoundError(NO_DECISION, "decision_id")
        if case.erased_at is not None:
            raise ErasedError("This decision was erased, and takes no verdict.", "decision_id")
        reply = orjson.loads(case.reply)
        new = _checked(new, case.decision, reply)
        earlier = _read(connection, [case.sequence])[case.sequence]
        if not (earlier and _repeats(new, earlier[-1])):
            _require_latest(connection, case.sequence, case.application_id)
        if earlier and not _replaces(new, earlier[-1]):
            return earlier[-1], False
        if case.outcome and not reviewer.saw_outcome:
            raise StandingVerdictError("An outcome was reported meanwhile.", "decision_id")
        bars = []
        if earlier and (author := earlier[-1].reviewer) != reviewer.name:
            bars.append(Bar("colleague", f"The verdict of {author} stands."))
        if new.verdict != "decline":
            bars += reviewer.bars
            bars += bars_after_verdict(
                connection, case.application_id, reviewer.name, reviewer.amount
            )
        _require_authority(bars, reviewer.is_senior)
        worded = [(given, new.texts.get(given, given)) for given in new.reasons]
        now = timestamps.now()
        added = connection.execute(
            verdicts.insert()
            .returning(verdicts.c.sequence)
            .values(
                decision_sequence=case.sequence,
                application_id=case.application_id,
                verdict=new.verdict,
                reviewer=reviewer.name,
                recorded_at=now,
                reasons=orjson.dumps(worded).decode(),
                note=new.note,
                amount=new.amount,
            )
        ).scalar_one()
        details: dict[str, Any] = {"decision_id": decision_id, "verdict": new.verdict}
        if new.amount:
            details["lower_amount"] = True
        if bars:
            details["authority"] = sorted({bar.kind for bar in bars})
        add_event(connection, NewEvent("verdict", reviewer.name, None, details, now, added))
        return _read(connection, [case.sequence])[case.sequence][-1], True


def bars_after_verdict(
    connection: sa.Connection, application_id: str | None, reviewer: str, amount: float | None
) -> list[Bar]:
    """Or sending the application again would be a way round a colleague's verdict."""
    last = last_word(connection, application_id, reviewer) if application_id else None
    if last and last.verdict == "decline":
        return [Bar("colleague", f"{last.reviewer} declined this application.")]
    if last and last.amount and not 0 < (amount or 0) <= last.amount:
        return [Bar("colleague", f"{last.reviewer} approved a lower amount.", up_to=last.amount)]
    return []


def verdicts_on(database: Database, sequences: Collection[int]) -> dict[int, list[Verdict]]:
    """Each of these decisions' verdicts, in the order given."""
    if not sequences:
        return defaultdict(list)
    with database.connection() as connection:
        return _read(connection, sequences)


def _checked(new: NewVerdict, decision: str, reply: dict[str, Any]) -> NewVerdict:
    reasons = list(dict.fromkeys(filter(None, map(str.strip, new.reasons))))
    note = (new.note or "").strip() or None
    if new.verdict not in (possible := possible_verdicts(reply)):
        raise RequestError(f"The verdict must be {' or '.join(map(repr, possible))}.", "verdict")
    if decision != "refer" and not has_words(note or ""):
        raise RequestError(
            "This decision was automatic, so a verdict on it needs a note that says why.", "note"
        )
    if new.verdict == "decline" and not reasons:
        raise RequestError("A decline needs reasons.", "reasons")
    return new._replace(reasons=reasons, note=note)


def _require_authority(bars: list[Bar], is_senior: bool) -> None:
    if final := [bar.text for bar in bars if bar.is_final]:
        raise AuthorityError(" ".join([*final, "Nobody may overturn it."]), "verdict")
    if bars and not is_senior:
        why = " ".join(bar.text for bar in bars)
        raise AuthorityError(f"{why} This verdict needs a senior reviewer.", "verdict")


def _require_latest(connection: sa.Connection, sequence: int, application_id: str | None) -> None:
    if not application_id:
        return
    lock_for_verdict(connection, application_id)
    latest = connection.scalar(sa.select(latest_decision()).where(decisions.c.sequence == sequence))
    if latest != sequence:
        later = connection.scalar(sa.select(decisions.c.decision_id).filter_by(sequence=latest))
        raise SupersededError(
            f"The application was decided again, so give the verdict on the decision {later}.",
            "decision_id",
        )


def _repeats(new: NewVerdict, standing: Verdict) -> bool:
    return _agrees(new, standing) and (new.reasons, new.note) == (standing.reasons, standing.note)


def _agrees(new: NewVerdict, standing: Verdict) -> bool:
    return (new.verdict, new.amount) == (standing.verdict, standing.amount)


def _replaces(new: NewVerdict, standing: Verdict) -> bool:
    """False for a repeat or an agreement. A disagreement that is no correction raises."""
    if _repeats(new, standing) or (_agrees(new, standing) and not new.correction):
        return False
    given = f"{standing.reviewer} gave the verdict {standing.verdict!r}, number {standing.number}"
    given += ", for another amount" * (
        new.verdict == standing.verdict and not _agrees(new, standing)
    )
    if not new.correction:
        raise StandingVerdictError(
            f"{given}. To replace it, send yours with `correction` set to true.", "correction"
        )
    if new.replaces not in (None, standing.number):
        raise StandingVerdictError(f"{given}, which is not the one that you correct.", "replaces")
    return True


def _read(connection: sa.Connection, sequences: Collection[int]) -> dict[int, list[Verdict]]:
    query = sa.select(verdicts).where(verdicts.c.decision_sequence.in_(sequences))
    found: dict[int, list[Verdict]] = defaultdict(list)
    for row in connection.execute(query.order_by(verdicts.c.sequence)).all():
        history, worded = found[row.decision_sequence], orjson.loads(row.reasons or "[]")
        history.append(
            Verdict(
                number=len(history) + 1,
                verdict=row.verdict,
                reviewer=row.reviewer,
                recorded_at=str(timestamps.to_text(row.recorded_at)),
                reasons=[given for given, _ in worded],
                reason_texts=[text for _, text in worded],
                note=row.note,
                amount=row.amount,
            )
        )
    return found
