"""Progress bars and warnings, on standard error."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TimeElapsedColumn


def plain_console(stderr: bool = False) -> Console:
    """A console that takes no user's text for markup."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def warn(messages: Iterable[str]) -> None:
    console = plain_console(stderr=True)
    for message in messages:
        console.print(f"Warning: {message}", style="yellow")


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yields a `training.progress.Progress`. A log file gets one line a step in place of bars."""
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
