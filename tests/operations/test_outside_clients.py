"""Clients that other people wrote, and the specifications that they follow."""

import json
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
import tritonclient.http as triton
from hypothesis import given
from hypothesis import strategies as st

from app.loans.replay import replay
from app.serving.idempotency import spellings
from app.serving.submission import read_submission
from model_store import ModelStore
from scarf_core.schema import Feature, Schema
from tests.browser import visit
from tests.models import UNTUNED, simulated_applications
from tests.servers import ADMIN_TOKEN, Server, open_ledger
from training.data import ColumnRules, table_from_frame
from training.pipeline import train
from training.settings import Settings
from training.simulation import TARGET, simulate_loans

INFER = "/v2/models/scarf/infer"
TENSORS = {"inputs": [{"name": "amount", "datatype": "FP64", "shape": [1], "data": [900]}]}
APPLICATIONS = simulated_applications(20)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its model knows a purpose called None."""
    loans = simulate_loans(2000).replace({"purpose": {"car": "None"}})
    table = table_from_frame(loans, ColumnRules(TARGET, protected=("age",)))
    store = ModelStore(tmp_path_factory.mktemp("models"))
    store.publish(train(table, Settings(trees=20, forest=UNTUNED)), by="test")
    with Server(store.root, decide_token="decide-token-for-tests") as server:
        yield server


def assert_triton_is_decided_as(server, sent, meant, binary):
    """Each application with the features `sent` is treated as with those `meant` on /decide."""
    names = [own["name"] for own in server.http.get("/v2/models/scarf").json()["inputs"]]
    matrix = np.array([[(own | sent)[name] for name in names] for own in APPLICATIONS], object)
    tensor = triton.InferInput("rows", list(matrix.shape), "BYTES")
    with triton.InferenceServerClient(urlsplit(server.url).netloc) as client:
        token = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        result = client.infer("scarf", [tensor.set_data_from_numpy(matrix, binary)], headers=token)
    batch = {"applications": [{"features": own | meant} for own in APPLICATIONS]}
    expected = server.http.post("/decide/batch", json=batch).json()["decisions"]
    for field in ("decision", "probability_of_default", "severity"):
        assert result.as_numpy(field)[:, 0].tolist() == [own[field] for own in expected]
    stored = server.http.get(f"/decisions/{result.as_numpy('decision_id')[0, 0]}").json()
    assert stored["request"]["features"].items() >= meant.items()
    with open_ledger(server.store) as ledger:
        replayed = replay(ledger.records(), ModelStore(server.store))
    assert (replayed.same > 0, replayed.different) == (True, 0)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT], ids=str)
def test_what_triton_makes_of_a_gap_is_missing(server, gap, binary):
    gappy = ("housing", "credit_score")
    assert_triton_is_decided_as(server, dict.fromkeys(gappy, gap), dict.fromkeys(gappy), binary)


@pytest.mark.parametrize(("sent", "meant"), [("None", "None"), (np.nan, None), ("", None)])
def test_a_real_category_called_none_is_kept(server, sent, meant):
    assert_triton_is_decided_as(server, {"purpose": sent}, {"purpose": meant}, binary=True)


def test_on_decide_which_has_null_the_word_is_an_unseen_category(server):
    reply = server.http.post("/decide", json={"features": APPLICATIONS[0] | {"housing": "None"}})
    assert "'housing' has a category that training never saw" in reply.text


def test_the_version_that_decides_says_what_is_a_gap():
    call = read_submission({"features": {"cover": "None"}}, False, None)
    call.has_gap_words = True
    for levels, meant in ((("full",), None), (("full", "none"), "None")):
        call.code(0, Schema((Feature("cover", "category", levels),), "y", ("0", "1")))
        assert json.loads(call.applications[0].features_json) == {"cover": meant}


def test_an_error_has_the_one_type_under_which_kserve_reads_it(server):
    for reply in (
        server.http.post(INFER, json={}),
        server.http.post(INFER, json=TENSORS, headers={"Authorization": ""}),
        server.http.get("/v2/nowhere"),
    ):
        assert reply.headers["content-type"] == "application/json"
        assert reply.json()["error"]


def test_only_the_protocols_health_routes_need_no_token(server):
    with triton.InferenceServerClient(urlsplit(server.url).netloc) as client:
        assert client.is_server_live()
        assert client.is_server_ready()
        assert client.is_model_ready("scarf")
        assert client.is_model_ready("scarf", "v1")
        for closed in (client.get_server_metadata, lambda: client.get_model_metadata("scarf")):
            with pytest.raises(triton.InferenceServerException, match="401"):
                closed()


@pytest.mark.parametrize(
    ("first", "again"),
    [("a", '"a"'), ('"b"', "b"), (r'c"\d', r'"c\"\\d"'), ("e" * 255, f'"{"e" * 255}"')],
    ids=["bare first", "quoted first", "escapes", "longest"],
)
def test_a_key_is_the_same_in_quotes_and_a_repeat_says_so(server, first, again):
    replies = [
        server.http.post(INFER, json=TENSORS, headers={"Idempotency-Key": key}).raise_for_status()
        for key in (first, again)
    ]
    assert replies[0].content == replies[1].content
    assert [own.headers.get("idempotent-replayed") for own in replies] == [None, "true"]


@given(st.text('a"\\', max_size=7).map(str.encode))
def test_every_spelling_of_a_key_names_that_key_alone(header):
    assert header in spellings(header)
    assert {spellings(form) for form in spellings(header)} == {spellings(header)}


def test_the_api_page_needs_no_other_host(server, tmp_path):
    shown = visit(f"{server.url}/docs", tmp_path)
    assert "Decide one application" in shown.page
    assert {urlsplit(url).hostname for url in shown.requested} == {"127.0.0.1"}
