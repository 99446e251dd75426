"""The recorded applications that a new version may learn from."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import replace

import orjson

from app.ledger.decisions import Ledger
from app.ledger.records import takes_offer
from app.ledger.servicing import last_serviced_day
from app.ledger.timestamps import DAY
from app.loans.booking import superseded_approvals
from app.loans.export import Exported, export_pages
from app.loans.maturity import maturity_cutoff
from app.loans.status import BOOKED, MOST_UNKNOWN
from app.loans.versions import DecidingVersions
from scarf_core.certification.applicants import UNAPPROVED, Applicant
from scarf_core.errors import DataError
from scarf_core.formats import share
from scarf_core.labels import NOT_BOOKED, UNBOOKED, UNDECIDED
from scarf_core.schema import BAD, GOOD

MOST_APPLICANTS = 200_000


def label_of_loan(row: Exported) -> int:
    """A young loan has no label even if it has defaulted, since its peers may yet repay."""
    if row.loan_status not in BOOKED:
        return UNBOOKED if row.loan_status == NOT_BOOKED else UNAPPROVED
    if row.matured is False or row.loan_status == "unknown":
        return UNDECIDED
    return BAD if row.loan_status == "defaulted" else GOOD


def booked_loans(page: Iterable[Exported], superseded: set[int]) -> list[Exported]:
    return [
        row for row in page if row.loan_status in BOOKED and row.record.sequence not in superseded
    ]


def matured_applicants(
    ledger: Ledger, versions: DecidingVersions, horizon_days: float
) -> tuple[list[Applicant], dict[str, int]]:
    """The latest that are as old as the horizon, and how many were left out for each cause."""
    # Where outcomes come from servicing files, none is known of a later day than the last file's.
    last_day = last_serviced_day(ledger.database)
    known_until = versions.now if last_day is None else min(versions.now, last_day * DAY)
    records = ledger.records(until=maturity_cutoff(known_until, horizon_days) + 1)
    superseded = superseded_approvals(ledger.database)
    latest: deque[Exported] = deque(maxlen=MOST_APPLICANTS)
    left_out: Counter[str] = Counter()
    for page in export_pages(ledger.database, records, versions):
        for row in page:
            if why := _why_not(row):
                left_out[why] += 1
            else:
                status = "not_booked" if row.record.sequence in superseded else row.loan_status
                record = replace(row.record, reply="")
                latest.append(Exported(record, [], status, row.matured, lowered=row.lowered))
    _require_outcomes([row for row in latest if row.loan_status in BOOKED], horizon_days)
    kept = _without_retries(latest)
    left_out += Counter({"sent again unchanged": len(latest) - len(kept)})
    return list(map(_applicant, kept)), dict(left_out)


def _why_not(row: Exported) -> str | None:
    """None of these causes is a judgement of the applicant's risk."""
    record = row.record
    if record.features is None:
        return "erased"
    if row.loan_status is None:
        return "decided among over two classes"
    if takes_offer(record.reply):  # the application as it was first sent stays
        return "sent again for an offered amount"
    if record.decision == "refer" and "halted" in orjson.loads(record.reply)["referral_causes"]:
        return "referred by the stop switch"
    return None


def _require_outcomes(loans: list[Exported], horizon_days: float) -> None:
    unknown = sum(row.loan_status == "unknown" and row.matured is not False for row in loans)
    if unknown > MOST_UNKNOWN * len(loans):
        raise DataError(
            f"{unknown:,} of the ledger's {len(loans):,} loans older than {horizon_days:g} days "
            f"have no outcome, and at most {share(MOST_UNKNOWN, 0)} may. Record them "
            f"({NOT_BOOKED!r} counts as an outcome), or use a longer horizon."
        )


def _without_retries(rows: Iterable[Exported]) -> list[Exported]:
    """A changed application stays, since a new version might have approved the earlier form."""
    kept: dict[object, Exported] = {}
    for row in rows:
        record = row.record
        key = (record.application_id or record.sequence, record.features)
        if key not in kept or kept[key].loan_status not in BOOKED:
            kept[key] = row
        elif row.loan_status in BOOKED:
            kept[record.sequence] = row
    return list(kept.values())


def _applicant(row: Exported) -> Applicant:
    record = row.record
    features, day = row.features_as_lent, record.decided_at / DAY
    return Applicant(features, day, label_of_loan(row), record.loss, record.customer_id)
