from tests.models import UNTUNED
from training.data import ColumnRules, table_from_frame
from training.pipeline import train
from training.settings import Settings
from training.simulation import TARGET, simulate_loans


def test_a_repeat_gets_the_first_reply_and_is_not_counted_again(http, decide, applications):
    first = decide(applications[0], key="k")
    again = decide(dict(reversed(applications[0].items())), key="k")
    assert (again.content, again.headers["idempotent-replayed"]) == (first.content, "true")
    assert "scarf_severity_count 1.0" in http.get("/metrics").text


def test_a_key_is_bound_to_its_body_and_route(http, decide, applications):
    decide(applications[0], key="k")
    batch = {"applications": [{"features": applications[0]}]}
    for reply in (
        decide(applications[1], key="k"),
        http.post("/decide/batch", json=batch, headers={"Idempotency-Key": "k"}),
        decide(applications[0], key="k" * 256),
    ):
        assert (reply.status_code, reply.json()["field"]) == (422, "Idempotency-Key")


def test_a_refused_call_does_not_use_up_its_key(decide, applications):
    assert decide({"nope": 1}, key="k").status_code == 422
    assert decide(applications[0], key="k").status_code == 200


def test_a_large_batch_is_repeated_whole_and_in_order(http, applications):
    batch = {"applications": [{"features": one} for one in applications * 8]}
    first, again = (
        http.post("/decide/batch", json=batch, headers={"Idempotency-Key": "k"}) for _ in range(2)
    )
    assert len(first.json()["decisions"]) == 1600
    assert again.content == first.content


def test_a_repeat_outlives_a_promotion_to_other_features(http, decide, store, applications):
    first = decide(applications[0], key="k")
    frame = simulate_loans(1500, 0).rename(columns={"amount": "principal"})
    table = table_from_frame(frame, ColumnRules(TARGET))
    store.publish(train(table, Settings(trees=10, forest=UNTUNED)), by="test")
    http.post("/models/v2/promote", json={"accept": ["breaks_callers"], "reason": "It is meant."})
    assert decide(applications[0]).status_code == 422
    assert decide(applications[0], key="k").content == first.content
