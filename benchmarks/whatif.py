"""`scarf whatif`: how often its intervals and forecasts hold, and how long it takes."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from benchmarks import books, datasets
from benchmarks.certificates import trained
from model_store import Version
from scarf_core.costs import Cost
from scarf_core.decision import decide
from scarf_core.schema import BAD, GOOD
from training.data import code_frame
from training.whatif.figures import keys_for
from training.whatif.sample import stored_sample
from training.whatif.strategy import strategy

BOOKS = ("independent", "immature", "repeated", "sampled", "graded")
GRADES = ("a", "b", "c", "d")
LIMITS = {"max_bad_rate": (0.015, 0.02, 0.03, 0.04), "max_error": (0.1, 0.15, 0.2, 0.25)}
# A small, untuned forest. The intervals do not depend on how good the model is.
FOREST = {"leaf_size": 15, "columns": "plain", "masked_share": 0.2, "splits": "random"}
QUICK = {"family": "forest", "trees": 40, "forest": FOREST | {"split_share": 0.35, "nudge": 0.1}}


class Run(NamedTuple):
    """`covered` has an entry for each row of the table. `verdict` is on the version's own limit."""

    covered: list[bool]
    verdict: str
    certified: bool


def graded(rng: np.random.Generator, rows: int = books.LOANS) -> books.Book:
    """Four classes. `risks` has the true chance of each."""
    frame, log_odds = books.applicants(rows + books.FUTURE, rng)
    chances = softmax(np.outer(log_odds + 2, [-2.2, -0.7, 0.7, 2.2]) + np.array([-2, 0, 0, -2]), 1)
    drawn = (rng.random((rows, 1)) > chances[:rows, :-1].cumsum(axis=1)).sum(axis=1)
    loans = frame[:rows].assign(grade=np.array(GRADES)[drawn])
    flags = {"target": "grade", "classes": list(GRADES)}
    return books.Book(loans, frame[rows:], chances[rows:], flags)


def true_rates(version: Version, book: books.Book, rows: list[dict]) -> list[float | None]:
    """Of the mistakes that each row's cut-off would make on the next applicants."""
    schema = version.model.schema
    future = book.future.reindex(columns=list(schema.positions))
    decisions = decide(version.model, code_frame(future, schema))
    (probabilities, _), actions = decisions.assessment.expected, decisions.result.actions
    if schema.is_binary:
        risks, truths, today = probabilities[:, BAD], book.risks, actions == GOOD
    else:
        risks, today = 1 - probabilities.max(axis=1), actions < len(GRADES)
        truths = 1 - book.risks[np.arange(len(risks)), probabilities.argmax(axis=1)]
    free = decisions.assessment.gate == 0
    through = (today if row["current"] else free & (risks <= row["cut_off"]) for row in rows)
    return [truths[own].mean() if own.any() else None for own in through]


def on_book(name: str, seed: int, **settings) -> Run:
    book = (graded if name == "graded" else getattr(books, name))(np.random.default_rng([seed, 16]))
    keys = keys_for(len(book.flags.get("classes", (GOOD, BAD))))
    limits = {"max_bad_rate": None} | {keys.limit: LIMITS[keys.limit][seed % 4]}
    version = trained(book, book.flags, seed=seed, **limits, **settings)
    costs, certificate = version.model.layer.costs, version.summary.certificate
    sample = stored_sample(version, None)
    # Other costs make it forecast the limit afresh, and so small a change alters nothing else.
    nudged = costs.changed(review=Cost(costs.review.fixed + 1e-12))
    found = strategy(version, sample, nudged, certificate.asked, book.flags)
    rows = [row for row in found["cut_offs"] if row[keys.taken]]
    covered = [
        row[f"{keys.rate}_low"] <= truth <= row[f"{keys.rate}_high"]
        for row, truth in zip(rows, true_rates(version, book, rows), strict=True)
        if truth is not None
    ]
    return Run(covered, found["proposal"]["certifies"], certificate.status == "certified")


def coverage(kinds: list[str], count: int, **settings) -> None:
    verdicts, passed = Counter(), Counter()
    for name in kinds:
        runs = [on_book(name, seed, **settings) for seed in range(count)]
        shares = [np.mean(run.covered) for run in runs]
        error = np.std(shares, ddof=1) / np.sqrt(count)
        print(f"{name}: {np.mean(shares):.1%} covered, standard error {error:.1%}", flush=True)
        verdicts.update(run.verdict for run in runs)
        passed.update(run.verdict for run in runs if run.certified)
    for verdict, runs in verdicts.items():
        print(f"{verdict}: {passed[verdict]} of {runs} certified")


def speed(store: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table, copy = datasets.path_of("gmsc"), Path(folder) / "copy.csv"
        copy.write_bytes(table.read_bytes() + b"\n")

        def run(*arguments) -> tuple[float, float]:
            command = [Path(sys.executable).with_name("scarf"), *arguments]
            start, before = time.perf_counter(), sum(os.times()[2:4])
            subprocess.run([*command, "--store", store or folder], check=True, capture_output=True)
            return time.perf_counter() - start, sum(os.times()[2:4]) - before

        if store is None:
            run("train", table, "--target=SeriousDlqin2yrs", "--max-bad-rate=0.025", "--promote")
        for name, arguments in {
            "the version alone": [],
            "other costs and a limit": ["--cost-bad-approval=10", "--max-bad-rate=0.02"],
            "two limits": ["--max-bad-rate=0.02", "--max-referral-rate=0.2"],
            "with the page": ["--out", Path(folder) / "whatif.html"],
            "with its training table": [table],
            "with a copy, which it must read": [copy],
        }.items():
            wall, cpu = np.median([run("whatif", *arguments) for _ in range(3)], axis=0)
            print(f"{name}: {wall:.2f} s, {cpu:.2f} s of CPU", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["coverage", "speed"])
    parser.add_argument("--kinds", nargs="+", choices=BOOKS, default=BOOKS[:-1])
    parser.add_argument("--books", type=int, default=40, help="of each kind")
    parser.add_argument("--store", type=Path, help="one whose champion is of Give Me Some Credit")
    asked = parser.parse_args()
    coverage(asked.kinds, asked.books, **QUICK) if asked.what == "coverage" else speed(asked.store)
