"""Results and plain tables, and progress bars and warnings on standard error."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TimeElapsedColumn

from scarf_core.spelling import printable


def plain_console(stderr: bool = False) -> Console:
    """A console that prints a user's text as it is, and never reads it as markup."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_result(found: dict[str, Any], lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        print(json.dumps(found, allow_nan=False))
    else:
        plain_console().print("\n".join(lines))


def warn(messages: Iterable[str]) -> None:
    console = plain_console(stderr=True)
    for message in messages:
        console.print(f"Warning: {message}", style="yellow")


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first column to the left, and the figures to the right."""
    shown = [[*map(printable, row)] for row in rows]
    first, *widths = (max(map(len, cells)) for cells in zip(*shown, strict=True))
    for title, *cells in shown:
        figures = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        yield "  ".join(["", title.ljust(first), *figures])


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function to report progress to. A log file gets one line a step in place of bars."""
    console = plain_console(stderr=True)
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    tasks: dict[str, TaskID] = {}
    with Progress(
        *columns, console=console, disable=not console.is_terminal, redirect_stdout=False
    ) as bars:

        def report(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step, total=None)
                if not console.is_terminal:
                    console.print(f"{step}...")
            bars.update(tasks[step], completed=done, total=total or None)

        yield report
