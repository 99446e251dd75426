"""Runs the units of a study that its folder does not hold yet."""

import pandas as pd
from joblib import Parallel, delayed

from training.data import LoanTable
from training.families.base import Progress, silent
from training.study.design import Design
from training.study.folder import StudyFolder
from training.study.output.writing import Study, write_worst_case
from training.study.parts import shift_of
from training.study.unit import one_core, run_unit
from training.study.worst_case import run_worst_case

STEP = "Fitting and scoring"


def run_study(
    table: LoanTable,
    design: Design,
    folder: StudyFolder,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Study:
    """Runs on joblib's current backend. The result is the same on any, and after any resumption."""
    units, attacks = design.units, design.worst_case_units
    total = len(units) + len(attacks)
    found = {unit: findings for unit in units + attacks if (findings := folder.load(unit))}
    progress(STEP, len(found), total)
    tasks = [delayed(run_worst_case)(table, design, unit) for unit in attacks if unit not in found]
    if waiting := [unit for unit in units if unit not in found]:
        with one_core():
            shift = shift_of(table, design)
        tasks += [delayed(run_unit)(table, design, shift, unit) for unit in waiting]
    for unit, findings in Parallel(jobs, batch_size=1, return_as="generator_unordered")(tasks):
        folder.save(unit, findings)
        found[unit] = findings
        progress(STEP, len(found), total)
    if attacks:
        write_worst_case(folder.path, pd.DataFrame(r for u in attacks for r in found[u]["results"]))
    return Study(
        *(pd.DataFrame([r for unit in units for r in found[unit][name]]) for name in Study._fields)
    )
