"""Public data sets that are not part of the project: `SCARF_TEST_DATA` names their folder."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("SCARF_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def unavailable(reason):
    """Skip on a developer's machine, but never in CI."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def real_file(name):
    if not (FOLDER / name).exists():
        unavailable(f"{name} is not in {FOLDER}; set SCARF_TEST_DATA")
    return FOLDER / name
