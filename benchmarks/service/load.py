"""Closed-loop load from `wrk`, cycling through a file of bodies."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

TOKEN = "token-for-benchmarks"


class Load(NamedTuple):
    calls: int
    per_second: float
    p50_ms: float
    p99_ms: float

    def __str__(self) -> str:
        return f"{self.per_second:7,.0f}/s  p50 {self.p50_ms:7.2f} ms  p99 {self.p99_ms:7.2f} ms"


def drive(url: str, bodies: Path, connections: int, seconds: int) -> Load:
    """Any call that fails spoils the run."""
    script = Path(__file__).with_name("bodies.lua")
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", script]
    done = subprocess.run(
        ["wrk", *options, url, "--", bodies, TOKEN], capture_output=True, text=True, check=True
    )
    calls, failures, microseconds, p50, p99 = json.loads(done.stdout.splitlines()[-1])
    if failures or not calls:
        raise RuntimeError(f"{failures} of {calls} calls to {url} failed")
    return Load(calls, calls / microseconds * 1e6, p50 / 1000, p99 / 1000)
