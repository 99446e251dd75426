"""What the served policy does when its inputs turn unreliable."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.decision import decide
from scarf_core.metrics.performance import Performance, measure
from scarf_core.model import Model
from training.data import LoanTable
from training.evaluation.stressors import (
    SHIFT_SIZE,
    blanked,
    cost_importance,
    shift_offsets,
    shifted,
)

MOST_ROWS = 2000
MOST_SHUFFLED_CELLS = 12_000  # ranking the features decides the rows once for each
FEWEST_SHUFFLED_ROWS = 40
MOST_SPREAD_ROWS = 100_000
BLANKED_SHARE = 0.2


def stress_test(
    model: Model,
    fitting_rows: Floats,
    test: LoanTable,
    sensitivities: Floats | None,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """A table too wide to rank its features, or one with no numbers, has no shift."""
    sample = test.take(rng.permutation(len(test.labels))[:MOST_ROWS])
    features, rows = model.schema.features, sample.rows
    # Otherwise a derived feature would be worked out again, and could not be moved by itself.
    movable = replace(model, schema=replace(model.schema, derived=()))
    shuffled = MOST_SHUFFLED_CELLS // len(features)
    offsets, importance = np.zeros(rows.shape[1]), sensitivities
    if shuffled >= FEWEST_SHUFFLED_ROWS:
        # The guard is slow, and plays no part in the ranking.
        ranking = replace(movable, robustness=None), rows[:shuffled], sample.labels[:shuffled], rng
        with np.errstate(over="ignore", invalid="ignore"):
            offsets = _at_training_spread(shift_offsets(*ranking), fitting_rows)
        if importance is None:
            importance = cost_importance(*ranking)

    cases: list[tuple[str, list[int], Floats]] = [("clean", [], rows)]
    if offsets.any():
        moved = shifted(model.schema, rows, offsets)
        cases.append(("shift", np.flatnonzero(offsets).tolist(), moved))
    cases.append(("blanks", [], blanked(rows, BLANKED_SHARE, rng)))
    if importance is not None:
        feed = int(importance.argmax())
        cases.append(
            ("lost_feed", [feed], np.where(np.arange(rows.shape[1]) == feed, np.nan, rows))
        )

    def performance(decider: Model, changed: Floats) -> Performance:
        return measure(model, decide(decider, changed), sample.labels, sample.losses)

    return {
        name: {
            "features": [features[at].name for at in touched],
            "performance": asdict(performance(model if name == "blanks" else movable, changed)),
        }
        for name, touched, changed in cases
    }


def _at_training_spread(offsets: Floats, fitting_rows: Floats) -> Floats:
    """The few rows that rank the features would understate a heavy tail."""
    resized = np.zeros(len(offsets))
    for feature in np.flatnonzero(offsets):
        column = fitting_rows[:MOST_SPREAD_ROWS, feature]
        if len(present := column[~np.isnan(column)]):
            resized[feature] = np.sign(offsets[feature]) * SHIFT_SIZE * present.std()
    return np.where(np.isfinite(resized), resized, 0.0)
