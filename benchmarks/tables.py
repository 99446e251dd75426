"""The time that `scarf inspect` takes against reading, and how soon a bomb is refused."""

import gzip
import resource
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import pyarrow as pa

from benchmarks import datasets
from tests.servers import SCARF
from tests.training.data.test_file_forms import far_off_cell, one_string_in_every_cell, parquet_of
from training.inspection.config_file import config_text
from training.inspection.survey import survey

ROUNDS, CAP = 3, 2 << 30
BOMBS = {
    "gzip": lambda: gzip.compress(b"0,1\n" * (1 << 20)) * 1000,
    "workbook with one shared string": one_string_in_every_cell,
    "workbook with a far-off cell": far_off_cell,
    "Parquet with one string": lambda: parquet_of(
        pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 100_000])
    ),
    "Parquet with endless rows": lambda: parquet_of(pa.nulls(500_000_000, pa.int8())),
}


def seconds(work, *arguments) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def inspect(name: str) -> None:
    config_text(survey(datasets.path_of(name), datasets.DATASETS[name][1]))


def refusal(content: bytes) -> str:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content)
        started = time.perf_counter()
        done = subprocess.run(
            [SCARF, "inspect", file.name, "--target", "defaulted"],
            preexec_fn=partial(resource.setrlimit, resource.RLIMIT_AS, (CAP, CAP)),
            capture_output=True,
            text=True,
        )
    return f"{len(content):,} bytes, {time.perf_counter() - started:.1f} s: {done.stderr.strip()}"


if __name__ == "__main__":
    for name in datasets.DATASETS:
        read, whole = (
            min(seconds(work, name) for _ in range(ROUNDS)) for work in (datasets.load, inspect)
        )
        print(f"{name}: read in {read:.2f} s, inspected in {whole / read:.2f} times that")
    for name, make in BOMBS.items():
        print(f"{name}: {refusal(make())}")
