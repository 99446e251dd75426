"""A headless Chromium that can reach no host but this one."""

import json
import os
import shutil
import subprocess
from typing import NamedTuple

from tests.real_data import unavailable

QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server --virtual-time-budget=20000"
)


class Visit(NamedTuple):
    page: str
    log: str
    requested: set[str]


def visit(url, folder):
    """The page once its scripts have run, the browser's log, and what the page asked for."""
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        unavailable("chromium is not installed")
    network = folder / "net.json"
    flags = [*QUIET.split(), *["--no-sandbox"] * (os.geteuid() == 0)]
    flags += [f"--user-data-dir={folder / 'profile'}", f"--log-net-log={network}"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--enable-logging=stderr"]
    shown = subprocess.run(
        [browser, *flags, "--dump-dom", url],
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
    )
    events = [own.get("params", {}) for own in json.loads(network.read_bytes())["events"]]
    # The browser's own errands have no initiator, and a page's requests do.
    by_page = [own for own in events if own.get("initiator") not in (None, "not an origin")]
    return Visit(shown.stdout, shown.stderr, {own["url"] for own in by_page})
