"""Which of an application's decisions its loan was booked on."""

from collections.abc import Iterable, Sequence

from app.ledger.candidates import MOST_CANDIDATES, Candidate, find_candidates, repeated_ids
from app.ledger.database import Database
from app.ledger.timestamps import DAY
from app.loans.status import shows_loan, standing_decision
from scarf_core.labels import NOT_BOOKED

RETRY_WITHIN = DAY
DATE_LASTS = 3 * DAY // 2  # a date is read as midnight UTC, but its day can end this much later
_IDS_A_STEP = 200


def may_have_lost_zeros(ids: Iterable[str]) -> bool:
    """A spreadsheet drops the leading zeros of ids, unless any of them has kept one."""
    return not any(given[:1] == "0" and len(given) > 1 and given.isdecimal() for given in ids)


def decided_by(every: Sequence[Candidate], observed_at: int | None) -> tuple[Candidate, ...]:
    """Those that had been made when a report's outcome was observed."""
    return tuple(c for c in every if observed_at is None or c.decided_at < observed_at + DATE_LASTS)


def booked(
    every: Sequence[Candidate], before: Sequence[Candidate], is_loan: bool
) -> Candidate | None:
    """The decision that a report on this application is about, or None if that is not clear.

    `every` is in decision order, and `before` are those that the report's date allows. `is_loan`
    is false for a report of `not_booked`.
    """
    # 7 is not the same application as 007.
    if len(every) > MOST_CANDIDATES or len({c.application_id for c in every}) > 1:
        return None
    left = _without_retries(before or every)
    if is_loan and any(_approves(c) and c.outcome != NOT_BOOKED for c in left):
        left = [c for c in left if c.outcome != NOT_BOOKED]
    if any(shows_loan(c.outcome) for c in every):
        loans = [c for c in left if shows_loan(c.outcome)]
        if len(loans) != 1:
            return None
        # An approval since then may be a second loan, and `not_booked` may be about another offer.
        since = loans[0].first_seen or 0
        others = [c for c in left if _approves(c) and c is not loans[0]]
        is_open = any(not is_loan if c.outcome else c.decided_at > since for c in others)
        return None if is_open else loans[0]
    left = [c for c in left if standing_decision(c.decision, c.verdict) != "decline"] or left
    # After an approval, a referral may be what an underwriter booked.
    return left[-1] if len(left) == 1 or list(filter(_approves, left)) == left[-1:] else None


def open_retries(every: Sequence[Candidate], loan: Candidate) -> list[int]:
    """The sequences of the approvals that repeat the booked decision, and have no outcome."""
    return [c.sequence for c in _open_approvals(every, loan) if _is_retry(c, loan)]


def superseded_approvals(database: Database, ids: Sequence[str] | None = None) -> set[int]:
    """The sequences of those with no outcome, which a report by application id would pass over.

    Where it is unclear which was booked there are none, so that no missing outcome is hidden.
    """
    ids, found = repeated_ids(database) if ids is None else ids, set[int]()
    for start in range(0, len(ids), _IDS_A_STEP):
        for every in find_candidates(database, ids[start : start + _IDS_A_STEP]).values():
            if loan := booked(every, every, is_loan=True):
                found.update(c.sequence for c in _open_approvals(every, loan))
    return found


def _approves(candidate: Candidate) -> bool:
    return standing_decision(candidate.decision, candidate.verdict) == "approve"


def _open_approvals(every: Sequence[Candidate], loan: Candidate) -> list[Candidate]:
    return [c for c in every if c is not loan and _approves(c) and c.outcome is None]


def _is_retry(one: Candidate, other: Candidate) -> bool:
    return (
        one.decision == other.decision
        and len({one.verdict, other.verdict} - {None}) < 2
        and abs(one.decided_at - other.decided_at) <= RETRY_WITHIN
        and one.content == other.content
    )


def _without_retries(every: Sequence[Candidate]) -> list[Candidate]:
    """Of identical decisions, keeps the one that was acted on, or else the last."""

    def rank(c: Candidate) -> tuple[int, ...]:
        return not shows_loan(c.outcome), c.outcome is None, c.verdict is None, -c.sequence

    kept: list[Candidate] = []
    for candidate in sorted(every, key=rank):
        if shows_loan(candidate.outcome) or not any(_is_retry(candidate, c) for c in kept):
            kept.append(candidate)
    return sorted(kept)
