"""The decisions that share an application id, among which its loan is looked for."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from app.ledger.bulk import among
from app.ledger.database import Database
from app.ledger.paging import PAGE_ROWS, in_order
from app.ledger.tables import (
    HAS_APPLICATION_ID,
    decisions,
    latest_outcome,
    latest_verdict,
    outcomes,
    servicing,
)
from app.ledger.timestamps import DAY

MOST_CANDIDATES = 50  # an id that is used more often is a placeholder
WIDEST_NUMBER = 20  # digits of an id that is padded with zeros


class Candidate(NamedTuple):
    """`first_seen` is when its first outcome was observed, or failing that, recorded.

    A decision with servicing rows is a loan too. Its `outcome` is "serviced" until it has one.
    `content` is the same for two decisions on an application if their features are.
    """

    sequence: int
    decision_id: str
    application_id: str
    decided_at: int
    decision: str
    model_version: str
    model_checksum: str | None
    outcome: str | None
    verdict: str | None
    first_seen: int | None
    content: bytes = b""


def find_candidates(
    database: Database, application_ids: Iterable[str], zeros_lost: bool = False
) -> dict[str, list[Candidate]]:
    """Each id's decisions, in order. With `zeros_lost`, those of 7 take in those of 007.

    An id that is used too often gives only its latest `MOST_CANDIDATES + 1`.
    """
    column, report = decisions.c, outcomes.c
    stored = [column[name] for name in Candidate._fields[:-4]]
    seen = sa.case(
        (report.observed_at >= column.decided_at, report.observed_at), else_=report.recorded_at
    )
    first_seen = sa.select(sa.func.min(seen)).where(report.decision_sequence == column.sequence)
    serviced = sa.select(sa.func.min(servicing.c.as_of))
    first_day = serviced.where(servicing.c.decision_sequence == column.sequence).scalar_subquery()
    query = sa.select(
        *stored,
        sa.func.coalesce(latest_outcome(), sa.case((first_day.is_not(None), "serviced"))),
        latest_verdict(),
        sa.func.coalesce(sa.cast(first_day, sa.BigInteger) * DAY, first_seen.scalar_subquery()),
    )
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
        for candidate in sorted(Candidate(*row) for row in rows):
            for given in meant[candidate.application_id]:
                found[given].append(candidate)
    repeated = {given: some for given, some in found.items() if 1 < len(some) <= MOST_CANDIDATES}
    contents = dict(_contents(database, [c.sequence for some in repeated.values() for c in some]))
    for given, some in repeated.items():
        found[given] = [c._replace(content=contents.get(c.sequence, b"")) for c in some]
    return found


def sole_decisions(
    database: Database, column: str, ids: Sequence[str], widths: Sequence[int] = ()
) -> dict[str, tuple[int, int] | None]:
    """The sequence and time of each id's one decision, found far faster than its candidates.

    None for an id that has several. A number also stands for itself padded to one of `widths`.
    """
    meant = {given: given for given in ids if given and "\0" not in given}
    numbers = list(filter(str.isdigit, meant)) if widths else []
    meant |= {given.zfill(width): given for given in numbers for width in widths}
    found: dict[str, tuple[int, int] | None] = {}
    query = sa.select(*decisions.c[column, "sequence", "decided_at"])
    with database.connection() as connection:
        is_asked = among(connection, decisions.c[column], sorted(meant))
        for stored, sequence, decided_at in connection.execute(query.where(is_asked)).all():
            given = meant[stored]
            found[given] = None if given in found else (sequence, decided_at)
    return found


def padded_widths(database: Database) -> list[int]:
    """The lengths of the application ids that may be numbers with leading zeros."""
    column = decisions.c.application_id
    query = sa.select(sa.func.length(column)).where(column >= "0", column < "1").distinct()
    with database.connection() as connection:
        return [width for width in connection.scalars(query) if width <= WIDEST_NUMBER]


def _contents(database: Database, sequences: list[int]) -> Iterator[tuple[int, bytes]]:
    query = sa.select(decisions.c.sequence, decisions.c.features)
    for start in range(0, len(sequences), PAGE_ROWS):
        is_asked = decisions.c.sequence.in_(sequences[start : start + PAGE_ROWS])
        for sequence, features in in_order(database, query.where(is_asked)):
            # Read with every number as a float, since a retry may write 5 as 5.0.
            values = sorted(json.loads(features or "{}", parse_int=float).items())
            yield sequence, hashlib.sha256(repr(values).encode()).digest()


def repeated_ids(database: Database) -> Sequence[str]:
    """The application ids that have several decisions, and are not placeholders."""
    given = decisions.c.application_id
    query = sa.select(given).where(HAS_APPLICATION_ID).group_by(given)
    with database.connection() as connection:
        return connection.scalars(query.having(sa.func.count().between(2, MOST_CANDIDATES))).all()


def _has_padded_ids(database: Database) -> bool:
    column = decisions.c.application_id
    query = sa.select(column).where(column >= "0", column < "1").order_by(column).limit(1)
    with database.connection() as connection:
        return connection.scalar(query) is not None
