"""What one family costs under each budget, with and without the guard."""

from dataclasses import replace

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.decision import decide
from scarf_core.model import Model
from scarf_core.schema import GOOD
from training.data import LoanTable
from training.families.assembly import calibrate
from training.families.forest.fit import fit as fit_forest
from training.families.linear.fit import fit as fit_linear
from training.study.design import Design, Unit
from training.study.measuring import Record
from training.study.models.catalogue import REFERENCE
from training.study.parts import divide
from training.study.regimes import Training
from training.study.unit import UnitRecords, one_core
from training.study.worst_case_search import RISKIER, SAFER, misstated

BUDGETS = (0.05, 0.1, 0.2, 0.4)
MOST_TEST_ROWS = 3000  # each is scored some hundreds of times


@one_core()
def run_worst_case(table: LoanTable, design: Design, unit: Unit) -> tuple[Unit, UnitRecords]:
    """The forest is the same for every budget, and the linear model is trained for each."""
    parts = divide(table, design, unit.seed, Training())
    settings, rng = replace(design.settings, seed=unit.seed), np.random.default_rng([unit.seed, 13])
    test = parts.test.take(rng.permutation(len(parts.test.labels))[:MOST_TEST_ROWS])
    forest = fit_forest(parts.fitting, settings) if unit.model == REFERENCE else None
    results = []
    for budget in BUDGETS:
        budgeted = replace(settings, robust_budget=budget)
        fitted = forest or fit_linear(parts.fitting, budgeted)
        guarded = calibrate(parts.fitting, fitted, budgeted, checks_gaps=False).model
        radii = np.full(len(test.labels), budget)
        changed = [misstated(guarded, test.rows, radii, way, rng) for way in (SAFER, RISKIER)]
        for guard, model in ((False, replace(guarded, robustness=None)), (True, guarded)):
            case = {"model": unit.model, "seed": unit.seed, "budget": budget, "guard": guard}
            results.append(case | _figures(model, test, *changed))
    return unit, {"results": results}


def _figures(model: Model, test: LoanTable, safer: Floats, riskier: Floats) -> Record:
    found = [decide(model, rows) for rows in (test.rows, safer, riskier)]
    actions, amounts = [made.result.actions for made in found], found[0].assessment.amounts
    costs = np.array([model.layer.costs.incurred(test.labels, taken, amounts) for taken in actions])
    return {
        "honest_cost": float(costs[0].mean()),
        "shaded_cost": float(costs[1].mean()),
        "worst_cost": float(costs.max(axis=0).mean()),
        "approved": float(np.mean(actions[0] == GOOD)),
    }
