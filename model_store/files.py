"""Durable writes, and the lock that orders changes to a store."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from model_store.permissions import follow_folder


@contextmanager
def _created(path: Path) -> Iterator[BinaryIO]:
    """A file that did not exist, so that no link can lead root to give another one away."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        follow_folder(file.fileno(), path.parent)
        yield file


def ensure_file(path: Path) -> None:
    """Makes an empty file if there is none. One that exists is not even opened."""
    with suppress(FileExistsError), _created(path):
        pass


def restrict_folder(folder: Path) -> None:
    """Gives a new folder inside a store the permissions that a new file would get."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        follow_folder(descriptor, folder.parent)
    finally:
        os.close(descriptor)


def write_synced(path: Path, content: bytes | memoryview) -> None:
    with _created(path) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_file(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, never a part. The caller holds the lock."""
    temporary = path.with_name(f".{path.name}.new")
    temporary.unlink(missing_ok=True)  # left by a killed writer
    write_synced(temporary, content)
    temporary.replace(path)
    sync_folder(path.parent)


@contextmanager
def locked(path: Path, busy: Exception, wait_seconds: float = 60) -> Iterator[None]:
    """Hold an exclusive lock, or raise `busy`. The system releases it if the process dies."""
    deadline = time.monotonic() + wait_seconds
    ensure_file(path)
    with path.open("a") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise busy from None
                time.sleep(0.01)
        yield
