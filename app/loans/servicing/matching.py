"""Finds the decision of each servicing row, as for a report of an outcome."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from app.ledger.candidates import Candidate, find_candidates, padded_widths, sole_decisions
from app.ledger.database import Database
from app.ledger.timestamps import DAY
from app.loans.booking import booked, decided_by, open_retries
from scarf_core.arrays import Ints

UNKNOWN, AMBIGUOUS = -1, -2  # in place of a sequence
_IDS_A_STEP = 5000


class Matches(NamedTuple):
    """For each row, its decision's sequence and time. `retries` are by that sequence."""

    sequence: Ints
    decided_at: Ints
    retries: dict[int, list[int]]


def match_rows(
    database: Database,
    ids: Sequence[str],
    by_decision: int,
    loan: Ints,
    day: Ints,
    zeros_lost: bool,
) -> Matches:
    """Each row's `loan` is a place in `ids`, whose first `by_decision` are ids of decisions."""
    found, retries = np.full((len(ids), 2), UNKNOWN), dict[int, list[int]]()
    used = np.flatnonzero(np.bincount(loan, minlength=len(ids)))
    for places in _steps(used[used < by_decision]):
        named = [ids[place].lower() for place in places]
        known = sole_decisions(database, "decision_id", named)
        found[places] = [known.get(given, (UNKNOWN, 0)) or (UNKNOWN, 0) for given in named]
    widths = padded_widths(database) if zeros_lost else []
    for places in _steps(used[used >= by_decision]):
        named = [ids[place] for place in places]
        known = sole_decisions(database, "application_id", named, widths)
        found[places] = [known.get(given, (UNKNOWN, 0)) or (AMBIGUOUS, 0) for given in named]
    sequence, decided_at = found[loan, 0], found[loan, 1]
    # Where an application has several decisions, a row's date helps to choose.
    rows = np.flatnonzero(sequence == AMBIGUOUS)
    for some in _steps(rows[np.argsort(loan[rows], kind="stable")]):
        named = [ids[place] for place in loan[some].tolist()]
        candidates, booking = find_candidates(database, named, zeros_lost), cache(_booking)
        for row, given in zip(some, named, strict=True):
            every = tuple(candidates.get(given, ()))
            if not every:
                sequence[row] = UNKNOWN
            elif chosen := booking(every, decided_by(every, int(day[row]) * DAY)):
                sequence[row], decided_at[row] = chosen[0].sequence, chosen[0].decided_at
                retries[chosen[0].sequence] = chosen[1]
    return Matches(sequence, decided_at, retries)


def _booking(
    every: tuple[Candidate, ...], before: tuple[Candidate, ...]
) -> tuple[Candidate, list[int]] | None:
    loan = booked(every, before, is_loan=True)
    return None if loan is None else (loan, open_retries(every, loan))


def _steps(places: Ints) -> Iterator[list[int]]:
    return (places[at : at + _IDS_A_STEP].tolist() for at in range(0, len(places), _IDS_A_STEP))
