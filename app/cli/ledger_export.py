"""Writes recorded decisions as JSON lines or as a table. A file appears only when complete."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from app.ledger import timestamps
from app.ledger.database import PAGE_ROWS
from app.ledger.records import Record
from model_store.drafts import drafted_file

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
)


def write_records(records: Iterator[Record], out: Path | None) -> int:
    if out is None:
        return _write_lines(records, sys.stdout.buffer)
    if out.suffix.lower() not in (".jsonl", ".ndjson", ".json"):
        return _write_table(records, out)
    with drafted_file(out, private=True) as file:
        return _write_lines(records, file)


def _write_lines(records: Iterator[Record], file: BinaryIO) -> int:
    written = 0
    for record in records:
        file.write(orjson.dumps(record.describe(), option=orjson.OPT_APPEND_NEWLINE))
        written += 1
    return written


def _write_table(records: Iterator[Record], out: Path) -> int:
    import numpy as np

    from training.data import TableWriter

    written = 0
    with TableWriter(out, _COLUMNS, private=True) as writer:
        while page := list(islice(records, PAGE_ROWS)):
            columns: dict[str, Any] = {
                name: [getattr(record, name) for record in page] for name in _COLUMNS
            }
            columns["decided_at"] = list(map(timestamps.to_text, columns["decided_at"]))
            columns["loss"] = np.array(columns["loss"], float)  # a number even if all are null
            writer.write(columns)
            written += len(page)
    return written
