"""Every example that /docs offers is sent as it stands."""

import json
from functools import cache

import jsonschema_rs
import pytest

from app.access.tokens import Access
from app.api.application import ROUTES
from app.api.openapi import build_document
from app.recalibration.child_process import answer
from app.settings import Settings
from model_store import ModelStore
from tests.app.test_nested import trained as nested_classifier
from tests.app.test_openapi import three_classes
from tests.models import simulated_applications, small_version
from tests.ruled_book import loans, ruled_classifier
from tests.servers import open_ledger
from tests.simulated_book import decide_at, months_ago, report
from training.estimator import ScarfClassifier
from training.simulation import TARGET


@cache
def reading_dropped_columns():
    frame = loans(1200, 1).rename(columns={"purpose": "use"}).assign(limit=lambda f: f.amount * 2)
    rule = {"code": "USE", "when": "use != 'car' or age > 70", "action": "refer", "text": "No"}
    return ScarfClassifier(
        family="robust-linear",
        bad="charged off",
        drop=("home state", "use", "limit"),
        derived={"coastal": "`home state` in ['NY', 'CA']", "room": "limit - annual_income"},
        rules=[rule],
        required=("loan_id",),
    ).fit(frame.drop(columns=TARGET), frame[TARGET].map({0: "paid", 1: "charged off"}))


KINDS = {
    "flat": small_version,
    "nested and derived": lambda: nested_classifier().version_,
    "rules": lambda: ruled_classifier().version_,
    "dropped columns": lambda: reading_dropped_columns().version_,
    "three classes": three_classes,
}


def body_of(operation):
    return operation.get("requestBody", {}).get("content", {}).get("application/json", {})


def send_examples(http, document):
    """In the document's order. A decision's id, and a version with no example, are filled in."""
    known, replies = {"version": http.get("/model").json()["version"]}, {}
    for path, method in ((p, m) for p, methods in document["paths"].items() for m in methods):
        operation = document["paths"][path][method]
        # These need matured loans or a second admin, and have their own tests.
        if path.startswith(("/recalibrate", "/proposals/")):
            continue
        if body := body_of(operation):
            jsonschema_rs.validate(body["schema"] | document, body["example"])
        places = {"path": known | {"version": "v4"} if "challenge" in path else dict(known)}
        for parameter in operation["parameters"]:
            if "example" in parameter:
                places.setdefault(parameter["in"], {})[parameter["name"]] = parameter["example"]
        address = path.format(**places["path"])
        reply = http.request(method, address, params=places.get("query"), json=body.get("example"))
        assert reply.is_success, (path, reply.text)
        replies[path] = reply
        if path == "/decide":
            known["decision_id"] = reply.json()["decision_id"]
    return replies


@pytest.mark.parametrize("kind", KINDS)
def test_every_example_works(serve, tmp_path, kind):
    store, version = ModelStore(tmp_path), KINDS[kind]()
    for _ in range(4):
        store.publish(version, by="test")
    for name in ("v2", "v3"):
        store.promote(name, by="test")
    http = serve(tmp_path)
    replies = send_examples(http, http.get("/openapi.json").json())
    assert replies["/outcomes"].json()["recorded"] == 1
    decided = replies["/decide"].json()
    assert decided["warnings"] == []
    assert not {"required_missing", "unknown_value", "out_of_range"} & {*decided["referral_causes"]}
    # The one state that the rules name is the only one that the version knows.
    assert decided["rules"] == (["PLACE"] if kind == "rules" else [])
    assert decided["rules"] or "policy_rule" not in decided["referral_causes"]

    general = build_document(ROUTES, Access(Settings(), True), "", None)
    assert not any(f'"{name}"' in json.dumps(general) for name in ("credit_score", "housing"))
    send_examples(http, general)


def test_the_example_of_a_recalibration_works_once_loans_have_matured(store):
    general = build_document(ROUTES, Access(Settings(), True), "", None)
    example = body_of(general["paths"]["/recalibrate"]["post"])["example"]
    with open_ledger(store.root) as ledger:
        ledger.database.prepare()
        replies = decide_at(ledger, store.load(), months_ago(14), simulated_applications(2000))
        report(ledger, [(one, str(int(at % 15 == 0)), None) for at, one in enumerate(replies)])
    assert answer(store, "v1", json.dumps(example).encode(), "test")["version"] == "v2"
