"""Which decisions an erasure or a purge takes. Neither ever happens by itself."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

from app.ledger import erasure, loan_queries, timestamps
from app.ledger.database import Database
from app.ledger.outcome_history import Claim
from app.ledger.outcomes import Receipt, add_claims
from app.ledger.paging import PAGE_ROWS
from app.ledger.referrals import open_among
from app.ledger.scrubbing import scrub
from app.ledger.standing import answered_since, upholding
from app.loans.booking import superseded_approvals
from app.loans.reading import Loan, loan_pages
from app.loans.status import BOOKED
from app.loans.versions import DecidingVersions
from scarf_core.errors import SettingsError
from scarf_core.labels import NOT_BOOKED

Kept = Literal["immature", "open", "doubtfully_dated", "standing"]


def erase(
    database: Database,
    by: str,
    reason: str | None = None,
    *,
    customer_ids: Collection[str] = (),
    application_ids: Collection[str] = (),
    decision_ids: Collection[str] = (),
) -> int:
    """Says how many decisions it erased. A customer's are all those on their applications."""
    found = erasure.find_decisions(database, "customer_id", customer_ids)
    for given in {owner.application_id for owner in found.values() if owner.application_id}:
        unnamed = erasure.without_customer(database, given, customer_ids)
        found |= dict.fromkeys(unnamed, erasure.Owner(given, None))
    found |= erasure.find_decisions(database, "application_id", application_ids)
    single = erasure.find_decisions(database, "decision_id", [i.lower() for i in decision_ids])
    found |= single
    if any(upholding(database, some, found.__contains__) for some in _steps(list(single))):
        raise SettingsError(
            "What stands on an application rests on one of these decisions, and an earlier answer "
            "would take its place. Erase the whole application with --application-id. Nothing was "
            "erased."
        )
    applications = {owner.application_id for owner in found.values() if owner.application_id}
    if reason and any(_names(reason, given) for given in chain(customer_ids, *found.values())):
        raise SettingsError(
            "The reason is kept for good, and it holds an id that is to be erased. Give your own "
            "reference for the request instead. Nothing was erased."
        )
    # Without their application's id, these would pass for loans with no outcome.
    passed_over = superseded_approvals(database, list(applications))
    add_claims(database, {key: [Claim(NOT_BOOKED, None)] for key in passed_over}, by, Receipt())
    erased = erasure.erase(database, found, by, reason)
    scrub(database)
    return erased


@dataclass
class Purge:
    """`older` decisions are past the period. Some are `kept`, and the others are `due`."""

    older: int = 0
    due: int = 0
    purged: int = 0
    kept: Counter[Kept] = field(default_factory=Counter)
    stamped_ahead: int = 0


def purge(
    database: Database,
    versions: DecidingVersions,
    before: int,
    lapse_days: float | None = None,
    by: str | None = None,
    reason: str | None = None,
) -> Purge:
    """Of the decisions stamped before that time. Without `by` it only counts."""
    now = versions.now
    stamps = loan_queries.survey_stamps(database, before, now)
    found = Purge(stamped_ahead=stamps.ahead)
    lapsed_at = now - round(lapse_days * timestamps.DAY) if lapse_days else None
    reviewed, old = answered_since(database, before), array("q")
    for page in loan_pages(database, versions, None, before):
        waiting = open_among(database, [loan.sequence for loan in page], lapsed_at)
        for loan in page:
            if why := _kept(loan, waiting, stamps):
                found.kept[why] += 1
            elif loan.sequence in reviewed:
                found.kept["standing"] += 1
            else:
                old.append(loan.sequence)
        found.older += len(page)

    def goes(sequence: int) -> bool:
        return sequence in old[bisect_left(old, sequence) : bisect_right(old, sequence)]

    for some in _steps(old):
        needed = upholding(database, some, goes)
        due = [sequence for sequence in some if sequence not in needed]
        found.due += len(due)
        found.kept.update("standing" for _ in needed)
        if by and due:
            found.purged += erasure.purge(database, due, by, reason)
    if by:
        scrub(database)
    return found


def _kept(loan: Loan, waiting: Collection[int], stamps: loan_queries.Stamps) -> Kept | None:
    # A decision is no older than those before it, and no younger than those after it.
    follows_young = stamps.first_young is not None and loan.sequence > stamps.first_young
    is_undated = loan.decided_at < timestamps.EARLIEST and loan.sequence > (stamps.last_old or 0)
    if follows_young or is_undated:
        return "doubtfully_dated"
    if loan.matured is False and loan.status in BOOKED:
        return "immature"
    return "open" if loan.sequence in waiting else None


def _steps(sequences: Sequence[int]) -> Iterator[list[int]]:
    return (list(sequences[at : at + PAGE_ROWS]) for at in range(0, len(sequences), PAGE_ROWS))


def _names(text: str, given: str | None) -> bool:
    return bool(given and given in text and re.search(rf"(?<!\w){re.escape(given)}(?!\w)", text))
