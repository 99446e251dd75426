import pytest

from app import limits


@pytest.fixture
def report(http, decided):
    """Sends outcomes of the first decision, and gives what was counted and what now stands."""
    decision_id = decided[0]["decision_id"]

    def send(*claims, **more):
        given = [{"decision_id": decision_id, "outcome": o, "observed_at": at} for o, at in claims]
        receipt = http.post("/outcomes", json={"outcomes": [one | more for one in given]}).json()
        stored = http.get(f"/decisions/{decision_id}").json()
        history = [entry["outcome"] for entry in stored["outcomes"]]
        return {name: n for name, n in receipt.items() if n}, stored["outcome"], history

    return send


def test_a_stored_decision_has_its_request_and_reply(http, decided, applications):
    stored = http.get(f"/decisions/{decided[3]['decision_id']}").json()
    assert stored["request"] == {"application_id": "A-3", "features": applications[3]}
    assert (stored["reply"], stored["outcome"]) == (decided[3], None)


def test_repeats_are_harmless_and_corrections_are_kept(report):
    assert report((0, None)) == ({"recorded": 1}, "0", ["0"])
    assert report(("0.0", None)) == ({"repeated": 1}, "0", ["0"])
    assert report((1, None)) == ({"corrected": 1}, "1", ["0", "1"])
    assert report((0, None), correction=True) == ({"corrected": 1}, "0", ["0", "1", "0"])


def test_a_call_with_its_own_correction_can_be_repeated(report):
    claims = (("Not_Booked", None), (1, None))
    assert report(*claims) == ({"recorded": 1, "corrected": 1}, "1", ["not_booked", "1"])
    assert report(*claims) == ({"repeated": 2}, "1", ["not_booked", "1"])


def test_an_older_observation_never_undoes_a_newer_one(report):
    report((0, "2026-01-31"), (1, "2026-06-30T12:00:00+02:00"))
    assert report((0, "2026-01-31")) == ({"repeated": 1}, "1", ["0", "1"])
    assert report((0, "2026-02-28")) == ({"outdated": 1}, "1", ["0", "1", "0"])


def test_unknown_ids_are_listed_and_the_rest_recorded(http, decided):
    ids = ["nope\0", decided[0]["decision_id"].upper(), "0" * 8 + "-0000" * 3 + "-" + "0" * 12]
    given = [{"decision_id": one, "outcome": 1} for one in ids]
    receipt = http.post("/outcomes", json={"outcomes": given}).json()
    assert (receipt["recorded"], receipt["unknown"]) == (1, [ids[0], ids[2]])


def test_one_malformed_outcome_records_nothing(http, decided):
    good = {"decision_id": decided[0]["decision_id"], "outcome": 1}
    for field, value in (
        ("outcome", "perhaps"),
        ("outcome", None),
        ("observed_at", "31/01/2026"),
        ("observed_at", "0001-01-01T00:00:00+10:00"),
        ("observed", "2026-01-31"),
        ("decision_id", 7),
    ):
        problem = http.post("/outcomes", json={"outcomes": [good, good | {field: value}]}).json()
        assert (problem["status"], problem["field"]) == (422, f"outcomes[1].{field}")
    assert http.get(f"/decisions/{good['decision_id']}").json()["outcomes"] == []


def test_too_many_outcomes_are_refused_as_too_large(http):
    given = [{"decision_id": "", "outcome": 1}] * (limits.UPLOAD_ROWS + 1)
    assert http.post("/outcomes", json={"outcomes": given}).status_code == 413
