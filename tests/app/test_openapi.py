import jsonschema_rs
import pytest

from app.api.application import ROUTES
from model_store import ModelStore
from tests.models import small_version
from training.data import ColumnRules, table_from_frame
from training.pipeline import train
from training.settings import Settings
from training.simulation import simulate_loans


def assert_documented(document, method, path, reply):
    content = document["paths"][path][method]["responses"][str(reply.status_code)]["content"]
    media_type = reply.headers["content-type"].partition(";")[0]
    body = reply.text if media_type == "text/plain" else reply.json()
    jsonschema_rs.validate(
        content[media_type]["schema"] | {"components": document["components"]}, body
    )


def three_classes():
    table = table_from_frame(simulate_loans(1500, 0), ColumnRules("housing"))
    return train(table, Settings(trees=10))


@pytest.mark.parametrize("make", [small_version, three_classes])
def test_the_examples_work_and_their_replies_are_as_documented(serve, tmp_path, make):
    ModelStore(tmp_path).publish(make(), by="test")
    http = serve(tmp_path)
    document = http.get("/openapi.json").json()
    for path in ("/decide/batch", "/decide"):
        body = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        jsonschema_rs.validate(body["schema"] | document, body["example"])
        reply = http.post(path, json=body["example"])
        assert reply.status_code == 200
        assert_documented(document, "post", path, reply)
    assert reply.json()["warnings"] == []
    described = document["components"]["schemas"]["Decision"]["properties"]
    assert reply.json().keys() == described.keys() - {
        "brake",
        "offer_withheld",
        "takes_offer",
        "earlier_offer",
    }


def test_every_route_answers_as_documented(http, decided):
    document = http.get("/openapi.json").json()
    outcomes = {"outcomes": [{"decision_id": decided[0]["decision_id"], "outcome": 1}]}
    for route in ROUTES:
        path = route.path_format.format(model="scarf", version="v1", proposal_id="x", **decided[0])
        for headers in ({}, {"Authorization": ""}):
            reply = http.request(route.method, path, json=outcomes, headers=headers)
            assert_documented(document, route.method.lower(), route.path_format, reply)


def test_the_document_follows_the_champion(http, store):
    def housing():
        shapes = http.get("/openapi.json").json()["components"]["schemas"]
        return shapes["Features"]["properties"]["housing"]

    assert "rent" in housing()["examples"]
    store.publish(small_version(drop=("housing",)), by="test")
    http.post("/models/v2/promote")
    assert "never sees" in housing()["description"]
    assert http.get("/docs").status_code == 200


def test_the_document_can_be_turned_off(serve, store):
    http = serve(store.root, docs=False)
    assert http.get("/docs").status_code == http.get("/openapi.json").status_code == 404
