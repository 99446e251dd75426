"""Excel workbooks: picks the sheet that holds the table."""

import math
import pickle
import subprocess
import sys
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from scarf_core.errors import DataError
from scarf_core.spelling import listed, name_key
from training.data.files import sheets
from training.data.files.header import BLANK, HEAD_ROWS, RawRow, find_header
from training.data.files.records import source_from_records
from training.data.files.source import Layout, Source
from training.data.files.typed import cell_text
from training.data.limits import MAX_WORKBOOK_BYTES, Allowance

Merit = tuple[int, bool]


def open_workbook(
    path: Path, expected: Collection[str], layout: Layout, allowance: Allowance
) -> Source:
    allowed = min(allowance.left, MAX_WORKBOOK_BYTES)
    command = [sys.executable, "-P", sheets.__file__, str(path), str(allowed)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode < 0 or done.returncode == sheets.TOO_LARGE:
        raise DataError(
            f"The workbook unpacks to more than its limit of {allowed >> 20:,} MiB. Clear any "
            "far-off cells, or save it as CSV."
        )
    if done.returncode:
        raise DataError(
            "The file is not a workbook that can be read: it is damaged, has a password, or is "
            "another kind of archive. Save the table again as xlsx or CSV."
        )
    found: dict[str, sheets.Rows]
    found, hidden = pickle.loads(done.stdout)
    wanted = layout.sheet
    names = [name for name in found if wanted is None or name_key(name) == name_key(wanted)]
    if not names:
        raise DataError(f"Give --sheet one of the workbook's sheets: {listed(list(found))}.")
    names = [name for name in names if name == wanted] or names
    merits = {name: _merit(found[name], expected) for name in names}
    if wanted is None:
        merits = _visible(merits, hidden)
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1 and merits[best[0]][0]:
        raise DataError(f"The sheets {listed(best)} could each be the table. Choose with --sheet.")
    source = source_from_records(_records(found[best[0]]), expected, None, layout.no_header)
    if wanted is None and len(found) > 1:
        source.warnings.append(f"Read the sheet {best[0]!r}; --sheet chooses another.")
    return source._replace(sheet=best[0])


def _visible(merits: dict[str, Merit], hidden: set[str]) -> dict[str, Merit]:
    """A hidden sheet is often last month's table, so it is read only if it is named."""
    shown = {name: merit for name, merit in merits.items() if name not in hidden}
    best = max(merits, key=merits.__getitem__)
    matches = max((matches for matches, _ in shown.values()), default=-2)
    if matches <= 0 and matches < merits[best][0]:
        raise DataError(
            f"No visible sheet holds the table. To read the hidden sheet {best!r}, name it with "
            "--sheet."
        )
    return shown


def _merit(rows: sheets.Rows, expected: Collection[str]) -> Merit:
    """A sheet of notes may name the columns too, but has few rows below them."""
    if not (head := list(islice(_records(rows), HEAD_ROWS))):
        return -1, False
    start, matches = find_header(head, expected)
    return matches, len(head) - start > HEAD_ROWS // 2


def _records(rows: sheets.Rows) -> Iterator[RawRow]:
    every = (RawRow(line, list(map(_text, values))) for line, values in rows.items())
    return (record for record in every if "".join(record.cells).strip(BLANK))


def _text(value: object) -> str:
    """A formula leaves 0.3 as 0.30000000000000004, and a float32 as 0.300000011920929."""
    if isinstance(value, float) and not value.is_integer():
        shown = f"{value:.15g}"  # all that a sheet keeps
        if shown == f"{value:.11g}":
            value = float(shown)
        elif math.isclose(value, narrow := np.float32(value), rel_tol=1e-14):
            value = narrow
    return cell_text(value)
