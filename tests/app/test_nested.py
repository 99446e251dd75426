"""Applications as the lender's system sends them: nested, with extra fields, without the ratios."""

import json
from functools import cache
from pathlib import Path

import pytest

from model_store import ModelStore
from tests.console import signed_in
from tests.models import simulated_applications
from tests.servers import open_ledger
from training.estimator import ScarfClassifier
from training.simulation import TARGET, simulate_loans

SOURCES = {
    "amount": "loan.amount",
    "purpose": "loan.purpose",
    "annual_income": "applicants[0].income.annual",
    "age": "applicants[0].age",
    "credit_score": "bureau.`v2.score`",
}
EXTRA = "Quillfeather"
UNTUNED = Path(__file__).parents[1] / "training" / "untuned.toml"


@cache
def trained(extra_fields="ignore", **sources):
    frame = simulate_loans(3000, 0)
    rule = {"code": "LARGE", "when": "burden > 0.6", "action": "refer", "text": "Large"}
    return ScarfClassifier(
        config=UNTUNED,
        derived={"burden": "amount / annual_income", "start": "age - years_employed"},
        sources=sources or SOURCES,
        extra_fields=extra_fields,
        rules=[rule],
    ).fit(frame.drop(columns=TARGET), frame[TARGET])


def nested(flat, **extra):
    income = {"annual": flat["annual_income"]}
    return {name: value for name, value in flat.items() if name not in SOURCES} | {
        "loan": {"amount": flat["amount"], "purpose": flat["purpose"]},
        "applicants": [{"income": income, "age": flat["age"], **extra}],
        "bureau": {"v2.score": flat["credit_score"]},
    }


@pytest.fixture
def store(tmp_path):
    trained().save(tmp_path / "models", promote=True)
    return ModelStore(tmp_path / "models")


@pytest.fixture
def ledger_text(store):
    def read():
        with open_ledger(store.root) as ledger:
            return "".join(record.features for record in ledger.records())

    return read


def batch(http, applications):
    body = [{"application_id": f"A-{n}", "features": own} for n, own in enumerate(applications)]
    reply = http.post("/decide/batch", json={"applications": body})
    return reply.raise_for_status().json()["decisions"]


def test_a_nested_call_is_decided_as_a_flat_one_and_its_extras_are_kept_nowhere(
    http, store, scarf, applications
):
    answers = [
        [(own["decision"], own["score"], own["reasons"], own["rules"]) for own in batch(http, sent)]
        for sent in (applications, [nested(own, surname=EXTRA) for own in applications])
    ]
    assert answers[0] == answers[1]
    assert len({own[0] for own in answers[0]}) == 3
    assert http.post("/decide", json={"features": applications[0] | {"pet": EXTRA}}).is_success
    files = [path for path in store.root.rglob("*") if path.is_file()]
    assert any(b"annual_income" in path.read_bytes() for path in files if "ledger" in path.name)
    assert not any(EXTRA.encode() in path.read_bytes() for path in files)
    replayed = scarf("ledger", "replay", "--json")
    assert (replayed["same"], replayed["different"]) == (401, 0)


def test_the_console_shows_a_nested_case_until_it_is_erased(serve, store, scarf, applications):
    http = serve(store.root, review_token="ana:ana-token-for-tests")
    flat = applications[0] | {"amount": 43_210, "annual_income": 50_000, "age": 57}
    [decision] = batch(http, [nested(flat | {"years_employed": 1.25})])
    ana, case = signed_in(http, "ana-token-for-tests"), f"/console/cases/{decision['decision_id']}"
    page = http.get(case, headers=ana).text
    assert "43,210" in page
    assert "0.8642" in page
    assert "55.75" not in page  # it would give the age away
    scarf("ledger", "erase", "--application-id", "A-0")
    page = http.get(case, headers=ana).text
    assert "43,210" not in page
    assert "0.8642" not in page


def test_the_openapi_page_shows_the_nested_shape_and_its_example_works(http):
    schemas = http.get("/openapi.json").json()["components"]["schemas"]
    top = schemas["Features"]["properties"]
    assert {"loan", "applicants", "bureau", "housing"} <= set(top)
    assert {"amount", "burden", "start"}.isdisjoint(top)
    assert set(top["loan"]["properties"]) == {"amount", "purpose"}
    [example] = schemas["Application"]["examples"]
    assert example["features"]["applicants"][0]["income"]["annual"] > 0
    assert http.post("/decide", json=example).json()["warnings"] == []


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"burden": 0.1}, "features.burden", "is derived"),
        ({"loan": {"amount": "lots"}}, "features.loan.amount", "finite number"),
        ({"loan": [8000]}, "features.loan", "not an object"),
        ({"applicants": {"age": 40}}, "features.applicants", "not a list"),
        ({"notes": json.loads("[" * 40 + "]" * 40)}, "features", "32 levels"),
    ],
)
def test_a_faulty_call_is_refused_with_its_place(decide, applications, changes, field, words):
    reply = decide(nested(applications[0]) | changes)
    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert words in reply.json()["detail"]


def test_an_absent_branch_is_a_gap(decide, applications):
    whole = nested(applications[0])
    for sent in (whole | {"applicants": []}, whole | {"applicants": None}):
        assert "policy_rule" in decide(sent).json()["referral_causes"]


def test_extra_fields_are_refused_by_default(serve, tmp_path, applications):
    trained(None).save(tmp_path / "strict", promote=True)
    http = serve(tmp_path / "strict")
    assert http.post("/decide", json={"features": nested(applications[0])}).is_success
    reply = http.post("/decide", json={"features": nested(applications[0], surname=EXTRA)})
    assert (reply.status_code, reply.json()["field"]) == (422, "features.applicants[0].surname")
    assert EXTRA not in reply.text


def test_a_child_takes_nested_rows_and_keeps_the_shape(http, store):
    outcomes = simulate_loans(3000, 99)[TARGET].tolist()
    pairs = zip(simulated_applications(3000), outcomes, strict=True)
    rows = [{"features": nested(own, surname=EXTRA), "outcome": bad} for own, bad in pairs]
    reply = http.post("/recalibrate", json={"rows": rows, "promote": True}).raise_for_status()
    assert store.state().champion == reply.json()["version"]
    child, parent = (store.load(name).model.schema for name in ("v2", "v1"))
    assert (child.sources, child.derived) == (parent.sources, parent.derived)


def test_a_recalibration_refuses_a_changed_formula(scarf, tmp_path):
    (tmp_path / "rules.toml").write_text('rules = []\nderived.burden = "12 * amount"')
    said = scarf("recalibrate", "--rules", tmp_path / "rules.toml", status=1)
    assert "cannot change a derived field" in said


def test_a_version_that_moves_a_path_would_break_the_callers(http, store, scarf, applications):
    batch(http, map(nested, applications))
    trained(**SOURCES | {"amount": "loan.sum"}).save(store.root)
    assert "breaks_callers" in scarf("models", "promote", "v2", status=1)


def test_so_would_one_that_gives_a_path_to_a_column_at_the_top(http, store, scarf, applications):
    batch(http, map(nested, applications))
    trained(**SOURCES | {"housing": "home.kind"}).save(store.root)
    assert "breaks_callers" in scarf("models", "promote", "v2", status=1)


def test_a_misplaced_input_is_no_extra_field(decide, applications):
    reply = decide(applications[0] | {"loan": None})
    assert reply.status_code == 422
    assert "In a nested application, send" in reply.json()["detail"]
    assert decide(nested(applications[0]) | {"amount": "of something else"}).is_success


def test_an_object_under_an_unread_columns_name_is_not_stored(decide, ledger_text, applications):
    for sent in (applications[0], nested(applications[0])):
        assert decide(sent | {"loan_id": {"owner": EXTRA}}).is_success
    assert "annual_income" in ledger_text()
    assert EXTRA not in ledger_text()


def test_a_challenger_keeps_the_columns_that_only_the_champion_has(
    serve, store, scarf, ledger_text, applications
):
    frame = simulate_loans(3000, 0)
    ScarfClassifier(config=UNTUNED, sources=SOURCES, extra_fields="ignore").fit(
        frame.drop(columns=[TARGET, "housing"]), frame[TARGET]
    ).save(store.root)
    accepted = ("--accept", "drops_rule", "--reason", "A trial")
    scarf("models", "challenge", "v2", "--share", "1", *accepted)
    decided = batch(serve(store.root), map(nested, applications))
    assert {own["model_version"] for own in decided} == {"v2"}
    assert ledger_text().count('"housing"') == len(applications)
    assert scarf("ledger", "replay", "--json")["same"] == len(applications)
