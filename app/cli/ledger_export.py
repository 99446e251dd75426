"""Writes recorded decisions as JSON lines or as a table. A file appears only when complete."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from app.ledger import timestamps
from app.ledger.database import PAGE_ROWS, Database
from app.ledger.records import Record
from app.ledger.verdicts import verdicts_on
from model_store.drafts import check_replaceable, drafted_file
from scarf_client import Verdict

_COLUMNS = (
    "sequence",
    "decision_id",
    "decided_at",
    "model_version",
    "application_id",
    "decision",
    "outcome",
    "features",
    "reply",
    "model_checksum",
    "loss",
    "verdict",
)
Page = list[tuple[Record, list[Verdict]]]


def write_records(
    records: Iterator[Record], out: Path | None, database: Database | None = None
) -> int:
    """With the records' `database`, their verdicts are written too."""
    pages = _with_verdicts(database, records)
    if out is None:
        return _write_lines(pages, sys.stdout.buffer)
    if out.suffix.lower() not in (".jsonl", ".ndjson", ".json"):
        return _write_table(pages, out)
    check_replaceable(out, _holds_decisions)
    with drafted_file(out, private=True) as file:
        return _write_lines(pages, file)


def _holds_decisions(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(100)
    return start.startswith(b'{"decision_id":') and b',"sequence":' in start


def _with_verdicts(database: Database | None, records: Iterator[Record]) -> Iterator[Page]:
    while page := list(islice(records, PAGE_ROWS)):
        judged = [own.sequence for own in page if own.verdict]
        verdicts = verdicts_on(database, judged) if database else defaultdict(list)
        yield [(own, verdicts[own.sequence]) for own in page]


def _write_lines(pages: Iterator[Page], file: BinaryIO) -> int:
    written = 0
    for page in pages:
        for record, verdicts in page:
            file.write(orjson.dumps(record.describe(verdicts), option=orjson.OPT_APPEND_NEWLINE))
        written += len(page)
    return written


def _write_table(pages: Iterator[Page], out: Path) -> int:
    import numpy as np

    from training.data import TableWriter

    written = 0
    with TableWriter(out, (*_COLUMNS, "verdicts"), private=True) as writer:
        for page in pages:
            columns: dict[str, Any] = {
                name: [getattr(record, name) for record, _ in page] for name in _COLUMNS
            }
            columns["decided_at"] = list(map(timestamps.to_text, columns["decided_at"]))
            columns["loss"] = np.array(columns["loss"], float)  # a number even if all are null
            columns["verdicts"] = [orjson.dumps(verdicts).decode() for _, verdicts in page]
            writer.write(columns)
            written += len(page)
    return written
