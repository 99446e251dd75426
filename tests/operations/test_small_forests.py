"""A small forest's out-of-bag scores are noisier than those that it serves."""

from dataclasses import replace

import pytest

from model_store import ModelStore
from tests.ledger_traffic import firing, monitoring, record
from tests.models import UNTUNED, simulated_applications, small_version
from tests.servers import open_ledger


@pytest.mark.parametrize("trees", [20, 50])
def test_ordinary_traffic_raises_no_alarm_and_a_shift_moves_the_score(tmp_path, trees):
    store, applications = ModelStore(tmp_path), simulated_applications(3000)
    noisy = replace(UNTUNED, leaf_size=1)
    store.publish(small_version(family="forest", trees=trees, forest=noisy), by="test")
    with open_ledger(tmp_path) as ledger, monitoring(ledger, store) as look:
        for start in range(0, 3000, 1000):
            record(ledger, applications[start : start + 1000])
            assert firing(look()) == {}
        scored = [one for one in applications if one["credit_score"]][:1000]
        record(ledger, [one | {"credit_score": one["credit_score"] - 80} for one in scored])
        assert "psi" in firing(look())
        assert look().drift.probability_psi > 0.2
