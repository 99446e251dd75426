"""Scores a file of applications, a chunk at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from model_store import Version
from scarf_core.answers import Answerer
from scarf_core.errors import DataError, SettingsError
from scarf_core.model import Model
from training.tables import ApplicationStream, Chunk, TableWriter

CHUNK_ROWS = 4096
PROBLEMS_KEPT = 20

Columns = dict[str, Any]


@dataclass
class ScoringTally:
    """`problems` has the first few messages. The output's `error` column has them all."""

    decisions: dict[str, int]
    unreadable: int = 0
    problems: list[str] = field(default_factory=list)
    warnings: Counter[str] = field(default_factory=Counter)  # rows, by what they were warned of

    @property
    def rows(self) -> int:
        return sum(self.decisions.values())


def score_file(
    version: Version, stream: ApplicationStream, out: Path, on_rows: Callable[[int], None]
) -> ScoringTally:
    """Write one row for each application, in order. An unreadable one is referred."""
    if out.resolve() == stream.path.resolve():
        raise SettingsError("--out names the input file. Choose another name.")
    answerer = Answerer(version.model)
    schema = version.model.schema
    empty = Chunk(np.empty((0, len(schema.inputs))), np.empty(0, np.int64), None, {})
    names = list(score_chunk(answerer, version.name, empty))
    id_name = stream.id_column
    if id_name in names:
        id_name = f"input_{id_name}"
    tally = ScoringTally(dict.fromkeys(schema.actions, 0))
    with TableWriter(out, [id_name, *names] if id_name else names) as writer:
        for chunk, columns in _scored_chunks(answerer, version.name, stream):
            if id_name:
                columns[id_name] = chunk.ids
            writer.write(columns)
            for decision in columns["decision"]:
                tally.decisions[decision] += 1
            tally.warnings.update(
                w for cell in columns["warnings"] if cell for w in cell.split(" | ")
            )
            tally.unreadable += len(chunk.problems)
            tally.problems += [chunk.problems[row] for row in sorted(chunk.problems)]
            del tally.problems[PROBLEMS_KEPT:]
            on_rows(tally.rows)
        if tally.rows and tally.unreadable == tally.rows:
            raise DataError(f"No row could be read. {tally.problems[0]}")
    return tally


def _scored_chunks(
    answerer: Answerer, version: str, stream: ApplicationStream
) -> Iterator[tuple[Chunk, Columns]]:
    """A few chunks at a time, since joblib would otherwise run ahead of a slow writer."""
    with Parallel(n_jobs=-1, prefer="threads") as parallel:
        chunks = iter(stream)
        while batch := list(islice(chunks, 2 * effective_n_jobs(-1))):
            scored = parallel(delayed(score_chunk)(answerer, version, chunk) for chunk in batch)
            yield from zip(batch, scored, strict=True)


def score_chunk(answerer: Answerer, version: str, chunk: Chunk) -> Columns:
    answers = answerer.answer(chunk.rows)
    readable = np.ones(len(answers), np.bool_)
    readable[list(chunk.problems)] = False

    def numbers(key: str, part: str | None = None) -> Any:
        values = [answer[key][part] if part else answer[key] for answer in answers]
        return np.where(readable, np.array(values, float), np.nan)

    def texts(read: Callable[[dict[str, Any]], str], unread: str = "") -> list[str]:
        return [read(a) if ok else unread for a, ok in zip(answers, readable.tolist(), strict=True)]

    decisions = texts(lambda answer: answer["decision"], "refer")
    return {
        "decision": decisions,
        "abstained": np.array([decision == "refer" for decision in decisions], np.bool_),
        "score": numbers("score"),
        "severity": numbers("severity"),
        **{name: numbers(*source) for name, source in _number_columns(answerer.model).items()},
        "referral_causes": texts(lambda answer: "|".join(answer["referral_causes"])),
        "reasons": texts(lambda a: " | ".join(f"{r.code}: {r.text}" for r in a["reasons"])),
        "reason_features": texts(lambda a: "|".join(r.feature or "" for r in a["reasons"])),
        "warnings": texts(lambda answer: " | ".join(answer["warnings"])),
        "model_version": [version] * len(answers),
        "line": chunk.lines,
        "error": [chunk.problems.get(row, "") for row in range(len(answers))],
    }


def _number_columns(model: Model) -> dict[str, tuple[str, str | None]]:
    """Where in an answer each probability and cost is found."""
    schema = model.schema
    columns: dict[str, tuple[str, str | None]] = (
        {"probability_of_default": ("probability_of_default", None)}
        if schema.is_binary
        else {f"probability_{name}": ("probabilities", name) for name in schema.classes}
    )
    columns |= {f"cost_{name}": ("expected_costs", name) for name in schema.actions}
    return columns | ({"robust_radius": ("robust_radius", None)} if model.robustness else {})
