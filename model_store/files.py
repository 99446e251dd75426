"""Durable writes, and the lock that orders changes to a store."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def write_synced(path: Path, content: bytes | memoryview) -> None:
    with path.open("wb") as file:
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
    write_synced(temporary, content)
    temporary.replace(path)
    sync_folder(path.parent)


@contextmanager
def locked(path: Path, busy: Exception, wait_seconds: float = 60) -> Iterator[None]:
    """Hold an exclusive lock, or raise `busy`. The system releases it if the process dies."""
    deadline = time.monotonic() + wait_seconds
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
