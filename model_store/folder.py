"""A version's folder: `manifest.json`, its checksum, and one `.npy` file for each array."""

import hashlib
import io
import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from model_store import codec
from model_store.errors import DamagedVersionError
from model_store.files import restrict_folder, sync_folder, write_synced
from model_store.migrations import FORMAT, upgrade
from model_store.version import Outline, Summary, Version
from scarf_core.arrays import AnyArray, Hashes
from scarf_core.arrays.checks import require
from scarf_core.errors import SettingsError

MANIFEST, CHECKSUM = "manifest.json", "manifest.sha256"
_ARRAY_NAME = re.compile(r"[a-z_][a-z0-9_.]*")
# NumPy parses a header as Python source, which fails in too many ways to catch.
_ARRAY_HEADER = re.compile(
    rb"\x93NUMPY\x01\x00(?s:..)\{'descr': '([<>|](?:b1|[iu][1248]|f[48]))', "
    rb"'fortran_order': (True|False), 'shape': \(([0-9, ]*)\), \} *\n"
)


def write_version(folder: Path, version: Version) -> None:
    restrict_folder(folder)
    arrays: dict[str, AnyArray] = {}
    manifest = {"format": FORMAT} | codec.flatten(version, "version", arrays)
    del manifest["summary"]["checksum"], manifest["summary"]["format"]  # known on reading
    manifest["checksums"] = {}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.lib.format.write_array(buffer, array, version=(1, 0), allow_pickle=False)
        write_synced(folder / f"{name}.npy", buffer.getbuffer())
        manifest["checksums"][name] = hashlib.sha256(buffer.getbuffer()).hexdigest()
    text = json.dumps(manifest, indent=1, allow_nan=False).encode()
    write_synced(folder / MANIFEST, text)
    write_synced(folder / CHECKSUM, f"{hashlib.sha256(text).hexdigest()}  {MANIFEST}\n".encode())
    sync_folder(folder)


def read_version(folder: Path) -> Version:
    with _reading(folder) as manifest:
        return codec.build_version(manifest, lambda name: _read_array(folder, manifest, name))


def read_outline(folder: Path) -> Outline:
    with _reading(folder) as manifest:
        return codec.build_outline(manifest, lambda name: _read_array(folder, manifest, name))


def read_summary(folder: Path) -> Summary:
    with _reading(folder) as manifest:
        return codec.build_summary(manifest)


def read_checksum(folder: Path) -> str:
    try:
        return (folder / CHECKSUM).read_text("ascii").split()[0]
    except (OSError, ValueError, IndexError) as error:
        raise _damaged(folder, error) from error


def read_certification_rows(folder: Path) -> Hashes:
    with _reading(folder) as manifest:
        return _read_array(folder, manifest, manifest["certification_rows"][codec.ARRAY_KEY])


@contextmanager
def _reading(folder: Path) -> Iterator[dict[str, Any]]:
    """The checked manifest. Whatever goes wrong in using it means a damaged version."""
    try:
        text = (folder / MANIFEST).read_bytes()
        manifest = json.loads(text)
        if manifest["format"] > FORMAT:
            raise DamagedVersionError(
                f"Version {folder.name} has format {manifest['format']}, and this release reads "
                f"formats up to {FORMAT}. Upgrade SCARF."
            )
        recorded, written = read_checksum(folder), manifest["format"]
        require(hashlib.sha256(text).hexdigest() == recorded, f"{MANIFEST} fails its checksum")
        upgrade(manifest)
        # A folder copied from another store takes the name that it was given here.
        manifest["summary"] |= {"name": folder.name, "checksum": recorded, "format": written}
        codec.require_plain_json(manifest)
        yield manifest
    except codec.UnknownPartError as error:
        raise DamagedVersionError(
            f"Version {folder.name} has {str(error)[:60]!r}, which this release does not know and "
            "so could not honour. Upgrade SCARF."
        ) from error
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
        SettingsError,
    ) as error:
        raise _damaged(folder, error) from error


def _damaged(folder: Path, error: Exception) -> DamagedVersionError:
    if isinstance(error, PermissionError):
        return DamagedVersionError(
            f"This account may not read version {folder.name}. Use the account that owns the "
            "store, or share the store with a group."
        )
    cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
    return DamagedVersionError(
        f"Version {folder.name} is damaged or incomplete ({cause}). "
        "Restore it from a backup, or train again."
    )


def _read_array(folder: Path, manifest: dict[str, Any], name: str) -> AnyArray:
    require(_ARRAY_NAME.fullmatch(name), "an array has an unusable name")
    content = (folder / f"{name}.npy").read_bytes()
    matches = hashlib.sha256(content).hexdigest() == manifest["checksums"][name]
    require(matches, f"{name}.npy fails its checksum")
    header = _ARRAY_HEADER.match(content)
    if header is None:
        raise ValueError(f"{name}.npy is not a plain array of numbers")
    dtype, shape = np.dtype(header[1].decode()), [int(n) for n in re.findall(rb"\d+", header[3])]
    whole = math.prod(shape) * dtype.itemsize == len(content) - header.end()
    require(whole, f"{name}.npy does not match its header")
    cells = np.frombuffer(content, dtype, offset=header.end())
    return cells.reshape(shape, order="F" if header[2] == b"True" else "C").copy()
