"""Runs one of the service benchmarks."""

import argparse
from pathlib import Path

from benchmarks.service import (
    backup,
    comparison,
    derived,
    endurance,
    overload,
    products,
    ratio,
    seals,
    webhooks,
    workshop,
)

RUNS = {
    "comparison": comparison.run,
    "derived": derived.run,
    "endurance": endurance.run,
    "overload": overload.run,
    "products": products.run,
    "ratio": ratio.run,
    "seals": seals.run,
    "webhooks": webhooks.run,
    "backup": backup.run,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", nargs="?", choices=RUNS, default="comparison")
parser.add_argument("--folder", type=Path, default=Path("build/service-benchmark"))
arguments = parser.parse_args()
folder = arguments.folder.resolve()
workshop.prepare(folder)
RUNS[arguments.run](folder)
