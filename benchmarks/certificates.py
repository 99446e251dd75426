"""The real trainer on books of known truth: how often does a false certificate go live?"""

import argparse
from collections import Counter
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed, parallel_config

from benchmarks import books
from model_store.check import against_itself
from model_store.findings import TrackRecord
from scarf_core.certification.certificate import Certificate
from scarf_core.decision import decide
from scarf_core.model import Model
from scarf_core.recalibration.refit import recalibrate
from scarf_core.recalibration.sample import History
from training.config import load_config
from training.data import code_frame, table_from_frame
from training.data.arrival import as_they_arrive
from training.data.files.typed import open_frame
from training.pipeline import train

LIMIT = 0.05
TREES = 100
LEDGER_ROWS = 18_000


class Run(NamedTuple):
    """`approved` is a share of what the best cut-off on the true risks would approve.

    `passed` and `is_false` speak of the tests, and `live` of the check that follows them.
    """

    passed: bool
    live: bool
    is_false: bool
    bad_rate: float
    approved: float
    doubts: tuple[str, ...]


def trained(book: books.Book, flags: dict, **settings):
    flags = {"target": "bad", "max_bad_rate": LIMIT, "trees": TREES} | flags | settings
    recent = flags.pop("applications", None)
    config = load_config(None, flags)
    table = table_from_frame(book.loans, config.rules())
    if recent is not None:
        table = as_they_arrive(table, open_frame(recent), None)
    return train(table, config.settings())


def judged(model: Model, certificate: Certificate, book: books.Book) -> Run:
    future = book.future.reindex(columns=list(model.schema.positions))
    approved = decide(model, code_frame(future, model.schema)).result.actions == 0
    bad_rate = float(book.risks[approved].mean()) if approved.any() else 0.0
    best = np.sum(np.sort(book.risks).cumsum() <= LIMIT * np.arange(1, len(approved) + 1))
    passed, live = certificate.passed, not any(against_itself("v1", TrackRecord(certificate)))
    doubts = tuple(doubt.kind for doubt in certificate.doubts)
    return Run(passed, live, passed and bad_rate > LIMIT, bad_rate, approved.sum() / best, doubts)


def on_book(name: str, flagged: bool, seed: int, **settings) -> Run:
    book = getattr(books, name)(np.random.default_rng([seed, 20]))
    version = trained(book, book.flags if flagged else {}, seed=seed, **settings)
    return judged(version.model, version.summary.certificate, book)


def after_a_shock(seed: int, **settings) -> Run:
    """Recalibrates on a ledger of approvals whose odds tripled for its last ninth."""
    rng = np.random.default_rng([seed, 21])
    parent = trained(books.independent(rng), {}, seed=seed, **settings)
    ledger, model = books.shocked_ledger(rng, LEDGER_ROWS), parent.model
    child = recalibrate(
        model,
        parent.fitted_rows,
        code_frame(ledger.loans, model.schema),
        ledger.loans["bad"].to_numpy(),
        "approved_only",
        model.layer.costs,
        parent.summary.certificate.asked,
        History(times=np.arange(LEDGER_ROWS, dtype=float)),
    )
    return judged(child.model, child.certificate, ledger)


CASES = {
    **{
        f"{name}{', flagged' * flagged}": (on_book, name, flagged)
        for name, flaggings in {
            "independent": [False],
            "immature": [False, True],
            "repeated": [False, True],
            "sampled": [True],
            "undersampled": [True],
            "doubling": [True],
            "tripling": [False],
            "leaking": [False, True],
            "refreshed": [True],
        }.items()
        for flagged in flaggings
    },
    "shock": (after_a_shock,),
}


def _alone(function, *arguments, **settings) -> Run:
    with parallel_config("sequential"):
        return function(*arguments, **settings)


def describe(runs: list[Run]) -> str:
    passed = [run for run in runs if run.passed]
    live = [run for run in runs if run.live]
    doubts = Counter(kind for run in runs for kind in run.doubts)
    shares = [run.approved for run in passed] or [0]
    return (
        f"live {len(live)}, false and live {sum(run.is_false for run in live)}, "
        f"false {sum(run.is_false for run in runs)}, passed {len(passed)}, "
        f"of which approve a third of the best {sum(share >= 1 / 3 for share in shares)} "
        f"(median {np.median(shares):.0%}), "
        f"true bad rate {np.mean([run.bad_rate for run in passed] or [0]):.1%}, "
        f"doubts {dict(doubts)}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--family")
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.runs)
    with Parallel(n_jobs=-1) as parallel:
        for case in given.cases:
            found = parallel(
                delayed(_alone)(*CASES[case], seed, family=given.family) for seed in seeds
            )
            print(f"{case}: {describe(found)}", flush=True)
