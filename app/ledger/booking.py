"""Which of an application's decisions its loan was booked on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import orjson
import sqlalchemy as sa

from app.ledger.database import PAGE_ROWS, Database
from app.ledger.tables import NOT_BOOKED, decisions, latest_outcome, latest_verdict, outcomes
from app.ledger.timestamps import DAY

RETRY_WITHIN = DAY
DATE_LASTS = 3 * DAY // 2  # a bare date is midnight in UTC, and ends this much later in the west
MOST_CANDIDATES = 50  # an id that is used more often is a placeholder
WIDEST_NUMBER = 20  # digits of an id that is padded with zeros


class Candidate(NamedTuple):
    """`first_seen` is the earliest time of which a report speaks."""

    sequence: int
    decision_id: str
    application_id: str
    decided_at: int
    decision: str
    features: str
    model_version: str
    model_checksum: str | None
    outcome: str | None
    verdict: str | None
    first_seen: int | None

    @property
    def action(self) -> str:
        return self.verdict or self.decision

    @property
    def books(self) -> bool:
        return self.action == "approve"

    @property
    def has_loan(self) -> bool:
        return self.outcome not in (None, NOT_BOOKED)

    def is_retry_of(self, other: "Candidate") -> bool:
        return (
            self.decision == other.decision
            and len({self.verdict, other.verdict} - {None}) < 2
            and abs(self.decided_at - other.decided_at) <= RETRY_WITHIN
            and (self is other or orjson.loads(self.features) == orjson.loads(other.features))
        )


def booked(every: Sequence[Candidate], observed_at: int | None, is_loan: bool) -> Candidate | None:
    """The decision that a report on this application is about, or None if that is not clear.

    `every` is in decision order. `is_loan` is false for a report of `not_booked`.
    """
    before = [c for c in every if observed_at is None or c.decided_at < observed_at + DATE_LASTS]
    left = _without_retries(before or every)
    if is_loan and any(own.books and own.outcome != NOT_BOOKED for own in left):
        left = [own for own in left if own.outcome != NOT_BOOKED]
    if any(own.has_loan for own in every):
        loans = [own for own in left if own.has_loan]
        if len(loans) != 1:
            return None
        # An approval since then may be a second loan, and `not_booked` may be about another offer.
        since = loans[0].first_seen or 0
        others = [own for own in left if own.books and own is not loans[0]]
        is_open = any(not is_loan if own.outcome else own.decided_at > since for own in others)
        return None if is_open else loans[0]
    left = [own for own in left if own.action != "decline"] or left
    # After an approval, a referral may be what an underwriter booked.
    return left[-1] if len(left) == 1 or [c for c in left if c.books] == left[-1:] else None


def _without_retries(every: Sequence[Candidate]) -> list[Candidate]:
    """Of identical decisions, the one that was acted on, or the last, whose reply was not lost."""

    def rank(own: Candidate) -> tuple[int, ...]:
        return not own.has_loan, own.outcome is None, own.verdict is None, -own.sequence

    kept: list[Candidate] = []
    for own in sorted(every, key=rank):
        if own.has_loan or not any(map(own.is_retry_of, kept)):
            kept.append(own)
    return sorted(kept)


def find_candidates(
    database: Database, application_ids: Iterable[str], zeros_lost: bool = False
) -> dict[str, list[Candidate]]:
    """Each id's decisions, in order. With `zeros_lost`, those of 7 take in those of 007.

    Of a placeholder's, only enough of the latest are read to show that there are too many.
    """
    column, report = decisions.c, outcomes.c
    stored = [column[name] for name in Candidate._fields[:-3]]
    seen = sa.case(
        (report.observed_at >= column.decided_at, report.observed_at), else_=report.recorded_at
    )
    first_seen = sa.select(sa.func.min(seen)).where(report.decision_sequence == column.sequence)
    query = sa.select(*stored, latest_outcome(), latest_verdict(), first_seen.scalar_subquery())
    age = sa.func.row_number().over(
        partition_by=column.application_id, order_by=column.sequence.desc()
    )
    is_asked = column.application_id.in_(sa.bindparam("ids", expanding=True))
    ranked = sa.select(column.sequence, age.label("age")).where(is_asked).subquery()
    latest = sa.select(ranked.c.sequence).where(ranked.c.age <= MOST_CANDIDATES + 1)
    query = query.where(column.sequence.in_(latest))
    may_be_padded = zeros_lost and _has_padded_ids(database)
    asked = [given for given in set(application_ids) if given and "\0" not in given]
    found: dict[str, list[Candidate]] = defaultdict(list)
    step = PAGE_ROWS // (WIDEST_NUMBER if may_be_padded else 1)
    for start in range(0, len(asked), step):
        meant = defaultdict(list)
        for given in asked[start : start + step]:
            widest = WIDEST_NUMBER if may_be_padded and given.isdigit() else 0
            for width in range(len(given), max(len(given), widest) + 1):
                meant[given.zfill(width)].append(given)
        with database.connection() as connection:
            rows = connection.execute(query, {"ids": list(meant)}).all()
        for own in sorted(map(Candidate._make, rows)):
            for given in meant[own.application_id]:
                found[given].append(own)
    return found


def _has_padded_ids(database: Database) -> bool:
    column = decisions.c.application_id
    query = sa.select(column).where(column >= "0", column < "1").order_by(column).limit(1)
    with database.connection() as connection:
        return connection.scalar(query) is not None
