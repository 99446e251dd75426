"""The monitor on real held-out applicants. Run with `-s` to see the figures."""

import numpy as np
import pytest

from benchmarks import datasets
from model_store import ModelStore
from tests.ledger_traffic import as_applications, firing, monitoring, record
from tests.models import UNTUNED
from tests.real_data import real_file
from tests.servers import open_ledger
from training.data.split import split_rows
from training.evaluation import stressors
from training.pipeline import train
from training.settings import Settings

SEED = 0
AMOUNTS = {"gmsc": "MonthlyIncome", "taiwan": "LIMIT_BAL"}


@pytest.mark.parametrize("name", AMOUNTS)
def test_only_a_real_change_raises_an_alarm_and_it_clears(name, tmp_path):
    real_file(datasets.DATASETS[name][0])
    table, store, rng = datasets.load(name), ModelStore(tmp_path), np.random.default_rng(SEED)
    version = store.publish(train(table, Settings(seed=SEED, trees=60, forest=UNTUNED)), by="test")
    held = table.take(split_rows(table.labels, table.dates, SEED, certifying=False).test)
    schema, amount = table.schema, AMOUNTS[name]
    names = np.array([feature.name for feature in schema.inputs])
    offsets = stressors.shift_offsets(version.model, held.rows, held.labels, rng)
    faults = {
        "shift": (lambda rows: stressors.shifted(schema, rows, offsets), "mahalanobis"),
        "cents": (lambda rows: rows * np.where(names == amount, 100, 1), "mahalanobis"),
        "null feed": (lambda rows: np.where(names == amount, np.nan, rows), "missingness"),
        "20% missing": (lambda rows: stressors.blanked(rows, 0.2, rng), "missingness"),
    }
    culprits = {"shift": set(names[offsets != 0]), "20% missing": set(names)}

    with open_ledger(store.root) as ledger, monitoring(ledger, store) as look:

        def send(count, change=lambda rows: rows):
            rows = change(rng.choice(held.rows, count))
            record(ledger, as_applications(schema, rows), days_ago=1)  # so that no alarm is held
            return firing(look())

        assert not any(send(count) for count in [1] * 10 + [10] * 19 + [100] * 8)
        assert not any(send(500) for _ in range(198))
        for fault, (change, kind) in faults.items():
            seen = [send(50, change) for _ in range(10)]
            named = set(seen[-1][kind])
            assert named
            assert named <= culprits.get(fault, {amount})
            after = [send(100) for _ in range(10)]
            assert after[-1] == {}
            fired = 50 * next(n for n, alarms in enumerate(seen, 1) if kind in alarms)
            cleared = 100 * (after.index({}) + 1)
            print(f"{name}, {fault}: {kind} by {fired}, clear by {cleared}; at 500: {seen[-1]}")
