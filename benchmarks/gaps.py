"""What leaving out a field wins, and what the check on gaps costs when cells go blank at random."""

import argparse
from dataclasses import replace

import numpy as np
from joblib import parallel_config

from benchmarks import datasets
from benchmarks.quality import TABLES
from scarf_core.decision import decide
from scarf_core.metrics.performance import measure
from scarf_core.model import Model
from scarf_core.schema import BAD, GOOD
from training.data import LoanTable
from training.evaluation.stressors import blanked
from training.families.assembly import calibrate
from training.pipeline import fit
from training.settings import Settings

TRAINING_GAPS, TEST_GAPS, DRAWS = 0.1, 0.2, 10


def most_won(model: Model, test: LoanTable, features) -> float:
    """The largest share of the declined that leaving out one of `features` gets approved."""
    declined = test.rows[decide(model, test.rows).result.actions == BAD]
    columns = np.arange(declined.shape[1])
    omitted = (np.where(columns == feature, np.nan, declined) for feature in features)
    return max(np.mean(decide(model, rows).result.actions == GOOD) for rows in omitted)


def cost(model: Model, test: LoanTable, rows) -> float:
    return measure(model, decide(model, rows), test.labels).cost


def blanked_cost(model: Model, test: LoanTable) -> float:
    draws = (blanked(test.rows, TEST_GAPS, np.random.default_rng([n, 1])) for n in range(DRAWS))
    return float(np.mean([cost(model, test, rows) for rows in draws]))


def report(label: str, figures: dict[str, float]) -> None:
    print(f"  {label}: {', '.join(f'{k} {v:.4f}' for k, v in figures.items())}", flush=True)


def run(table: LoanTable) -> None:
    settings = Settings()
    fitted = fit(table, settings)
    test = fitted.table.take(fitted.split.test)
    checked = fitted.calibrated.model
    models = {"unchecked": replace(checked, gaps=None), "checked": checked}
    given = np.flatnonzero(~np.isnan(fitted.data.rows).any(axis=0))
    report("declines won", {name: most_won(model, test, given) for name, model in models.items()})
    report("clean cost", {name: cost(model, test, test.rows) for name, model in models.items()})
    freed = replace(settings, may_be_missing=("*",))
    models["may_be_missing"] = calibrate(fitted.data, fitted.family, freed).model
    report("blanked cost", {name: blanked_cost(model, test) for name, model in models.items()})

    gappy = blanked(fitted.table.rows, TRAINING_GAPS, np.random.default_rng(0))
    gappy[fitted.split.test] = test.rows
    fitted = fit(replace(fitted.table, rows=gappy), settings)
    test, checked = fitted.table.take(fitted.split.test), fitted.calibrated.model
    models = {"unchecked": replace(checked, gaps=None), "checked": checked}
    report("with gaps in training", {name: blanked_cost(m, test) for name, m in models.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--rows", type=int, default=30_000, help="Sample a larger table to this.")
    arguments = parser.parse_args()
    for name in arguments.tables:
        loans = datasets.load(name)
        sample = np.random.default_rng(0).permutation(len(loans.labels))[: arguments.rows]
        print(name, flush=True)
        with parallel_config("sequential"):
            run(loans.take(np.sort(sample)))
