"""A damaged request is answered or refused, and is never a fault."""

import json
import math
import struct
from contextlib import suppress
from urllib.parse import quote_from_bytes

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.recalibration.child_process import answer
from model_store import ModelStore
from model_store.state import stamp
from scarf_core.errors import ScarfError
from tests.fuzz.conftest import REVIEW_TOKEN
from tests.fuzz.damage import damaged_bytes, damaged_document, damaged_json, damaged_query
from tests.fuzz.effort import fuzzing, randoms
from tests.models import simulated_applications, small_version
from training.simulation import TARGET, simulate_loans

INFER = "/v2/models/scarf/infer"
APPLICATIONS = simulated_applications(3)
BATCH = [{"application_id": f"A-{n}", "features": one} for n, one in enumerate(APPLICATIONS)]
COLUMNS = {name: [one[name] for one in APPLICATIONS] for name in APPLICATIONS[0]}


def assert_answered_or_refused(reply, *other_refusals):
    if not reply.is_success:
        assert reply.status_code in (400, 413, 422, *other_refusals), reply.text
        assert reply.json()["detail"]


def tensor(name, **content):
    datatype = "BYTES" if str in map(type, COLUMNS[name]) else "FP64"
    return {"name": name, "datatype": datatype, "shape": [len(APPLICATIONS), 1], **content}


def packed(name):
    if tensor(name)["datatype"] == "FP64":
        return b"".join(struct.pack("<d", math.nan if x is None else x) for x in COLUMNS[name])
    texts = [(text or "").encode() for text in COLUMNS[name]]
    return b"".join(struct.pack("<I", len(text)) + text for text in texts)


@pytest.mark.parametrize("path", ["/decide", "/decide/batch", "/outcomes", "/servicing", INFER])
def test_damaged_json(http, path):
    decided = http.post("/decide/batch", json={"applications": BATCH}).json()["decisions"]
    outcomes = [
        {"decision_id": one["decision_id"], "outcome": 1, "observed_at": "2024-05-06T07:08:09Z"}
        for one in decided
    ]
    late = {"as_of": stamp()[:10], "days_past_due": 35, "charged_off": False, "loss": 10.5}
    inputs = [tensor(name, data=values) for name, values in COLUMNS.items()]
    body = {
        "/decide": BATCH[0],
        "/decide/batch": {"applications": BATCH},
        "/outcomes": {"outcomes": outcomes},
        "/servicing": {"rows": [{"decision_id": one["decision_id"], **late} for one in decided]},
        INFER: {"id": "R-1", "inputs": inputs, "outputs": [{"name": "decision"}]},
    }[path]
    http.post(path, json=body).raise_for_status()

    @fuzzing(2)
    @given(randoms)
    def check(rng):
        key = {"Idempotency-Key": str(rng.random())} if rng.random() < 0.5 else {}
        assert_answered_or_refused(http.post(path, content=damaged_json(rng, body), headers=key))

    check()


def test_damaged_outcomes_by_application(http, cases):
    outcomes = [
        {"application_id": own[0]["application_id"], "outcome": 1, "loss": 250.5}
        for own in cases.values()
    ]
    assert http.post("/outcomes", json={"outcomes": outcomes}).json()["unknown"] == []

    @fuzzing()
    @given(randoms)
    def check(rng):
        body = damaged_json(rng, {"outcomes": outcomes})
        assert_answered_or_refused(http.post("/outcomes", content=body))

    check()


def test_a_damaged_address_of_a_notice_is_no_fault(http, cases):
    @fuzzing(0.4)
    @given(randoms)
    def check(rng):
        name = quote_from_bytes(damaged_bytes(rng, b"C-1")[:2000].replace(b".", b""), safe="")
        for method in ("POST", "GET"):
            reply = http.request(method, f"/applications/{name}/notice")
            assert reply.status_code in (200, 201, 404, 409), reply.text
        query = damaged_query(rng, {"limit": "5", "after": "0_0"})[:20_000]
        assert http.get(f"/notices/due?{query}").status_code in (200, 422)

    check()


def test_a_damaged_verdict_is_refused_or_stands_and_can_be_shown(http, cases):
    verdict = {"verdict": "decline", "reasons": ["Too new"], "note": "By phone"}
    paths = [f"/decisions/{one['decision_id']}" for own in cases.values() for one in own[:8]]
    for path in paths:
        http.post(f"{path}/verdict", json=verdict).raise_for_status()

    @fuzzing()
    @given(randoms)
    def check(rng):
        path = rng.choice(paths)
        before = http.get(path).json()["verdicts"]
        body = damaged_json(rng, verdict | {"correction": True, "replaces": len(before)})
        reply = http.post(f"{path}/verdict", content=body)
        assert_answered_or_refused(reply, 409)
        added = [reply.json()] if reply.status_code == 201 else []
        assert http.get(path).json()["verdicts"] == before + added
        http.get(path.replace("/decisions", "/console/cases")).raise_for_status()

    check()


@pytest.mark.parametrize("path", ["/referrals", "/decisions"])
def test_damaged_queries(http, cases, path):
    case = cases["refer"][0]
    ages = {"min_age_hours": 0, "max_age_hours": 24}
    fields = {
        "/referrals": {"limit": 1, "after": "0_0", "cause": case["referral_causes"][0], **ages},
        "/decisions": {"limit": 1, "after": 0, "application_id": case["application_id"]},
    }[path]
    reviewer = {"Authorization": f"Bearer {REVIEW_TOKEN}"}
    assert http.get(path, params=fields, headers=reviewer).json()[path[1:]]

    @fuzzing()
    @given(randoms)
    def check(rng):
        reply = http.get(f"{path}?{damaged_query(rng, fields)[:30_000]}", headers=reviewer)
        assert_answered_or_refused(reply)
        if following := reply.json().get("next"):
            http.get(following, headers=reviewer).raise_for_status()

    check()


def test_applications_are_decided_whatever_came_of_a_damaged_challenge(http):
    @fuzzing(0.2)
    @given(randoms)
    def check(rng):
        body = damaged_json(rng, {"share": 0.5})
        assert_answered_or_refused(http.post("/models/v2/challenge", content=body))
        http.post("/decide/batch", json={"applications": BATCH}).raise_for_status()

    http.post("/models/v2/challenge").raise_for_status()
    check()


def test_damaged_binary_tensors(http):
    inputs = [tensor(name, parameters={"binary_data_size": len(packed(name))}) for name in COLUMNS]
    head, tail = json.dumps({"inputs": inputs}).encode(), b"".join(map(packed, COLUMNS))

    def infer(head, tail):
        length = {"Inference-Header-Content-Length": str(len(head))}
        return http.post(INFER, content=head + tail, headers=length)

    infer(head, tail).raise_for_status()

    @fuzzing()
    @given(randoms)
    def check(rng):
        assert_answered_or_refused(infer(damaged_json(rng, {"inputs": inputs}), tail))
        assert_answered_or_refused(infer(head, damaged_bytes(rng, tail)))

    check()


def test_any_finite_numbers_and_any_categories_get_a_decision_that_is_recorded(http):
    numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**63), 2**63)
    kinds = {"number": numbers, "category": numbers | st.text() | st.booleans()}
    values = {f.name: kinds[f.kind] | st.none() for f in small_version().model.schema.inputs}

    @fuzzing()
    @given(st.fixed_dictionaries({}, optional=values))
    def check(changes):
        reply = http.post("/decide", json={"features": APPLICATIONS[0] | changes})
        decision = reply.raise_for_status().json()
        assert 0 < decision["probability_of_default"] < 1
        assert http.get(f"/decisions/{decision['decision_id']}").json()["reply"] == decision

    check()


def test_a_damaged_recalibration_gives_a_version_that_loads_or_is_refused(tmp_path_factory):
    labelled = zip(simulated_applications(600, 31), simulate_loans(600, 31)[TARGET], strict=True)
    rows = [{"features": features, "outcome": outcome} for features, outcome in labelled]
    options = {
        "sample": "all_applicants",
        "outcome_horizon_days": None,
        "costs": {"bad_approval": {"fixed": 5, "share": 0}, "good_decline": 1, "review": 0.5}
        | {"review_catches": 0.9, "review_turns_away": 0.05},
        "limits": {"max_bad_rate": 0.2, "max_error": 0.4, "confidence": 0.9, "stress": 1.2},
        "rules": [{"code": "R", "when": "age < 21", "action": "decline", "text": "Too young"}],
        "required": ["credit_score"],
    }

    def recalibrate(body):
        store = ModelStore(tmp_path_factory.mktemp("models"))
        store.publish(small_version(), by="test")
        answer(store, store.state().champion, json.dumps(body).encode(), "test")
        assert store.load("v2").summary.parent == "v1"

    recalibrate(options | {"rows": rows})

    @fuzzing(0.3)
    @given(randoms)
    def check(rng):
        if rng.random() < 0.3:
            body = options | {"rows": [damaged_document(rng, rows[0]), *rows[1:]]}
        else:
            body = options | {"rows": rows}
            body |= {name: damaged_document(rng, body[name]) for name in [rng.choice([*options])]}
        with suppress(ScarfError):
            recalibrate(body)

    check()
