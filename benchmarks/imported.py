"""A lender's own trees: agreement and speed against their library, reasons, and the guarantee."""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.kernel import BATCH, race
from benchmarks.reasons import LEAST_DROP, share_of_best
from scarf_core.certification.limits import Limits
from scarf_core.decision import decide
from scarf_core.schema import GOOD
from tests import lenders_models
from training import pipeline
from training.settings import Settings

LIBRARIES = ("lightgbm", "xgboost")
SIZES = ({"trees": 100}, {"trees": 1000, "learning_rate": 0.02})
LIMIT, APPLICANTS, LOANS = 0.05, 20_000, 4000


def lenders(name: str, library: str, **settings: float):
    """A model of the table's first half, and the second half as training reads it."""
    loans, labels = lenders_models.credit_table(name)
    old, new = np.array_split(np.random.default_rng(0).permutation(len(labels)), 2)
    model = lenders_models.fit(library, loans.iloc[old], labels[old], **settings)
    with tempfile.TemporaryDirectory() as folder:
        table = lenders_models.imported(model, loans.iloc[new], labels[new], Path(folder))
    return model, loans.iloc[new], table


def agreement() -> bool:
    gaps = []
    for name in lenders_models.CREDIT_TABLES:
        for library in LIBRARIES:
            model, loans, table = lenders(name, library, trees=300)
            loans = pd.concat([loans, lenders_models.beside_every_split(model, loans)])
            ours = lenders_models.our_scores(table, loans)
            gaps.append(np.abs(ours - model.predict_proba(loans)[:, 1]).max())
            print(f"{name}, {library}: at most {gaps[-1]:.1e} apart on {len(loans):,} rows")
    return max(gaps) < 1e-6


def speed() -> bool:
    """From coded values to a probability. Each library gets an array and its fastest call."""
    ratios = []
    for name in ("taiwan.csv", "lending_club_2018.csv.gz"):
        for library, size in ((library, size) for library in LIBRARIES for size in SIZES):
            model, loans, table = lenders(name, library, **size)
            reading = table.imported.reading
            bins, family = reading.bins, reading.family(1.0, 0.0)
            coded = loans.apply(
                lambda c: c.cat.codes.where(c.notna()) if c.dtype == "category" else c
            )
            if library == "lightgbm":
                peer = partial(model.booster_.predict, num_threads=1)
            else:
                peer = partial(model.get_booster().inplace_predict, validate_features=False)
            print(f"{name}, {size['trees']} trees")
            for at_once, wanted in ((1, 4), (BATCH, 2)):
                ours = partial(lambda f, b, rows: f.predict(b.of(rows)), family, bins)
                ratios.append(
                    race(library, ours, peer, table.rows, at_once, coded.to_numpy()) / wanted
                )
    return min(ratios) >= 1


def reasons() -> bool:
    names = ("taiwan.csv", "give_me_some_credit.csv")
    tables = (
        (f"{n}, {library}", lenders(n, library, trees=100)[2])
        for n in names
        for library in LIBRARIES
    )
    return min(share_of_best(*named) for named in tables) >= LEAST_DROP


def false_certificates(library: str, runs: int, on_fitted_rows: bool = False) -> tuple[int, int]:
    """How many runs serve a policy whose true bad rate is over the limit, and how many certify.

    The model is overfitted, and each run certifies it on another table of the same population.
    """
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(size=(APPLICANTS, 5)).round(3), columns=list("abcde"))
    risks = expit(people.a + 0.8 * people.b * (people.c > 0) - 0.6 * people.d - 2.3).to_numpy()
    labels = (rng.random(APPLICANTS) < risks).astype(np.int64)
    model = lenders_models.fit(library, people[:LOANS], labels[:LOANS], trees=60)
    with tempfile.TemporaryDirectory() as folder:
        everyone = lenders_models.imported(model, people, labels, Path(folder))
    false = certified = 0
    for seed in range(runs):
        drawn = rng.permutation(APPLICANTS)[:LOANS]
        table = replace(everyone.take(drawn), labels=(rng.random(LOANS) < risks[drawn]).astype(int))
        table = everyone.take(np.arange(LOANS)) if on_fitted_rows else table
        settings = Settings(limits=Limits(max_bad_rate=LIMIT), seed=seed, brake="off")
        served, certificate = pipeline.fit(table, settings).certified(settings)
        approved = decide(served, everyone.rows).result.actions == GOOD
        false += bool(approved.any() and risks[approved].mean() > LIMIT)
        certified += certificate.passed
    return false, certified


def guarantee(runs: int = 500) -> bool:
    found = []
    for library in LIBRARIES:
        false, certified = false_certificates(library, runs)
        fooled, _ = false_certificates(library, 20, on_fitted_rows=True)
        print(
            f"{library}: {false} of {runs} runs are over the limit, and {certified} certify. On "
            f"the rows that fitted it, {fooled} of 20 are over."
        )
        found.append(false / runs)
    return max(found) <= 0.05


if __name__ == "__main__":
    parts = {part.__name__: part for part in (agreement, speed, reasons, guarantee)}
    missed = [name for name in sys.argv[1:] or parts if not parts[name]()]
    sys.exit(f"Missed the target for: {', '.join(missed)}." if missed else 0)
