import json
from typing import get_args

import numpy as np
import pytest
import tritonclient.http as triton

from model_store import ModelStore
from model_store.objections import ObjectionKind
from tests.models import SMALL, small_version
from tests.servers import ADMIN_TOKEN
from training.data import ColumnRules, table_from_frame
from training.pipeline import train
from training.settings import Settings
from training.simulation import TARGET, simulate_loans

INFER = "/v2/models/scarf/infer"
TOKEN = {"Authorization": f"Bearer {ADMIN_TOKEN}"}


def tensor(name, data, datatype="FP64", shape=None):
    return {"name": name, "datatype": datatype, "shape": shape or [len(data)], "data": data}


def outputs(reply):
    return {output["name"]: output["data"] for output in reply.raise_for_status().json()["outputs"]}


@pytest.mark.parametrize("binary", [True, False])
def test_tritons_own_client_gets_the_decisions_of_decide(http, applications, decided, binary):
    # Without the binary extension this client has no way to write a missing number.
    rows = [row for row, own in enumerate(applications) if binary or None not in own.values()]
    with triton.InferenceServerClient(http.base_url.netloc.decode()) as client:
        assert client.is_server_live(TOKEN)
        assert client.is_server_ready(TOKEN)
        assert client.is_model_ready("scarf", "v1", TOKEN)
        assert not client.is_model_ready("scarf", "v2", TOKEN)
        assert client.get_server_metadata(TOKEN)["name"] == "scarf"
        metadata, inputs = client.get_model_metadata("scarf", headers=dict(TOKEN)), []
        for about in metadata["inputs"]:
            kind = float if about["datatype"] == "FP64" else object
            values = np.array([[applications[row][about["name"]]] for row in rows], kind)
            given = triton.InferInput(about["name"], list(values.shape), about["datatype"])
            inputs.append(given.set_data_from_numpy(values, binary))
        result = client.infer("scarf", inputs, request_id="R-1", headers=dict(TOKEN))
        with pytest.raises(triton.InferenceServerException, match="no such model"):
            client.infer("other", inputs, headers=dict(TOKEN))
    assert result.get_response()["id"] == "R-1"
    assert all(
        result.as_numpy(about["name"]).shape == (len(rows), 1) for about in metadata["outputs"]
    )
    for field in ("decision", "abstained", "score", "probability_of_default"):
        assert result.as_numpy(field)[:, 0].tolist() == [decided[row][field] for row in rows]
    assert json.loads(result.as_numpy("reasons")[2, 0]) == decided[rows[2]]["reasons"]


def test_a_matrix_follows_the_metadatas_order_and_is_recorded_once(http, applications, decided):
    names = [about["name"] for about in http.get("/v2/models/scarf").json()["inputs"]]
    matrix = [[own[name] for name in names] for own in applications[:3]]
    ids = tensor("application_id", ["a", "b", "c"], "BYTES")
    body = {"inputs": [tensor("input-0", matrix, "BYTES", [3, len(names)]), ids]}
    first, again = (
        outputs(http.post(INFER, json=body, headers={"Idempotency-Key": "k"})) for _ in range(2)
    )
    assert first == again
    assert first["score"] == [decision["score"] for decision in decided[:3]]
    stored = http.get(f"/decisions/{first['decision_id'][1]}").json()
    assert stored["request"]["application_id"] == "b"


def test_only_the_wanted_outputs_come_back(http):
    body = {"inputs": [tensor("amount", [None])], "outputs": [{"name": "decision"}]}
    assert outputs(http.post(INFER, json=body)) == {"decision": ["refer"]}


@pytest.mark.parametrize(
    ("inputs", "status", "message"),
    [
        ([tensor("amount", [1, 2], shape=[3])], 422, "needs 3 values"),
        ([tensor("amount", [1]), tensor("credit_score", [1, 2])], 422, "shape should be"),
        ([tensor("amount", [1])] * 2, 422, "given twice"),
        (
            [tensor("amount", [1]), tensor("hosing", ["own"], "BYTES")],
            422,
            "Did you mean 'housing'",
        ),
        ([tensor("amount", ["much"], "BYTES")], 422, "'amount' got text"),
        ([tensor("amount", None, shape=[1])], 422, "neither data"),
        ([tensor("amount", [1], shape=[10**12])], 413, "Split it"),
    ],
)
def test_a_refusal_is_both_a_problem_document_and_the_protocols_error(
    http, inputs, status, message
):
    reply = http.post(INFER, json={"inputs": inputs})
    assert reply.status_code == reply.json()["status"] == status
    assert message in reply.json()["error"] == reply.json()["detail"]


def test_it_needs_the_same_token(http):
    assert http.post(INFER, json={}, headers={"Authorization": ""}).status_code == 401


def test_outputs_keep_their_order(serve, tmp_path):
    ModelStore(tmp_path).publish(small_version(robust_budget=0.1), by="test")
    names = [own["name"] for own in serve(tmp_path).get("/v2/models/scarf").json()["outputs"]]
    assert names[4:8] == ["probability_of_default", "robust_radius", "cost_approve", "cost_decline"]


@pytest.mark.parametrize(
    ("datatype", "sent", "meant"),
    [
        (
            "FP32",
            [0.4000000059604645, 0.400000006, 0.4, 250000.01, 1e39],
            [0.4] * 3 + [250000.01, 1e39],
        ),
        ("FP16", [0.39990234375, 0.4, -999.9, 7], [0.4, 0.4, -999.9, 7]),
        ("FP64", [0.4000000059604645], [0.4000000059604645]),
    ],
)
def test_a_narrow_float_in_json_is_the_decimal_that_was_meant(http, datatype, sent, meant):
    reply = http.post(INFER, json={"inputs": [tensor("card_utilisation", sent, datatype)]})
    stored = (http.get(f"/decisions/{own}").json() for own in outputs(reply)["decision_id"])
    assert [own["request"]["features"]["card_utilisation"] for own in stored] == meant


def test_a_matrix_needs_a_version_once_champions_differ_in_their_order(serve, store, applications):
    def ask(http, path):
        names = [about["name"] for about in http.get("/v2/models/scarf").json()["inputs"]]
        row = [applications[0][name] for name in names]
        return http.post(path, json={"inputs": [tensor("x", row, "BYTES", [1, len(row)])]})

    def promoted(version):
        name = store.publish(version, by="test").name
        terms = {"accept": get_args(ObjectionKind), "reason": "A test"}
        http.post(f"/models/{name}/promote", json=terms).raise_for_status()

    http = serve(store.root)
    promoted(small_version(seed=1))
    assert ask(http, INFER).json()["model_version"] == "v2"
    table = table_from_frame(simulate_loans(4000).iloc[:, ::-1], ColumnRules(TARGET))
    promoted(train(table, Settings(**SMALL)))
    refused = ask(http, INFER)
    assert refused.status_code == 422
    assert "/versions/v3" in refused.json()["error"]
    assert ask(http, "/v2/models/scarf/versions/v3/infer").json()["model_version"] == "v3"
    assert http.post(INFER, json={"inputs": [tensor("amount", [900])]}).is_success
