"""Which sessions have not ended. Each is a file in a store, whose time is that of its last use.

Every worker and replica shares the store, as a halt needs. The files are empty, so that an admin
can sign in and halt while the ledger is down or the disk is full.
"""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from app import limits
from app.access.sessions import Session, packed, sign, unpacked
from app.errors import SessionsUnavailableError
from model_store.files import ensure_file, restrict_folder

FOLDER = "sessions"
MOST_OF_ONE_PERSON = 50
PATIENCE_SECONDS = 5
_NAME_BYTES = 120  # so that a file's name stays under 255
Result = TypeVar("Result")


class Listed(NamedTuple):
    used: float
    began: int
    path: Path


class SessionFiles:
    """With several stores, a session is in the first that could take it."""

    def __init__(self, stores: Iterable[Path], idle_seconds: float) -> None:
        self._folders, self._idle_seconds = [store / FOLDER for store in stores], idle_seconds
        self._threads = ThreadPoolExecutor(4, "sessions")  # so that no flood delays a halt

    def prepare(self) -> None:
        """Makes the folders now, since a full disk takes an empty file but no new folder."""
        for folder in self._folders:
            self._threads.submit(_make, folder)  # `begin` tries again if it fails

    async def begin(self, session: Session, draft: bytes = b"") -> None:
        """`draft` is kept until `take_draft`, or the session's end."""

        def write() -> None:
            for old in self._listed()[_label(session.caller.name)][MOST_OF_ONE_PERSON - 1 :]:
                old.path.unlink(missing_ok=True)
            for path in self._paths(session):
                with suppress(OSError):
                    _make(path.parent)
                    ensure_file(path)
                    with suppress(OSError):
                        path.write_bytes(draft)
                    return
            raise SessionsUnavailableError

        await self._run(write)

    async def use(self, session: Session) -> bool:
        """False if it has ended. It never makes a file, so it cannot undo a sign-out."""

        def touch() -> bool:
            for path in self._paths(session):
                with suppress(OSError):
                    if not self._has_lapsed(path.stat().st_mtime, session.began):
                        os.utime(path)
                        return True
            return False

        return await self._run(touch)

    async def take_draft(self, session: Session) -> bytes:
        def take() -> bytes:
            for path in self._paths(session):
                with suppress(OSError):
                    draft = path.read_bytes()
                    os.truncate(path, 0)
                    return draft
            return b""

        return await self._run(take)

    async def end(self, session: Session) -> None:
        await self._run(lambda: _remove(self._paths(session)))

    async def end_all_of(self, name: str) -> bool:
        """False if there were none."""
        found = (await self._run(self._listed))[_label(name)]
        await self._run(lambda: _remove(listed.path for listed in found))
        return bool(found)

    async def by_person(self) -> dict[str, list[Listed]]:
        found = (await self._run(self._listed)).items()
        return dict(sorted((unpacked(label).decode(), sessions) for label, sessions in found))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _listed(self) -> dict[str, list[Listed]]:
        """By label, with the last used first. It removes those that have lapsed."""
        found = defaultdict(list)
        for folder in filter(os.path.isdir, self._folders):
            for path in folder.glob("*.*.*"):
                with suppress(OSError, ValueError):
                    began, _, label = path.name.split(".")
                    if self._has_lapsed(used := path.stat().st_mtime, int(began)):
                        path.unlink()
                    else:
                        found[label].append(Listed(used, int(began), path))
        for sessions in found.values():
            sessions.sort(reverse=True)
        return found

    def _paths(self, session: Session) -> list[Path]:
        """The name gives away nothing from which the cookie could be made."""
        mark = sign(session.key, "file", session.terms)[:32]
        name = f"{session.began}.{mark}.{_label(session.caller.name)}"
        return [folder / name for folder in self._folders]

    def _has_lapsed(self, used: float, began: int) -> bool:
        return time.time() > min(used + self._idle_seconds, began + limits.SESSION_SECONDS)

    async def _run(self, work: Callable[[], Result]) -> Result:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except OSError:  # which a timeout is too
            raise SessionsUnavailableError from None


def _make(folder: Path) -> None:
    with suppress(FileExistsError):
        folder.mkdir(0o700)
        restrict_folder(folder)


def _label(name: str) -> str:
    return packed(name.encode()[:_NAME_BYTES].decode(errors="ignore").encode())


def _remove(paths: Iterable[Path]) -> None:
    for path in filter(os.path.exists, paths):
        path.unlink(missing_ok=True)
