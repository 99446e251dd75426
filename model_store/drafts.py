"""Output that appears whole or not at all, and that nobody else can read meanwhile."""

import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from model_store.files import sync_folder
from scarf_core.errors import SettingsError

_unfinished: set[Path] = set()


def check_replaceable(path: Path, is_earlier_result: Callable[[Path], bool]) -> None:
    """A command may write over an earlier result, and over nothing else."""
    with _reporting_faults(path):
        if path.is_file() and path.stat().st_size and not is_earlier_result(path):
            raise SettingsError(
                f"{path} already exists, and is not an earlier result, so it may hold data or "
                "someone's work. Choose another name, or remove it."
            )


@contextmanager
def drafted_file(path: Path, private: bool = True) -> Iterator[BinaryIO]:
    """The file stays its owner's alone, unless it is not `private` and so follows the umask."""
    with _reporting_faults(path):
        if path.exists() and not path.is_file():
            raise SettingsError(f"{path} is a folder or a device. Give the name of a file.")
    with drafted(path) as draft:
        draft.touch(0o600 if private else 0o666)
        with draft.open("wb") as file:
            yield file


@contextmanager
def drafted(path: Path, parents: bool = False) -> Iterator[Path]:
    """Where to make a file or a folder, which is synced and moved to `path` if the block ends."""
    with _reporting_faults(path):
        target = path.resolve()
        if parents:
            target.parent.mkdir(parents=True, exist_ok=True)
        with _scratch_folder(target.parent) as scratch:
            draft = scratch / "draft"
            yield draft
            for part in (*draft.rglob("*"), draft):
                sync_folder(part)  # it syncs a file too
            draft.replace(target)
        with suppress(PermissionError):  # a drop folder can be written but not read
            sync_folder(target.parent)


@contextmanager
def _reporting_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingsError(
            f"Cannot write {path}: {error.strerror}. "
            "Check that its folder exists, is writable and has room."
        ) from None


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    folder = parent / f".{uuid4().hex}.part"
    with ExitStack() as undo:
        for number in (signal.SIGTERM, signal.SIGHUP):
            would_kill = signal.getsignal(number) == signal.SIG_DFL
            if would_kill and threading.current_thread() is threading.main_thread():
                undo.callback(signal.signal, number, signal.signal(number, _discard_and_die))
        _unfinished.add(folder)
        undo.callback(_unfinished.discard, folder)
        undo.callback(shutil.rmtree, folder, ignore_errors=True)
        folder.mkdir(0o700)
        yield folder


def _discard_and_die(number: int, _frame: object) -> None:
    """Exits at once, since an exception could be swallowed, or would wait for busy threads."""
    for folder in list(_unfinished):
        shutil.rmtree(folder, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process survives its own signal
