import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app import limits
from app.bodies import parse
from app.errors import MalformedBodyError

SECRET = "918273645"


def answer(reply):
    return {name: value for name, value in reply.items() if not name.endswith("_id")}


def assert_problem(reply, status):
    assert reply.status_code == reply.json()["status"] == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    assert SECRET not in reply.text
    return reply.json()


def test_what_is_not_strict_json_is_refused_and_not_recorded(http):
    values = [b"NaN", b"Infinity", b"-Infinity", b"1e999", b"9" * 400, b'"\\ud800"', b'"\xff"']
    values += [b"[" * depth + b"]" * depth for depth in (1000, 100_000)]
    values += [b'1, "amount": 2', b'1, "\\u0061mount": 2', b'1, "amount": "\\u003a"', b"1,"]
    bodies = [b'{"features": {"age": %b, "amount": %b}}' % (SECRET.encode(), v) for v in values]
    for body in (*bodies, b"", b"{", b'{"features": {}, "features": {}}'):
        assert_problem(http.post("/decide", content=body), 400)
    assert "scarf_window_decisions 0" in http.get("/metrics").text


@given(
    st.lists(st.tuples(st.text(":ab\\", max_size=2), st.text(':"\\u03a', max_size=6))),
    st.booleans(),
)
def test_a_key_is_refused_exactly_when_it_repeats(pairs, escape_colons):
    def written(text):
        return json.dumps(text).replace(":", "\\u003A" if escape_colons else ":")

    body = ("{" + ",".join(f"{written(k)}:{written(v)}" for k, v in pairs) + "}").encode()
    if len(dict(pairs)) == len(pairs):
        assert parse(body) == dict(pairs)
    else:
        with pytest.raises(MalformedBodyError, match="twice"):
            parse(body)


def test_a_wrong_kind_of_value_names_its_field(http, decide):
    for value in ("NaN", "inf", "1e999", True, [1], {"a": 1}, f"{SECRET} dollars"):
        assert assert_problem(decide({"amount": value}), 422)["field"] == "features.amount"
    for given_id in (7, "a\0b", "x" * 201):
        assert assert_problem(decide({}, application_id=given_id), 422)["field"] == "application_id"
    for body in ([], 3, None, {}, {"features": []}, {"features": None}):
        assert_problem(http.post("/decide", content=json.dumps(body)), 422)
    assert "scarf_severity_count 0" in http.get("/metrics").text


def test_a_misspelt_name_gets_the_nearest_one(http, decide):
    assert "'credit_score'" in assert_problem(decide({"credit_scor": 1}), 422)["detail"]
    assert "mean 'features'" in http.post("/decide", json={"feature": {}}).json()["detail"]


def test_spelling_order_and_unread_columns_change_nothing(decide, applications):
    plain = applications[0] | {"years_employed": None}
    expected = answer(decide(plain).json())
    assert expected["severity_parts"]["missing_fraction"] > 0
    for same in (
        dict(reversed(plain.items())),
        {name: value for name, value in plain.items() if value is not None},
        plain | {"amount": str(plain["amount"]), "housing": plain["housing"].upper()},
        plain | {"age": 99, "loan_id": "L-1"},
    ):
        assert answer(decide(same).json()) == expected


def test_unfamiliar_input_is_referred_with_its_cause(decide, applications):
    for features, cause in (
        (dict.fromkeys(applications[0]), "too_many_missing"),
        (applications[0] | {"amount": 1e11}, "out_of_range"),
        (applications[0] | {"amount": 1.7e308}, "out_of_range"),
    ):
        reply = decide(features).json()
        assert (reply["decision"], reply["abstained"]) == ("refer", True)
        assert cause in reply["referral_causes"]
        assert None not in (reply["score"], *reply["severity_parts"].values())


def test_an_unseen_category_is_scored_with_a_warning(decide, applications):
    known, unseen = (decide(applications[0] | {"purpose": p}).json() for p in ("car", "yacht"))
    assert "purpose" in unseen["warnings"][0]
    assert unseen["severity"] > known["severity"]


def test_a_body_past_the_limit_is_refused_with_or_without_its_length(http):
    body = b" " * limits.APPLICATION_BYTES + b'{"features": {}}'
    assert_problem(http.post("/decide", content=body), 413)
    assert_problem(http.post("/decide", content=iter([body])), 413)
    assert http.post("/decide", content=body[-limits.APPLICATION_BYTES :]).status_code == 200


def test_a_batch_has_limits_of_its_own(http):
    many = [{"features": {}}] * (limits.BATCH_APPLICATIONS + 1)
    wide = [{"features": {"loan_id": "x" * limits.APPLICATION_BYTES}}]
    for batch in (many, wide, [[]] * limits.JSON_BRACKETS):
        assert_problem(http.post("/decide/batch", json={"applications": batch}), 413)


def test_one_malformed_application_fails_its_batch_by_index(http, applications):
    for wrong, field in (({"features": {"amount": "x"}}, ".features.amount"), (3, "")):
        batch = [{"features": applications[0]}, wrong]
        problem = assert_problem(http.post("/decide/batch", json={"applications": batch}), 422)
        assert (problem["index"], problem["field"]) == (1, f"applications[1]{field}")
    assert "scarf_window_decisions 0" in http.get("/metrics").text
    assert http.post("/decide/batch", json={"applications": []}).json() == {"decisions": []}


def test_concurrent_calls_each_get_their_own_answer(decide, decided, applications):
    def call(n):
        return decide(applications[n] if n % 10 else {"nope": 1}, application_id=f"A-{n}").json()

    with ThreadPoolExecutor(50) as pool:
        for n, reply in enumerate(pool.map(call, range(100))):
            if n % 10:
                assert (reply["application_id"], answer(reply)) == (f"A-{n}", answer(decided[n]))
            else:
                assert reply["status"] == 422


def test_unknown_paths_and_methods_are_problems_that_add_no_series(http):
    def series():
        return {line.rpartition(" ")[0] for line in http.get("/metrics").text.splitlines()}

    wrong_method = http.get("/decide")
    assert_problem(wrong_method, 405)
    assert wrong_method.headers["allow"] == "POST"
    for path in ("/nothing", "/decisions/%00", "/metrics/", "/metrics"):
        http.get(path)
    before = series()
    for n in range(100):
        assert_problem(http.get(f"/nothing/{n}"), 404)
        assert_problem(http.get(f"/decisions/{n}"), 404)
    assert series() == before
