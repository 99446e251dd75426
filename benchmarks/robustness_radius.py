"""Searches for changes within each stated radius, and measures the guard's price and slack."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from scarf_core.arrays import Floats, Ints
from scarf_core.assessment import assess, robust_radii
from scarf_core.model import Model
from scarf_core.schema import BAD, GOOD
from training.data.split import split_rows
from training.families.assembly import calibrate
from training.families.forest.fit import fit as fit_forest
from training.families.linear.fit import fit as fit_linear
from training.pipeline import fitting_rows
from training.settings import LinearSettings, Settings
from training.study.worst_case_search import RISKIER, SAFER, misstated

ROWS, TREES = 1000, 100
BUDGETS = (0.05, 0.1, 0.2)


def choices(model: Model, rows: Floats) -> Ints:
    """The policy's own, before the gate and the guard."""
    found = assess(replace(model, robustness=None), rows)
    return model.layer.policy.choose(found.expected, found.raw_scores.severity, found.may_approve)[
        0
    ]


def changed_choices(model: Model, rows: Floats, stretch: float = 1.0) -> int:
    """How many rows' choices a search changes, within `stretch` times their stated radii."""
    found, rng = assess(model, rows), np.random.default_rng(0)
    radii = stretch * robust_radii(model, found, found.reach)
    moved = [choices(model, misstated(model, rows, radii, way, rng)) for way in (SAFER, RISKIER)]
    return int((moved != choices(model, rows)).any(axis=0).sum())


def guard_figures(model: Model, rows: Floats) -> str:
    budget, found = model.robustness.budget, assess(model, rows)
    radii, approved = robust_radii(model, found, found.reach), choices(model, rows) == GOOD
    pushed = misstated(model, rows, np.full(len(rows), budget), RISKIER, np.random.default_rng(0))
    reached = model.family.predict(model.encoder.encode(pushed)[0]).raw
    bound, real = ((raw - found.raw)[:, BAD].mean() for raw in (found.worst.raw, reached))
    upheld, unmoved = (
        np.sum(kept & approved) / max(approved.sum(), 1)
        for kept in (radii >= budget, choices(model, pushed) == GOOD)
    )
    return (
        f"radius above 0 for {np.sum(radii > 0)}, changed within it {changed_choices(model, rows)}"
        f", of {approved.sum()} approvals {upheld:.1%} survive the "
        f"guard and {unmoved:.1%} the search, "
        f"mean rise {bound:.4f} by the bound and {real:.4f} by the search ({bound / real:.2f}x)"
    )


def report(name: str) -> None:
    table, plain = datasets.load(name), Settings(trees=TREES)
    split = split_rows(table.labels, None, plain.seed, certifying=False)
    data = fitting_rows(table, split, plain)
    rows = table.rows[np.random.default_rng(0).permutation(split.test)[:ROWS]]
    forest = fit_forest(data, plain)
    for family in ("forest", "identity", "relu"):
        for budget in BUDGETS:
            settings, fitted = replace(plain, robust_budget=budget), forest
            if family != "forest":
                fitted = fit_linear(data, replace(settings, linear=LinearSettings(family)))
            model = calibrate(data, fitted, settings).model
            print(f"{name}, {family}, {budget}: {guard_figures(model, rows)}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        for table_name in ("taiwan", "heloc"):
            report(table_name)
