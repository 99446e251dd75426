"""The scorecard's AUC against OptBinning's default scorecard and the blend, on the same splits."""

import argparse
import time

import numpy as np
import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks import datasets
from benchmarks.quality import TABLES
from scarf_core.schema import BAD, Schema
from training.data import LoanTable
from training.data.split import split_rows
from training.families.base import fit_family
from training.pipeline import fitting_rows
from training.settings import Settings

FIGURES = ("scorecard", "OptBinning", "with its gaps scored", "blend", "seconds", "OptBinning's")


def optbinning_risks(schema: Schema, rows, labels, test_rows, metric=0):
    """With our categories and special codes. By default, it scores every gap and code as 0."""
    names = [feature.name for feature in schema.features]
    codes = {
        feature.name: {"special_codes": {f"{code:g}": code for code in feature.special_codes}}
        for feature in schema.features
        if feature.special_codes
    }
    categories = [feature.name for feature in schema.features if feature.kind == "category"]
    binning = BinningProcess(names, categorical_variables=categories, binning_fit_params=codes)
    fitting, test = (
        pd.DataFrame(part[:, : len(names)], columns=names) for part in (rows, test_rows)
    )
    card = Scorecard(binning, LogisticRegression(max_iter=1000))
    card.fit(fitting, labels, metric_special=metric, metric_missing=metric)
    return card.predict_proba(test)[:, BAD]


def one_run(table: LoanTable, seed: int, with_blend: bool) -> list[float]:
    split = split_rows(table.labels, table.dates, seed, certifying=False)
    data, test = fitting_rows(table, split, Settings(seed=seed)), table.take(split.test)
    parts = table.schema, data.rows, data.labels, test.rows
    started = time.perf_counter()
    card = fit_family(data, Settings(family="scorecard", seed=seed))
    between = time.perf_counter()
    peer = optbinning_risks(*parts)
    seconds = [between - started, time.perf_counter() - between]
    risks = (
        card.family.predict(card.bins.of(test.rows)).raw[:, BAD],
        peer,
        optbinning_risks(*parts, metric="empirical"),
    )
    blend = np.nan
    if with_blend:
        raw = (
            fit_family(data, Settings(seed=seed))
            .family.predict(data.encoder.encode(test.rows)[0])
            .raw
        )
        blend = roc_auc_score(test.labels, raw[:, BAD])
    return [*(roc_auc_score(test.labels, risk) for risk in risks), blend, *seconds]


def report(name: str, means) -> None:
    figures = (f"{label} {value:.4f}" for label, value in zip(FIGURES, means, strict=True))
    print(f"{name}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-blend", action="store_true", help="Skip it, since it is slow.")
    given, every = parser.parse_args(), []
    for name in given.tables:
        loans = datasets.load(name)
        every.append([one_run(loans, seed, not given.no_blend) for seed in range(given.seeds)])
        report(name, np.mean(every[-1], axis=0))
    by_seed = np.mean(every, axis=0)
    report("mean", by_seed.mean(axis=0))
    print("lead over OptBinning, by seed:", (by_seed[:, 0] - by_seed[:, 1]).round(4))
