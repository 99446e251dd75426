"""How much of the best possible drop in risk the reasons achieve, and what they cost in time."""

import sys
import time
from collections.abc import Callable
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import datasets
from scarf_core.arrays import Floats
from scarf_core.decision import decide
from scarf_core.model import Model
from scarf_core.reasons.explainer import Explainer
from scarf_core.schema import BAD
from scarf_core.scorer import Scorer
from training.data import ColumnRules, LoanTable, table_from_frame
from training.pipeline import fit
from training.settings import BoostedSettings, ForestSettings, Settings

DECLINES, ROUNDS = 200, 5
LEAST_DROP, MOST_GROWTH = 0.9, 25
NARROW, WIDE, WIDE_ROWS = 125, 2000, 1000
# The transformed columns are what a wide table pays for, so tuning may not leave them out.
UNTUNED = Settings(
    forest=ForestSettings(5, "both", 0.1, 0.02, "random", 0.1, "logistic"),
    boosted=BoostedSettings(12),
)


def declines(table: LoanTable, settings: Settings) -> tuple[Model, Floats]:
    fitted = fit(table, settings)
    model, rows = fitted.certified(settings)[0], fitted.table.rows[fitted.split.test]
    return model, rows[decide(model, rows).result.actions == BAD][:DECLINES]


def microseconds(model: Model, rows: Floats) -> tuple[float, float]:
    """Of processor time for one decline that arrives alone: its decision, and its reasons."""

    def least(work: Callable[[], object]) -> float:
        marks = [time.process_time()]
        for _ in range(ROUNDS):
            work()
            marks.append(time.process_time())
        return float(np.diff(marks).min() / len(rows) * 1e6)

    explainer, decided = Explainer(model), [decide(model, row[None]) for row in rows]
    return (
        least(lambda: [decide(model, row[None]) for row in rows]),
        least(lambda: list(map(explainer.explain, decided))),
    )


def share_of_best(name: str, table: LoanTable | None = None) -> float:
    model, rows = declines(table or datasets.load(name), Settings())
    features = range(len(model.schema.features))
    subsets = [subset for size in range(1, 5) for subset in combinations(features, size)]
    resets = np.array([np.isin(model.encoder.column_features, subset) for subset in subsets])
    places = {subset: place for place, subset in enumerate(subsets)}
    drops = []
    for row, answer in zip(rows, Scorer(model).answer(rows), strict=True):
        trials = np.where(resets, model.reasons.encoded, model.encoder.encode(row[None])[0])
        risks = model.layer.calibrator.apply(model.family.predict(trials).raw)[:, BAD]
        named = sorted(model.schema.positions[r.feature] for r in answer["reasons"] if r.feature)
        before = answer["probability_of_default"]
        drops.append((before - risks[places[tuple(named)]] if named else 0.0, before - risks.min()))
    ours, best = np.array(drops).T
    deciding, explaining = microseconds(model, rows)
    print(
        f"{name}, {model.family.kind}: {ours.sum() / best.sum():.1%} of the best drop over "
        f"{len(ours)} declines; {np.mean(ours >= 0.8 * best):.1%} of them reach 80%. "
        f"Deciding takes {deciding:.0f} µs, and the reasons {explaining:.0f} µs.",
        flush=True,
    )
    return float(ours.sum() / best.sum())


def time_at_width(columns: int) -> tuple[float, float]:
    """On simulated loans whose risk lies in their first five columns."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(WIDE_ROWS, columns)).round(3)
    frame = pd.DataFrame(values, columns=[f"x{column}" for column in range(columns)])
    bad = rng.random(WIDE_ROWS) < expit(values[:, :5].sum(axis=1) - 1)
    table = table_from_frame(frame.assign(bad=bad.astype(int)), ColumnRules("bad"))
    deciding, explaining = microseconds(*declines(table, UNTUNED))
    print(
        f"{columns:,} columns: deciding {deciding:,.0f} µs, reasons {explaining:,.0f} µs",
        flush=True,
    )
    return explaining, deciding + explaining


def drops_suffice() -> bool:
    return min(map(share_of_best, ("taiwan", "gmsc"))) >= LEAST_DROP


def time_grows_with_width() -> bool:
    reasons, whole = np.divide(time_at_width(WIDE), time_at_width(NARROW))
    print(f"The reasons take {reasons:.1f} times as long, and the whole decline {whole:.1f} times.")
    return bool(max(reasons, whole) <= MOST_GROWTH)


if __name__ == "__main__":
    parts = {"drop": drops_suffice, "width": time_grows_with_width}
    missed = [name for name in sys.argv[1:] or parts if not parts[name]()]
    sys.exit(f"Missed the target for: {', '.join(missed)}." if missed else 0)
