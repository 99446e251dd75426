"""What a robustness budget of 0.1 adds to a decision of the default Taiwan forest."""

import time
from dataclasses import replace

from benchmarks import datasets
from scarf_core.arrays import Floats
from scarf_core.decision import decide
from scarf_core.model import Model
from scarf_core.scorer import Scorer
from training.pipeline import train
from training.settings import Settings

ROWS = 1024


def microseconds(model: Model, rows: Floats, batch: int) -> tuple[float, float]:
    """For each row: `decide` alone, and the whole answer with its reasons and radius."""
    scorer, times = Scorer(model), []
    for run in (lambda own: decide(model, own), scorer.answer):
        passes = []
        for _ in range(3):
            started = time.thread_time()
            for at in range(0, len(rows), batch):
                run(rows[at : at + batch])
            passes.append(time.thread_time() - started)
        times.append(min(passes) / len(rows) * 1e6)
    return times[0], times[1]


def compare(guarded: Model, rows: Floats) -> None:
    for batch in (1, ROWS):
        plain = microseconds(replace(guarded, robustness=None), rows, batch)
        slower = microseconds(guarded, rows, batch)
        for name, before, after in zip(("decide", "answer"), plain, slower, strict=True):
            print(f"{name}, batch {batch}: {before:.0f} -> {after:.0f} us, {after / before:.1f}x")


if __name__ == "__main__":
    table = datasets.load("taiwan")
    compare(train(table, Settings(family="forest", robust_budget=0.1)).model, table.rows[:ROWS])
