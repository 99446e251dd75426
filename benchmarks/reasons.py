"""How much of the best possible drop in risk the issued reasons achieve."""

from itertools import combinations

import numpy as np

from benchmarks import datasets
from scarf_core.scorer import Scorer
from training.data.split import split_rows
from training.pipeline import train
from training.settings import Settings

DECLINES = 200


def compare(name: str) -> None:
    table = datasets.load(name)
    model = train(table, Settings()).model
    rows = table.rows[split_rows(table.labels, table.dates, 0, certifying=False).test]
    features = range(len(model.schema.features))
    subsets = [subset for size in range(1, 5) for subset in combinations(features, size)]
    resets = np.array([np.isin(model.encoder.column_features, subset) for subset in subsets])
    places = {subset: place for place, subset in enumerate(subsets)}
    answers = zip(rows, Scorer(model).answer(rows), strict=True)
    drops = []
    for row, answer in [pair for pair in answers if pair[1]["decision"] == "decline"][:DECLINES]:
        trials = np.where(resets, model.reasons.encoded, model.encoder.encode(row[None])[0])
        risks = model.layer.calibrator.apply(model.family.predict(trials).raw)[:, 1]
        named = sorted(model.schema.positions[r.feature] for r in answer["reasons"] if r.feature)
        before = answer["probability_of_default"]
        drops.append((before - risks[places[tuple(named)]] if named else 0.0, before - risks.min()))
    ours, best = np.array(drops).T
    print(
        f"{name}: {ours.sum() / best.sum():.1%} of the best drop over {len(ours)} declines; "
        f"{np.mean(ours >= 0.8 * best):.1%} of them reach 80%",
        flush=True,
    )


if __name__ == "__main__":
    for dataset in ("taiwan", "gmsc"):
        compare(dataset)
