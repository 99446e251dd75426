import numpy as np
import pytest

from scarf_core.decision import decide
from scarf_core.drift.detection import detect_drift
from scarf_core.schema import UNSEEN
from tests.models import loan_table, small_version

FRESH = loan_table(100_000, seed=11).rows


def drift(rows):
    version = small_version()
    return detect_drift(version.model, version.reference, decide(version.model, rows))


def firing(rows):
    return {kind: alarm.features for kind, alarm in drift(rows).alarms.items() if alarm.firing}


def with_column(name, change, rows=1000):
    changed, column = FRESH[:rows].copy(), small_version().model.schema.positions[name]
    changed[:, column] = change(changed[:, column])
    return changed


@pytest.mark.parametrize("size", [0, 1, 5, 100, 1000])
def test_stable_traffic_raises_no_alarm(size):
    for start in range(0, 60_000, 1000):
        assert firing(FRESH[start : start + size]) == {}


def test_a_real_but_tiny_shift_raises_no_alarm():
    rows = with_column("card_utilisation", lambda own: own + 0.02 * own.std(), len(FRESH))
    assert firing(rows) == {}


def test_an_empty_bin_gives_a_finite_psi():
    found = drift(with_column("credit_score", lambda own: 700))
    assert 1 < found.features["credit_score"].psi < np.inf
    assert found.alarms["psi"].features == ("credit_score",)


def test_a_feed_that_turns_null_is_named_under_missingness():
    alarms = firing(with_column("years_employed", lambda own: np.nan))
    assert {kind: named for kind, named in alarms.items() if named} == {
        "missingness": ("years_employed",)
    }


def test_a_new_category_is_named():
    rows = with_column("purpose", lambda own: np.where(np.arange(1000) % 10, own, UNSEEN))
    assert firing(rows) == {"unseen_category": ("purpose",)}


def test_an_amount_in_cents_is_named_and_moves_the_abstention_rate():
    alarms = firing(with_column("amount", lambda own: own * 100))
    assert alarms["mahalanobis"] == alarms["psi"] == ("amount",)
    assert "abstention" in alarms


def test_a_few_far_out_rows_fire_though_the_mean_hardly_moves():
    signs = np.select([np.arange(1000) % 25 == 0, np.arange(1000) % 25 == 1], [1e6, -1e6])
    found = drift(with_column("credit_score", lambda own: own + signs))
    assert found.mean_shift < 0.25
    assert found.alarms["mahalanobis"].features[0] == "credit_score"
