"""A study's folder, which keeps each finished unit so that an interrupted run can go on."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from model_store.files import locked, replace_file
from model_store.version import library_versions
from scarf_core.errors import SettingsError
from training.data import LoanTable
from training.study.design import Design, Unit
from training.study.unit import UnitRecords

MANIFEST = "study.json"


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    def load(self, unit: Unit) -> UnitRecords | None:
        """None for a unit that is still to run, or whose file was damaged."""
        try:
            findings: UnitRecords = json.loads(self._file(unit).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return findings

    def save(self, unit: Unit, findings: UnitRecords) -> None:
        replace_file(self._file(unit), json.dumps(findings, allow_nan=False).encode())

    def _file(self, unit: Unit) -> Path:
        return self.path / "units" / f"{unit.seed}-{unit.training}-{unit.model}.json"


@contextmanager
def opened(path: Path, table: LoanTable, design: Design) -> Iterator[StudyFolder]:
    """Holds the folder for one run. Seeds and models may differ between runs, and nothing else."""
    busy = SettingsError(f"Another benchmark is writing to {path}. Wait, or use another --out.")
    try:
        path.mkdir(parents=True, exist_ok=True)
        if not (path / MANIFEST).exists() and any(path.glob("[!.]*")):
            raise SettingsError(f"{path} holds other files. Give --out a new or empty folder.")
        with locked(path / ".lock", busy, wait_seconds=0):
            _claim(path / MANIFEST, _identity(table, design))
            (path / "units").mkdir(exist_ok=True)
            yield StudyFolder(path)
    except OSError as error:
        raise SettingsError(
            f"Cannot write the study to {path}: {error.strerror}. "
            "Give --out a writable folder with room."
        ) from None


def _identity(table: LoanTable, design: Design) -> dict[str, Any]:
    coded = hashlib.sha256(repr(table.schema).encode())
    for array in (table.rows, table.labels, table.dates):
        coded.update(b"" if array is None else array.tobytes())
    settings, free = asdict(design.settings), ("seed", "reasons", "labels")
    return {
        "data": {"file_sha256": table.sha256, "coded_sha256": coded.hexdigest()},
        **{name: value for name, value in settings.items() if name not in free},
        "regimes": design.regimes,
        "subsample": design.subsample,
        "held_rows": design.held_rows,
        "ablations": design.ablations,
        "libraries": library_versions(),
    }


def _claim(manifest: Path, identity: dict[str, Any]) -> None:
    content = json.dumps(identity, indent=2)
    if not manifest.exists():
        replace_file(manifest, content.encode())
        return
    try:
        found = dict(json.loads(manifest.read_bytes()))
    except (ValueError, TypeError):
        raise SettingsError(f"{manifest} is damaged. Use another --out.") from None
    if changed := [key for key, value in json.loads(content).items() if found.get(key) != value]:
        raise SettingsError(
            f"{manifest.parent} holds a study that differs in: {', '.join(changed)}. "
            "Repeat its command to resume it, or use another --out."
        )
