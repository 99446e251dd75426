"""Copies a store that is in use into a folder that is itself a store."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from app.ledger.ownership import LEDGER_FILE, LINK_FILE, read_link
from app.ledger.snapshot import Tally, copy_ledger
from model_store import ModelStore
from model_store.drafts import drafted
from model_store.errors import DamagedVersionError, StoreError
from model_store.reader import FINDINGS_FILE, HALT_FILE, STATE_FILE
from scarf_core.errors import SettingsError

_STATE_FILES = (STATE_FILE, HALT_FILE, FINDINGS_FILE, LINK_FILE)


@dataclass(frozen=True)
class Backup:
    """`decisions` is None if the store holds no ledger. `warnings` are faults of the store."""

    versions: list[str]
    decisions: int | None
    warnings: list[str]


def back_up(store: ModelStore, out: Path) -> Backup:
    """Takes no lock, and so holds up no halt. The order of copying keeps it consistent.

    Versions never change, and each exists before a decision or the state names it, so they go last.
    """
    ledger, link = store.root / LEDGER_FILE, read_link(store.root)
    if not store.names() and not ledger.exists():
        raise SettingsError(f"The store {store.root} has nothing to back up. Check --store.")
    with drafted(out, parents=True) as draft:
        if out.is_mount() or (out.exists() and (not out.is_dir() or any(out.iterdir()))):
            raise SettingsError(f"{out} is in use. Name a new folder, such as one for each day.")
        draft.mkdir()
        originals = {path: path.stat() for path in (store.root, ledger) if path.exists()}
        # Beside a ledger in PostgreSQL, a SQLite file is only left over from before.
        is_in_use = ledger in originals and not (link and link.database == "postgresql")
        made_by = copy_ledger(ledger, draft / LEDGER_FILE) if is_in_use else None
        for name in _STATE_FILES:
            _copy(store.root / name, draft)
        for name in store.names():
            _copy(store.root / name, draft)
        for path, before in originals.items():
            if not path.exists() or not os.path.samestat(before, path.stat()):
                raise StoreError(f"{path} was replaced meanwhile, so no backup was made.")
        for path in (draft, *draft.rglob("*")):
            path.chmod(0o700 if path.is_dir() else 0o600)
        copy = ModelStore(draft)
        decisions = None if made_by is None else sum(made_by.values())
        return Backup(copy.names(), decisions, _faults(copy, made_by or {}))


def _copy(source: Path, folder: Path) -> None:
    try:
        if source.is_dir():
            (folder / source.name).mkdir()
            for part in source.iterdir():
                _copy(part, folder / source.name)
        elif source.exists():
            shutil.copyfile(source, folder / source.name)
    except OSError as error:
        raise StoreError(f"Cannot copy {source}: {error.strerror}. No backup was made.") from None


def _faults(copy: ModelStore, made_by: Tally) -> list[str]:
    """A store that is damaged in one part still deserves a backup of the rest."""
    whole: set[tuple[str, str | None]] = set()
    faults = []
    for name in copy.names():
        try:
            whole |= {(name, mark) for mark in copy.load(name).summary.ledger_marks}
        except DamagedVersionError:
            faults.append(f"Version {name} cannot be loaded. See `scarf models show {name}`.")
    try:
        if copy.describe()["champion"] is None:
            faults.append("The store names no champion, so a restored copy will decide nothing.")
    except StoreError:
        faults.append("The store's state cannot be read. See `scarf models list`.")
    return faults + [
        f"The store no longer holds the {name} that made {count:,} decision(s), so they will "
        "not replay."
        for (name, checksum), count in made_by.items()
        if (name, checksum) not in whole
    ]
