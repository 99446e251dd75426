"""Writes recorded decisions as JSON lines or as a table. A file appears only when complete."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from app.ledger import timestamps
from app.loans.export import Exported
from model_store.drafts import check_replaceable, drafted_file

JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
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
_ADDED = ("verdicts", "loan_status", "matured", "customer_id", "servicing", "notices")


def write_records(pages: Iterator[list[Exported]], out: Path | None) -> int:
    if out is None:
        return _write_lines(pages, sys.stdout.buffer)
    if out.suffix.lower() not in JSON_ENDINGS:
        return _write_table(pages, out)
    check_replaceable(out, _holds_decisions)
    with drafted_file(out) as file:
        return _write_lines(pages, file)


def _holds_decisions(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(100)
    return start.startswith(b'{"decision_id":') and b',"sequence":' in start


def _write_lines(pages: Iterator[list[Exported]], file: BinaryIO) -> int:
    written = 0
    for page in pages:
        for row in page:
            file.write(orjson.dumps(row.describe(), option=orjson.OPT_APPEND_NEWLINE))
        written += len(page)
    return written


def _write_table(pages: Iterator[list[Exported]], out: Path) -> int:
    import numpy as np

    from training.data import TableWriter

    written = 0
    with TableWriter(out, (*_COLUMNS, *_ADDED)) as writer:
        for page in pages:
            columns: dict[str, Any] = {
                name: [getattr(row.record, name) for row in page] for name in _COLUMNS
            }
            columns["decided_at"] = list(map(timestamps.to_text, columns["decided_at"]))
            columns["loss"] = np.array(columns["loss"], float)  # a number even if all are null
            columns["verdicts"] = [orjson.dumps(row.verdicts).decode() for row in page]
            columns["loan_status"] = [row.loan_status for row in page]
            matured = np.array([row.matured for row in page], float)
            columns["matured"] = np.ma.masked_array(matured == 1, np.isnan(matured))
            columns["customer_id"] = [row.record.customer_id for row in page]
            columns["servicing"] = [orjson.dumps(row.servicing).decode() for row in page]
            columns["notices"] = [orjson.dumps(row.notices).decode() for row in page]
            writer.write(columns)
            written += len(page)
    return written
