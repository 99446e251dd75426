"""Counts that workers share. They live in memory with no name, which no cleaner of files can take.

Each worker writes to a table of its own and reads all of them. A worker that replaces another goes
on in its table, so no total ever falls.
"""

import ctypes
import json
import logging
import threading
from collections.abc import Iterator, Sequence
from multiprocessing.sharedctypes import RawArray

CELLS = 1 << 13
INDEX_BYTES = 1 << 18

Series = tuple[str, ...]  # a metric's name, then the values of its labels


class CountTable:
    """Cells, and an index with a line for each series. It can be passed to a new process."""

    def __init__(self) -> None:
        self._cells = RawArray(ctypes.c_double, CELLS)
        self._index = RawArray(ctypes.c_char, INDEX_BYTES)

    def read(self) -> Iterator[tuple[Series, "memoryview[float]"]]:
        for series, start, stop in map(json.loads, self._lines().splitlines()):
            yield tuple(series), self._view(start, stop)

    def add(self, series: Series, width: int) -> "memoryview[float] | None":
        """None if the table is full."""
        start, offset = sum(len(cells) for _, cells in self.read()), len(self._lines())
        line = json.dumps([series, start, start + width]).encode()
        index, end = memoryview(self._index).cast("B"), offset + len(line)
        if start + width > CELLS or end >= INDEX_BYTES:
            return None
        index[offset:end] = line
        index[end] = ord("\n")  # last, so that no reader sees half a line
        return self._view(start, start + width)

    def _lines(self) -> bytes:
        written = ctypes.string_at(self._index, INDEX_BYTES).partition(b"\0")[0]
        return written[: written.rfind(b"\n") + 1]

    def _view(self, start: int, stop: int) -> "memoryview[float]":
        return memoryview(self._cells).cast("B").cast("d")[start:stop]


class Counts:
    """One worker's view of `tables`, of which it writes the one at its `number`."""

    def __init__(self, tables: Sequence[CountTable], number: int) -> None:
        self.lock = threading.Lock()
        self._tables, self._written = tables, tables[number]
        self._cells = dict(self._written.read())

    def cells(self, series: Series, width: int = 1) -> "memoryview[float]":
        """To be got and changed under `lock`."""
        if (cells := self._cells.get(series)) is None:
            if (cells := self._written.add(series, width)) is None:
                logging.getLogger("scarf").warning(
                    "There is no room for another series of %s. Restart to count it.", series[0]
                )
                cells = memoryview(bytearray(8 * width)).cast("d")
            self._cells[series] = cells
        return cells

    def totals(self) -> dict[Series, list[float]]:
        totals: dict[Series, list[float]] = {}
        for table in self._tables:
            for series, cells in table.read():
                so_far = totals.get(series, [0.0] * len(cells))
                totals[series] = [a + b for a, b in zip(so_far, cells, strict=True)]
        return totals

    def greatest(self, series: Series) -> float:
        """Of the workers' own values in a series of one cell, or 0."""
        found = (
            cells[0] for table in self._tables for name, cells in table.read() if name == series
        )
        return max(found, default=0)
