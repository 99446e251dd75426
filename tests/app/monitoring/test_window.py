from contextlib import contextmanager

import numpy as np
import pytest
import sqlalchemy as sa

from app.monitoring import window
from model_store import ModelStore
from scarf_core.decision import decide
from scarf_core.schema import BAD, GOOD
from tests.ledger_traffic import erase, firing, monitoring, record
from tests.models import simulated_applications, small_version
from tests.servers import open_ledger


def without(name, applications):
    return [{key: value for key, value in one.items() if key != name} for one in applications]


@contextmanager
def database_steps():
    """Counts the instructions that SQLite runs, which unlike time is exact."""
    steps = []

    def count(connection, *_):
        connection.set_progress_handler(lambda: steps.append(None), 10)

    sa.event.listen(sa.Pool, "checkout", count)
    try:
        yield steps
    finally:
        sa.event.remove(sa.Pool, "checkout", count)


def test_an_empty_ledger_predicts_nothing_and_raises_no_alarm(ledger, store):
    with monitoring(ledger, store) as look:
        snapshot = look()
    assert (snapshot.drift.rows, firing(snapshot)) == (0, {})
    assert snapshot.predicted == window.Predicted(None, None)


def test_the_prediction_is_the_mean_of_the_calibrated_figures(ledger, store, version, applications):
    record(ledger, applications)
    rows = np.array([version.model.schema.code_row(one) for one in applications])
    made = decide(version.model, rows)
    expected, actions = made.assessment.expected, made.result.actions
    with monitoring(ledger, store) as look:
        predicted = look().predicted
    assert predicted.bad_rate == pytest.approx(expected.probabilities[actions == GOOD, BAD].mean())
    assert predicted.cost == pytest.approx(np.choose(actions, expected.costs.T).mean())


def test_an_unchanged_window_is_not_assessed_again_but_an_erasure_shows(
    ledger, store, applications
):
    ids = record(ledger, applications)
    with monitoring(ledger, store, window=150) as look:
        assert look().drift is look().drift
        erase(ledger.database, decision_ids=ids[-30:])
        snapshot = look()
    assert (snapshot.drift.rows, snapshot.skipped, firing(snapshot)) == (120, 30, {})


def test_a_new_feature_is_not_missed_in_older_requests(tmp_path, applications):
    store = ModelStore(tmp_path)
    for version in (small_version(drop=("housing",)), small_version()):
        store.publish(version, by="test")
    with open_ledger(store.root) as ledger, monitoring(ledger, store) as look:
        record(ledger, without("housing", applications))
        store.promote("v2", by="test")
        assert (look().skipped, firing(look())) == (200, {})
        record(ledger, without("housing", applications), version="v2")
        assert firing(look())["missingness"] == ("housing",)
        store.rollback(by="test")
        assert (look().drift.rows, firing(look())) == (400, {})


def test_a_look_costs_the_database_no_more_as_the_ledger_grows(ledger, store):
    applications, costs = simulated_applications(100), []
    with monitoring(ledger, store, window=100, outcome_horizon_days=0) as look:
        for history in (20_000, 30_000):  # past the most stamps that a look reads
            record(ledger, [{}] * history, days_ago=1)
            look()
            record(ledger, applications)
            with database_steps() as steps:
                look()
            costs.append(len(steps))
    assert 0 < costs[1] < 1.1 * costs[0]
