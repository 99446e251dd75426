"""Finds the decision of each servicing row, as for a report of an outcome."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from app.ledger.candidates import Candidate, find_candidates, padded_widths, sole_decisions
from app.ledger.database import Database
from app.ledger.timestamps import DAY
from app.loans.booking import DATE_LASTS, booked, decided_by, open_retries
from scarf_core.arrays import AnyArray, Ints

Moment = TypeVar("Moment", int, Ints)
UNKNOWN, AMBIGUOUS = -1, -2  # in place of a sequence
_IDS_A_STEP = 5000


class Matches(NamedTuple):
    """For each row, its decision's sequence and the first day that a row on it can have.

    `retries` are by that sequence.
    """

    sequence: Ints
    first_day: AnyArray
    retries: dict[int, list[int]]


def match_rows(
    database: Database, ids: AnyArray, by_decision: int, loan: Ints, day: AnyArray, zeros_lost: bool
) -> Matches:
    """Each row's `loan` is a place in `ids`, whose first `by_decision` name decisions."""
    widths = padded_widths(database) if zeros_lost else []
    sequence, first_day = np.full(len(ids), UNKNOWN), np.zeros(len(ids), np.int32)
    for column, start, end in (
        ("decision_id", 0, by_decision),
        ("application_id", by_decision, len(ids)),
    ):
        is_ours = column == "decision_id"
        for places in _steps(np.arange(start, end)):
            named = [given.lower() if is_ours else given for given in ids[places].tolist()]
            known = sole_decisions(database, column, named, () if is_ours else widths)
            found = np.array([known.get(given, (UNKNOWN, 0)) or (AMBIGUOUS, 0) for given in named])
            sequence[places], first_day[places] = found[:, 0], _first_day(found[:, 1])
    sequence, first_day, retries = sequence[loan], first_day[loan], {}
    # Where an application has several decisions, a row's date helps to choose.
    rows = np.flatnonzero(sequence == AMBIGUOUS)
    for some in _steps(rows[np.argsort(loan[rows], kind="stable")]):
        named = ids[loan[some]].tolist()
        candidates, booking = find_candidates(database, named, zeros_lost), cache(_booking)
        for row, given in zip(some, named, strict=True):
            every = tuple(candidates.get(given, ()))
            if not every:
                sequence[row] = UNKNOWN
            elif chosen := booking(every, decided_by(every, int(day[row]) * DAY)):
                decision, retries[decision.sequence] = chosen
                sequence[row], first_day[row] = decision.sequence, _first_day(decision.decided_at)
    return Matches(sequence, first_day, retries)


def _first_day(decided_at: Moment) -> Moment:
    return (decided_at - DATE_LASTS) // DAY + 1


def _booking(
    every: tuple[Candidate, ...], before: tuple[Candidate, ...]
) -> tuple[Candidate, list[int]] | None:
    loan = booked(every, before, is_loan=True)
    return None if loan is None else (loan, open_retries(every, loan))


def _steps(places: Ints) -> Iterator[list[int]]:
    return (places[at : at + _IDS_A_STEP].tolist() for at in range(0, len(places), _IDS_A_STEP))
