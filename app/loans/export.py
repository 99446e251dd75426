"""Stored decisions as `scarf ledger export` gives them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.records import Record, in_pages
from app.ledger.servicing import rows_on
from app.ledger.verdicts import verdicts_on
from app.loans.maturity import has_matured
from app.loans.status import BOOKED, Status
from app.loans.versions import DecidingVersions
from scarf_client import Verdict


class Exported(NamedTuple):
    """`loan_status` is None with over two classes, and `matured` without a loan or a horizon."""

    record: Record
    verdicts: list[Verdict]
    loan_status: Status | None
    matured: bool | None
    servicing: Sequence[dict[str, Any]] = ()

    def describe(self) -> dict[str, Any]:
        meaning = {"loan_status": self.loan_status, "matured": self.matured}
        return self.record.describe(self.verdicts) | meaning | {"servicing": self.servicing}


def export_pages(
    database: Database, records: Iterator[Record], versions: DecidingVersions
) -> Iterator[list[Exported]]:
    for page in in_pages(records):
        verdicts = verdicts_on(database, [record.sequence for record in page if record.verdict])
        rows = rows_on(database, [record.sequence for record in page])
        found = (_exported(record, verdicts[record.sequence], versions) for record in page)
        yield [one._replace(servicing=rows[one.record.sequence]) for one in found]


def _exported(record: Record, verdicts: list[Verdict], versions: DecidingVersions) -> Exported:
    version = versions.of(record.model_version, record.model_checksum, record.reply)
    if not version.is_binary:
        return Exported(record, verdicts, None, None)
    once_approved = any(given.verdict == "approve" for given in verdicts)
    status = version.status(record.decision, record.outcome, record.verdict, once_approved)
    reviewed_at = timestamps.from_text(verdicts[0].recorded_at) if verdicts else None
    matured = has_matured(version.cutoff, record.decision, record.decided_at, reviewed_at)
    return Exported(record, verdicts, status, matured if status in BOOKED else None)
