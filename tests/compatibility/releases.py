"""Installs an earlier release from this repository's history, and runs it."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests import servers
from tests.real_data import unavailable

REPOSITORY = Path(__file__).parents[2]


def install(commit, folder):
    """Gives a context manager, in which every new process, `scarf` included, runs that release."""
    source, installed = folder / "source.tar", folder / "installed"
    archive = ["git", "-C", REPOSITORY, "archive", "--prefix=scarf/", "--output", source, commit]
    if not shutil.which("git") or subprocess.run(archive, capture_output=True).returncode:
        unavailable(f"commit {commit}, an earlier release, is not in this checkout's history")
    python("-m", "pip", "install", "--quiet", "--no-deps", "--target", installed, source)

    @contextmanager
    def running():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(servers, "SCARF", installed / "bin" / "scarf")
            patch.setenv("PYTHONPATH", str(installed))
            patch.setenv("NUMBA_CACHE_DIR", str(folder / "kernels"))
            # Its kernels are compiled anew for a few rows. They give the same bits unoptimised.
            patch.setenv("NUMBA_OPT", "0")
            patch.chdir(folder)  # since Python looks in the working directory first
            yield

    # Today's code is installed too, and would pass every test against itself.
    packages = "app, model_store, scarf_core, training"
    with running():
        files = python("-c", f"import {packages}\nfor part in {packages}: print(part.__file__)")
    assert {Path(file).parents[1] for file in files.splitlines()} == {installed}
    return running


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def scarf(*arguments, **settings):
    done = servers.run_scarf(*arguments, "--json", **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def post(server, path, body=None, key=None):
    reply = server.http.post(path, json=body, headers={"Idempotency-Key": key} if key else {})
    assert reply.is_success, reply.text
    return reply


def version_files(store):
    return {path: path.read_bytes() for path in store.glob("v*/*")}


def assert_keeps(found, released):
    """Exactly, but for fields that later releases added."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert_keeps(found[key], value)
    elif isinstance(released, list):
        for item, value in zip(found, released, strict=True):
            assert_keeps(item, value)
    else:
        assert found == released
