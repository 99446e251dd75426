"""Which decisions an erasure or a purge takes. Neither ever happens by itself."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from app.ledger import erasure, loan_queries, timestamps
from app.ledger.database import Database
from app.ledger.outcome_history import Claim
from app.ledger.outcomes import Receipt, add_claims
from app.ledger.referrals import open_among
from app.ledger.scrubbing import scrub
from app.loans.booking import superseded_approvals
from app.loans.reading import Loan, loan_pages
from app.loans.status import BOOKED
from app.loans.versions import DecidingVersions
from scarf_core.errors import SettingsError
from scarf_core.labels import NOT_BOOKED

Kept = Literal["immature", "open", "doubtfully_dated"]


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
    for given in set(filter(None, found.values())):
        found |= dict.fromkeys(erasure.without_customer(database, given), given)
    found |= erasure.find_decisions(database, "application_id", application_ids)
    found |= erasure.find_decisions(database, "decision_id", [i.lower() for i in decision_ids])
    applications = set(filter(None, found.values()))
    words = {word.strip(".,;:()'\"") for word in (reason or "").split()}
    if not words.isdisjoint({*applications, *customer_ids} - {""}):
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
    for page in loan_pages(database, versions, None, before):
        waiting = open_among(database, [loan.sequence for loan in page], lapsed_at)
        kept = {loan.sequence: why for loan in page if (why := _kept(loan, waiting, stamps))}
        due = [loan.sequence for loan in page if loan.sequence not in kept]
        found.older += len(page)
        found.due += len(due)
        found.kept.update(kept.values())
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
