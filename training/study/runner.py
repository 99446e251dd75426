"""Runs the units of a study that its folder does not hold yet."""

from typing import NamedTuple

import pandas as pd
from joblib import Parallel, delayed

from training.progress import Progress, silent
from training.study.design import Design
from training.study.folder import StudyFolder
from training.study.parts import shift_of
from training.study.unit import one_core, run_unit
from training.tables import LoanTable

STEP = "Fitting and scoring"


class Study(NamedTuple):
    """Tidy tables, with a row for each model and seed and whatever else their columns name."""

    results: pd.DataFrame
    curves: pd.DataFrame
    choices: pd.DataFrame


def run_study(
    table: LoanTable,
    design: Design,
    folder: StudyFolder,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Study:
    """Runs on joblib's current backend. The result is the same on any, and after any resumption."""
    units = design.units
    found = {unit: findings for unit in units if (findings := folder.load(unit))}
    progress(STEP, len(found), len(units))
    if waiting := [unit for unit in units if unit not in found]:
        with one_core():
            shift = shift_of(table, design)
        finished = Parallel(n_jobs=jobs, batch_size=1, return_as="generator_unordered")(
            delayed(run_unit)(table, design, shift, unit) for unit in waiting
        )
        for unit, findings in finished:
            folder.save(unit, findings)
            found[unit] = findings
            progress(STEP, len(found), len(units))
    return Study(
        *(pd.DataFrame([r for unit in units for r in found[unit][name]]) for name in Study._fields)
    )
