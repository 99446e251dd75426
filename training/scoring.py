"""Scores a file of applications, a chunk at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from model_store import Version
from model_store.state import State
from scarf_core.decision import decide
from scarf_core.errors import DataError, SettingsError
from scarf_core.policy.grid import OfferGrid
from scarf_core.reasons.phrasebook import Reason
from scarf_core.scorer import Scorer, flat_numbers
from training.data import ApplicationStream, Chunk, TableWriter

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
    version: Version,
    stream: ApplicationStream,
    out: Path,
    on_rows: Callable[[int], None],
    state: State,
) -> ScoringTally:
    """Write one row for each application, in order. An unreadable one is referred.

    The brake and any stop to offers are those of `state`.
    """
    if out.resolve() == stream.path.resolve():
        raise SettingsError("--out names the input file. Choose another name.")
    model = version.model
    scorer = Scorer(replace(model, offers=OfferGrid()) if state.offers_are_stopped else model)
    schema = model.schema
    empty = Chunk(np.empty((0, len(schema.inputs))), np.empty(0, np.int64), None, {})
    names = list(score_chunk(scorer, version.name, empty))
    id_name = stream.id_column
    if id_name in names:
        id_name = f"input_{id_name}"
    tally = ScoringTally(dict.fromkeys(schema.actions, 0))
    with TableWriter(out, [id_name, *names] if id_name else names) as writer:
        for chunk, columns in _scored_chunks(scorer, version.name, stream, state.stress):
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
    scorer: Scorer, version: str, stream: ApplicationStream, brake: float | None
) -> Iterator[tuple[Chunk, Columns]]:
    """A few chunks at a time, since joblib would otherwise run ahead of a slow writer."""
    with Parallel(n_jobs=-1, prefer="threads") as parallel:
        chunks = iter(stream)
        while batch := list(islice(chunks, 2 * effective_n_jobs(-1))):
            scored = parallel(
                delayed(score_chunk)(scorer, version, chunk, brake) for chunk in batch
            )
            yield from zip(batch, scored, strict=True)


def score_chunk(scorer: Scorer, version: str, chunk: Chunk, brake: float | None = None) -> Columns:
    decisions = decide(scorer.model, chunk.rows, brake=brake)
    found = scorer.columns(decisions)
    offers = scorer.offers(chunk.rows, decisions, brake) or [None] * len(chunk.rows)
    readable = np.ones(len(chunk.rows), np.bool_)
    readable[list(chunk.problems)] = False

    def texts(name: str, write: Callable[[Any], str], unread: str = "") -> list[str]:
        cells = zip(found[name], readable.tolist(), strict=True)
        return [write(cell) if is_read else unread for cell, is_read in cells]

    return {
        "decision": texts("decision", str, "refer"),
        "abstained": found["abstained"] | ~readable,
        **{
            name: np.where(readable, found[source] if key is None else found[source][key], np.nan)
            for name, (source, key) in flat_numbers(scorer.model).items()
        },
        "referral_causes": texts("referral_causes", "|".join),
        "reasons": texts("reasons", _joined),
        "reason_features": texts(
            "reasons", lambda reasons: "|".join(r.feature or "" for r in reasons)
        ),
        "warnings": texts("warnings", " | ".join),
        "model_version": [version] * len(readable),
        "line": chunk.lines,
        "error": [chunk.problems.get(row, "") for row in range(len(readable))],
        "rules": texts("rules", "|".join),
        "grade": texts("grade", lambda name: name or ""),
        "offer_amount": np.array([offer["amount"] if offer else np.nan for offer in offers]),
    }


def _joined(reasons: list[Reason]) -> str:
    """A bar within a reason is escaped, so that it is never taken for the separator."""
    return " | ".join(f"{reason.code}: {reason.text}".replace("|", r"\|") for reason in reasons)
