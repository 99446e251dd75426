"""Brings the manifest of an older format up to date, in memory. Stored files never change."""

from collections.abc import Callable
from typing import Any

Manifest = dict[str, Any]


def _from_format_1(manifest: Manifest) -> None:
    model = manifest["model"]
    model["layer"] = model.pop("rule")


_STEPS: tuple[Callable[[Manifest], None], ...] = (_from_format_1,)
FORMAT = len(_STEPS) + 1


def upgrade(manifest: Manifest) -> None:
    found = manifest.pop("format")
    if type(found) is not int or found < 1:
        raise ValueError("its format is not a number from 1")
    for step in _STEPS[found - 1 :]:
        step(manifest)
