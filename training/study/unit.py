"""Runs one unit. It reads and writes no files, so any joblib backend can carry it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace

import numpy as np
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from scarf_core.arrays import Floats
from training.data import LoanTable
from training.families.assembly import calibrate
from training.families.base import FittedFamily
from training.families.forest.growing import Recipe
from training.settings import Settings
from training.study.design import ABLATED_TRAININGS, Design, Unit
from training.study.measuring import Record, Scored, ScoredModel
from training.study.models.catalogue import ABLATIONS, MODELS, REFERENCE
from training.study.parts import Parts, divide, with_true_amounts
from training.study.regimes import REGIMES, TRAININGS, Scene

UnitRecords = dict[str, list[Record]]


@contextmanager
def one_core() -> Iterator[None]:
    """Units share the cores among themselves, and threaded sums would depend on their number."""
    with threadpool_limits(1), parallel_config("sequential"):
        yield


@one_core()
def run_unit(
    table: LoanTable, design: Design, shift: Floats, unit: Unit
) -> tuple[Unit, UnitRecords]:
    contender = MODELS[unit.model]
    parts = divide(table, design, unit.seed, TRAININGS[unit.training])
    settings = contender.adjust(replace(design.settings, seed=unit.seed))
    regimes = [name for name in design.regimes if REGIMES[name].training == unit.training]

    def labelled(model: str, records: Iterator[Record]) -> list[Record]:
        return [{"model": model, "seed": unit.seed, **record} for record in records]

    fitted = contender.fit(parts.fitting, settings)
    trial = _trial(parts, fitted, settings, regimes, shift)
    confidence = settings.limits.confidence
    results = labelled(unit.model, trial.results(contender.rule, confidence))
    ablated = unit.model == REFERENCE and design.ablations != "none"
    for name, ablation in ABLATIONS.items() if ablated else ():
        variant = trial
        if ablation.forest:
            if unit.training not in ABLATED_TRAININGS[design.ablations]:
                continue
            recipe = {field.name: fitted.choices[field.name] for field in fields(Recipe)}
            changed = replace(settings, forest=replace(settings.forest, **recipe | ablation.forest))
            variant = _trial(parts, contender.fit(parts.fitting, changed), changed, regimes, shift)
        variant = variant if ablation.gated else variant.ungated()
        results += labelled(name, variant.results(ablation.rule, confidence))
    choices = (
        {"training": unit.training, "setting": setting, "value": str(value)}
        for setting, value in fitted.choices.items()
    )
    return unit, {
        "results": results,
        "curves": labelled(unit.model, trial.curves()),
        "choices": labelled(unit.model, choices),
    }


def _trial(
    parts: Parts, fitted: FittedFamily, settings: Settings, regimes: list[str], shift: Floats
) -> ScoredModel:
    # The check on gaps would refer most blanked rows, and hide how each model copes with them.
    calibrated = calibrate(parts.fitting, fitted, settings, checks_gaps=False)
    model, test, tests = calibrated.model, parts.test, {}
    for name in regimes:
        rng = np.random.default_rng([settings.seed, 11])
        stressed = REGIMES[name].stress(Scene(test.rows, model, shift, rng))
        rows = with_true_amounts(test.schema, stressed, test.rows)
        tests[name] = Scored.of(model, rows, test.labels)
    tuning, held = Scored(calibrated.tuning.raw_scores, calibrated.labels), parts.certification
    return ScoredModel(model, tuning, Scored.of(model, held.rows, held.labels), tests)
