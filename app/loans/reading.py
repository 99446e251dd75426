"""Decisions, each with what became of it."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import orjson

from app.ledger import loan_queries
from app.ledger.database import Database
from app.ledger.review_queries import VerdictWindow
from app.loans.maturity import has_matured, maturity_cutoff
from app.loans.status import Status
from app.loans.versions import DecidingVersion, DecidingVersions
from model_store.version import Summary


class Loan(NamedTuple):
    """A decision, whose `status` says whether it made a loan. `matured` is None with no horizon.

    An erased one has no `features`, and little of its `reply`. `verdict` is the one that stands,
    and `reviewed_at` the time of the first. `lower_amount` is that of the last approving one.
    """

    sequence: int
    decided_at: int
    version: DecidingVersion
    action: str
    features: dict[str, Any] | None
    reply: dict[str, Any]
    outcome: str | None
    loss: float | None
    verdict: str | None
    reviewed_at: int | None
    status: Status
    matured: bool | None
    lower_amount: float | None = None

    @property
    def amount(self) -> float:
        """What was lent: the amount that a reviewer approved, or else that asked for, or NaN."""
        read = self.version.amount
        return self.lower_amount or (read(self.features) if read else math.nan)


def all_loans(
    database: Database, versions: DecidingVersions, since: int | None, until: int | None
) -> Iterator[Loan]:
    """Every decision of the period, in order."""
    return chain.from_iterable(loan_pages(database, versions, since, until))


def loan_pages(
    database: Database, versions: DecidingVersions, since: int | None, until: int | None
) -> Iterator[list[Loan]]:
    pages = loan_queries.decision_pages(database, since, until)
    return (list(_read(page, versions)) for page in pages)


def matured_approvals(
    database: Database, versions: DecidingVersions, version: Summary, horizon_days: float
) -> Iterator[Loan]:
    """One version's automatic approvals, in order."""
    cutoff = maturity_cutoff(versions.now, horizon_days)
    return _read(loan_queries.approvals(database, version, cutoff), versions)


def matured_reviews(
    database: Database, versions: DecidingVersions, windows: Iterable[VerdictWindow]
) -> Iterator[Loan]:
    """Reviewed referrals and declines, without features. A window ends at a horizon's cutoff."""
    for window in windows:
        loans = _read(loan_queries.reviewed(database, window), versions)
        yield from (loan for loan in loans if loan.version.cutoff == window.until)


def _read(rows: Iterable[loan_queries.LoanRow], versions: DecidingVersions) -> Iterator[Loan]:
    for row in rows:
        # Unpacked, since SQLAlchemy is slow to find a column by its name.
        sequence, at, name, checksum, action, sent, reply, outcome, loss, *reviewed = row
        verdict, first, once, lower_amount = reviewed
        version = versions.of(name, checksum, reply)
        yield Loan(
            sequence,
            at,
            version,
            action,
            None if sent is None else orjson.loads(sent),
            orjson.loads(reply),
            outcome,
            loss,
            verdict,
            first,
            version.status(action, outcome, verdict, once),
            has_matured(version.cutoff, action, at, first),
            lower_amount,
        )
