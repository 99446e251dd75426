"""Stored decisions as `scarf ledger export` gives them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import orjson

from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.notices import notices_on
from app.ledger.records import Record, in_pages
from app.ledger.servicing import rows_on
from app.ledger.verdicts import verdicts_on
from app.loans.maturity import has_matured
from app.loans.status import BOOKED, Status
from app.loans.versions import DecidingVersions
from scarf_client import Notice, Verdict


class Exported(NamedTuple):
    """`loan_status` is None with over two classes, and `matured` without a loan or a horizon.

    `lowered` has the amount's column and its value, if a reviewer approved less.
    """

    record: Record
    verdicts: list[Verdict]
    loan_status: Status | None
    matured: bool | None
    servicing: Sequence[dict[str, Any]] = ()
    notices: Sequence[Notice] = ()
    lowered: Mapping[str, float] = {}

    @property
    def features_as_lent(self) -> dict[str, Any]:
        return {**orjson.loads(self.record.features or "{}"), **self.lowered}

    def describe(self) -> dict[str, Any]:
        meaning = {"loan_status": self.loan_status, "matured": self.matured}
        later = {"servicing": self.servicing, "notices": list(map(asdict, self.notices))}
        return self.record.describe(self.verdicts) | meaning | later


def export_pages(
    database: Database, records: Iterator[Record], versions: DecidingVersions
) -> Iterator[list[Exported]]:
    for page in in_pages(records):
        verdicts = verdicts_on(database, [record.sequence for record in page if record.verdict])
        sequences = [record.sequence for record in page]
        rows, notices = rows_on(database, sequences), notices_on(database, sequences)
        found = (_exported(record, verdicts[record.sequence], versions) for record in page)
        yield [
            one._replace(servicing=rows[sequence], notices=notices[sequence])
            for sequence, one in zip(sequences, found, strict=True)
        ]


def _exported(record: Record, verdicts: list[Verdict], versions: DecidingVersions) -> Exported:
    version = versions.of(record.model_version, record.model_checksum, record.reply)
    if not version.is_binary:
        return Exported(record, verdicts, None, None)
    approved = [given.amount for given in verdicts if given.verdict == "approve"]
    status = version.status(record.decision, record.outcome, record.verdict, bool(approved))
    reviewed_at = timestamps.from_text(verdicts[0].recorded_at) if verdicts else None
    matured = has_matured(version.cutoff, record.decision, record.decided_at, reviewed_at)
    column = version.borrowed_amount or (version.schema.amount if version.schema else None)
    is_sent = version.schema is not None and column in version.schema.sent
    lowered = {column: approved[-1]} if column and is_sent and approved and approved[-1] else {}
    return Exported(
        record, verdicts, status, matured if status in BOOKED else None, lowered=lowered
    )
