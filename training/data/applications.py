"""Applications to score, from a file of any length or from a data frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scarf_core.arrays import Floats, Ints
from scarf_core.errors import DataError, SettingsError
from scarf_core.schema import DecimalMark, Schema
from scarf_core.spelling import name_key
from training.data.files.opening import open_table
from training.data.files.source import Layout, Source
from training.data.files.typed import cell_text, open_frame
from training.data.names import NameIndex, is_unnamed, names_a_serial, names_an_id
from training.data.row_coder import RowCoder
from training.data.rules import check_decimal


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows. One whose index is in `problems` could not be read, and is all NaN."""

    rows: Floats
    lines: Ints
    ids: list[str] | None
    problems: dict[int, str]


@dataclass
class ApplicationStream:
    """Holds the file open only while it is iterated, after which `warnings` is complete."""

    path: Path
    schema: Schema
    id_column: str | None
    decimal: DecimalMark | None
    layout: Layout
    chunk_rows: int
    warnings: list[str]

    def __iter__(self) -> Iterator[Chunk]:
        with open_for(self.schema, self.path, self.layout) as source:
            self.warnings = source.warnings
            coder = RowCoder(source, self.schema, self.decimal)
            for batch in source.batches:
                rows, problems = coder.code(batch)
                ids = None
                if self.id_column is not None:
                    cells = source.cells(batch, self.id_column)
                    ids = [cell_text(cell).strip() for cell in cells.to_pylist()]
                for start in range(0, len(rows), self.chunk_rows):
                    part = slice(start, start + self.chunk_rows)
                    faults = {
                        row - start: why
                        for row, why in problems.items()
                        if start <= row < part.stop
                    }
                    yield Chunk(rows[part], batch.lines[part], ids and ids[part], faults)
            coder.warn_of_empty_columns()


def read_applications(
    path: Path,
    schema: Schema,
    *,
    id_column: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    chunk_rows: int = 20_000,
    encoding: str | None = None,
    no_header: bool = False,
) -> ApplicationStream:
    """Checks the header at once. A chunk has at most `chunk_rows` rows."""
    mark = check_decimal(decimal)
    if chunk_rows < 1:
        raise SettingsError("chunk_rows must be at least 1.")
    layout = Layout(sheet, encoding, no_header)
    with open_for(schema, path, layout) as source:
        RowCoder(source, schema, mark)
    if id_column is None:
        id_column = _find_id_column(source.names, schema)
    else:
        id_column = NameIndex(source.names).require(id_column, "the id option")
    return ApplicationStream(path, schema, id_column, mark, layout, chunk_rows, source.warnings)


def code_frame(frame: pd.DataFrame, schema: Schema) -> Floats:
    """Raises `DataError` for the first row that cannot be read."""
    source = open_frame(frame)
    rows, problems = RowCoder(source, schema, None).code(next(source.batches))
    if problems:
        raise DataError(problems[min(problems)])
    return rows


@contextmanager
def open_for(schema: Schema, path: Path, layout: Layout) -> Iterator[Source]:
    """Opens a file whose rows a version is to read."""
    layout = layout._replace(legacy=schema.encoding or layout.legacy, inputs=schema.inputs)
    with open_table(path, list(schema.sent), layout) as source:
        trained = set(schema.columns).difference(schema.formulas)
        if layout.no_header and set(source.names) not in (trained, trained - {schema.target}):
            raise DataError(
                f"The file has {len(source.names)} columns, and the training table {len(trained)}. "
                "With --no-header, a file needs the columns of a training table that had none."
            )
        yield source


def _find_id_column(names: list[str], schema: Schema) -> str | None:
    used = {name_key(name) for name in (*schema.positions, *schema.protected, schema.target)}
    ignored = {name_key(name) for name in schema.ignored}
    candidates = [
        name
        for name in names
        if name_key(name) not in used
        and (names_an_id(name) or names_a_serial(name))
        and (not is_unnamed(name) or name_key(name) in ignored)
        and name_key(name) != "ssn"
    ]
    return min(
        candidates,
        key=lambda name: (not names_an_id(name), name_key(name) not in ignored),
        default=None,
    )
