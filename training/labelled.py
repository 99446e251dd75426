"""Reads a file of applications with their outcomes, for a model that already exists."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.errors import DataError
from scarf_core.schema import Feature, Schema, text_key
from training.tables import read_applications


def read_labelled(
    path: Path, schema: Schema, outcomes: Sequence[str], decimal: str | None, sheet: str | None
) -> tuple[Floats, Ints, list[str]]:
    """Coded rows, each one's index into `outcomes`, and warnings.

    Any unreadable row is an error: leaving it out could bias a certificate.
    """
    outcome = Feature(schema.target, "category", levels=tuple(map(text_key, outcomes)))
    with_outcome = replace(schema, features=(*schema.inputs, outcome))
    stream = read_applications(path, with_outcome, decimal=decimal, sheet=sheet)
    parts = [np.empty((0, len(with_outcome.inputs)))]
    for chunk in stream:
        if chunk.problems:
            raise DataError(chunk.problems[min(chunk.problems)])
        if len(unknown := np.flatnonzero(~(chunk.rows[:, -1] >= 0))):
            raise DataError(
                f"Line {chunk.lines[unknown[0]]} has no outcome that the model knows in column "
                f"{schema.target!r}. Use one of {', '.join(map(repr, outcomes))}."
            )
        parts.append(chunk.rows)
    table = np.vstack(parts)
    return table[:, :-1], table[:, -1].astype(np.int64), stream.warnings
