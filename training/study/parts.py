"""One seed's fitting, certification and test rows, the same for every model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from scarf_core.arrays import Floats
from scarf_core.errors import DataError
from scarf_core.schema import Schema
from training.data import LoanTable
from training.data.split import Split, split_rows
from training.evaluation import stressors
from training.families.assembly import calibrate
from training.families.base import FittingRows
from training.families.cross_fitting import cross_fit
from training.pipeline import fitting_rows
from training.study.design import Design
from training.study.models.estimators import FOLDS
from training.study.regimes import Training


class Parts(NamedTuple):
    fitting: FittingRows
    certification: LoanTable
    test: LoanTable


def divide(table: LoanTable, design: Design, seed: int, training: Training) -> Parts:
    dates = table.dates if training.by_date else None
    split = split_rows(table.labels, dates, seed, certifying=True, groups=table.groups)
    most = design.held_rows or len(table.labels)
    split = Split(split.fitting[: design.subsample], split.certification[:most], split.test[-most:])
    rng, past = np.random.default_rng([seed, 10]), table
    if training.gaps:
        gappy = stressors.blanked(table.rows, training.gaps, rng)
        past = replace(past, rows=with_true_amounts(table.schema, gappy, table.rows))
    held = past.take(split.certification)
    if training.flips:
        past = replace(past, labels=stressors.flipped(table.labels, rng))
    if np.count_nonzero(np.bincount(past.labels[split.fitting]) >= FOLDS) < 2:
        raise DataError(
            f"The {len(split.fitting):,} fitting rows of seed {seed} need {FOLDS} loans each of "
            "two outcomes. Use a larger table or a larger --subsample."
        )
    return Parts(fitting_rows(past, split, design.settings), held, table.take(split.test))


def with_true_amounts(schema: Schema, stressed: Floats, rows: Floats) -> Floats:
    """The amount that costs scale with is never stressed, since it says what is really lost."""
    if schema.amount is None:
        return stressed
    return np.where(np.arange(rows.shape[1]) == schema.positions[schema.amount], rows, stressed)


def shift_of(table: LoanTable, design: Design) -> Floats:
    """One shift for all seeds, as in the paper. An untuned booster picks the features."""
    data = divide(table, design, 0, Training()).fitting
    booster = HistGradientBoostingClassifier(max_depth=3, early_stopping=False, random_state=0)
    fitted = cross_fit(data, booster, FOLDS)
    model = calibrate(data, fitted, design.settings, checks_gaps=False).model
    return stressors.shift_offsets(model, data.rows, data.labels, np.random.default_rng(0))
