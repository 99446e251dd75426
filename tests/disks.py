"""A real file system that is small enough to fill."""

import errno
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.real_data import unavailable


@contextmanager
def small_disk(megabytes):
    """Gives an empty folder on it. Mounting needs root, which a hosted runner has through sudo."""
    as_root = ["sudo"] if os.geteuid() and os.environ.get("CI") else []
    with tempfile.TemporaryDirectory(prefix="scarf-disk-") as point:
        mount = [*as_root, "mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", point]
        done = subprocess.run(mount, capture_output=True, text=True)
        if done.returncode:
            unavailable(f"a tmpfs cannot be mounted: {done.stderr}")
        try:
            (folder := Path(point, "disk")).mkdir()
            yield folder
        finally:
            subprocess.run([*as_root, "umount", "--lazy", point], check=True)


@contextmanager
def filled(folder):
    """Within this block, the disk of `small_disk` has not a byte to spare."""
    with tempfile.TemporaryFile(dir=folder.parent, buffering=0) as filler:
        try:
            while True:
                filler.write(bytes(65536))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        yield
