"""A table's applications as two versions read them, for `scarf compare`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scarf_core.errors import DataError
from scarf_core.metrics.comparison import Coded, PairedBatch, Side
from training.data.applications import Chunk, open_for, read_applications
from training.data.files.target import require_target
from training.data.named_labels import NamedLabels
from training.data.names import NameIndex


class PairedTable:
    """Each version reads the file for itself, exactly as `scarf score` would with `reading`.

    Once iterated, `unreadable` and `warnings` are complete.
    """

    def __init__(
        self,
        path: Path,
        sides: tuple[Side, Side],
        target: str | None,
        named: NamedLabels,
        **reading: Any,
    ) -> None:
        streams = []
        for side in sides:
            try:
                streams.append(read_applications(path, side.model.schema, **reading))
            except DataError as error:
                raise DataError(f"{side.name} cannot read {path.name}. {error}") from None
        first, second = streams
        with open_for(first.schema, path, first.layout) as source:
            index = NameIndex(source.names)
        if target is None:
            target = index.find(first.schema.target) or index.find(second.schema.target)
        else:
            target = require_target(source, target)
        if named and target is None:
            raise DataError(f"{path.name} has no outcomes for --bad or --good. Give --target.")
        self._named, self._target = named, target or ""
        # A stream carries one further column as text: the first the id, the second the outcome.
        self._streams, self._sides = (first, replace(second, id_column=target)), sides
        self.has_outcomes = target is not None
        self.keys = ("id", "line") if first.id_column else ("line",)
        self.left_out: Counter[str] = Counter()
        self.unreadable = [0, 0]
        self._first_problems: dict[str, str] = {}

    def __iter__(self) -> Iterator[PairedBatch]:
        rows, labels = 0, set[str]()
        for first, second in zip(*self._streams, strict=True):
            if not np.array_equal(first.lines, second.lines):
                raise DataError("The versions find different headers. Remove the rows above it.")
            rows += len(first.lines)
            if self._named:
                labels.update(second.ids or ())
            cells: dict[str, Any] = {"id": first.ids, "line": first.lines.tolist()}
            yield PairedBatch(
                (self._coded(0, first), self._coded(1, second)),
                second.ids or [""] * len(second.lines),
                {key: cells[key] for key in self.keys},
            )
        for side, unreadable in zip(self._sides, self.unreadable, strict=True):
            if rows and unreadable == rows:
                raise DataError(f"{side.name} could read no row. {self._first_problems[side.name]}")
        self._named.check(self._sides[0].model.schema, sorted(labels), self._target)

    @property
    def warnings(self) -> list[str]:
        found = [warning for stream in self._streams for warning in stream.warnings]
        return list(dict.fromkeys([*found, *self._first_problems.values()]))

    def _coded(self, at: int, chunk: Chunk) -> Coded:
        readable = np.ones(len(chunk.rows), np.bool_)
        readable[list(chunk.problems)] = False
        self.unreadable[at] += len(chunk.problems)
        if chunk.problems:
            self._first_problems.setdefault(
                self._sides[at].name, chunk.problems[min(chunk.problems)]
            )
        return Coded(chunk.rows, readable)
