import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from app.recalibration.child_process import answer
from benchmarks import books
from benchmarks.certificates import trained
from model_store import ModelStore
from model_store.files import locked
from scarf_core.errors import ScarfError
from tests.models import simulated_applications
from tests.servers import run_scarf
from training.simulation import TARGET, simulate_loans

LOANS = simulate_loans(3000, seed=31)
ROWS = [
    {"features": features, "outcome": outcome}
    for features, outcome in zip(simulated_applications(3000, 31), LOANS[TARGET], strict=True)
]
EVERYONE = {"rows": ROWS, "sample": "all_applicants"}


def test_a_child_is_certified_compared_and_not_live_while_decisions_go_on(http, decide, store):
    body = EVERYONE | {"limits": {"max_bad_rate": 0.07}, "costs": {"review": 0.5}}
    with ThreadPoolExecutor(1) as pool:
        pending, meanwhile = pool.submit(http.post, "/recalibrate", json=body), []
        while not pending.done():
            meanwhile.append(decide(ROWS[0]["features"]).status_code)
            time.sleep(0.05)
    assert len(meanwhile) > 3
    assert set(meanwhile) == {200}
    reply = pending.result()
    child, comparison = reply.json(), reply.json()["comparison"]
    assert reply.status_code == 201
    assert (child["version"], child["parent"], child["promoted"]) == ("v2", "v1", False)
    assert comparison["child"]["bounds"]["max_bad_rate"] <= 0.07
    assert comparison["child"]["shares"]["refer"] > comparison["parent"]["shares"]["refer"]
    assert 0 < comparison["changed_decisions"] < comparison["rows"]
    assert store.state().champion == "v1"
    child_trees, trees = (store.load(name).model.family.forest.nodes for name in ("v2", "v1"))
    assert (child_trees == trees).all()


@pytest.mark.parametrize(("limit", "champion"), [(0.1, "v2"), (0.001, "v1")])
def test_promotion_is_granted_unless_the_child_is_infeasible(http, decide, limit, champion):
    body = EVERYONE | {"limits": {"max_bad_rate": limit}, "promote": True}
    assert http.post("/recalibrate", json=body).json()["promoted"] == (champion == "v2")
    assert decide(ROWS[0]["features"]).json()["model_version"] == champion


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"rows": ROWS[:50]}, "at least 200 rows"),
        ({"rows": [row for row in ROWS if not row["outcome"]]}, "10 of each of two outcomes"),
        ({"rows": [ROWS[0], ROWS[1] | {"outcome": "late"}]}, "Row 1: The outcome is not a label"),
        ({"rows": [{"features": {"amont": 1}, "outcome": 0}]}, "Did you mean 'amount'"),
        ({"limits": {"max_error": 5}}, "limits.max_error"),
        ({"sample": "all_applicants"}, "only for approved loans"),
        ({}, "need a horizon"),
    ],
)
def test_unusable_requests_say_what_is_needed_and_change_nothing(store, body, message):
    with pytest.raises(ScarfError, match=message):
        answer(store, store.state().champion, json.dumps(body).encode(), "test")
    assert store.names() == ["v1"]


def test_only_one_recalibration_runs_on_a_store(http, store):
    with locked(store.root / ".recalibration.lock", RuntimeError()):
        reply = http.post("/recalibrate", json=EVERYONE)
    assert (reply.status_code, reply.headers["content-type"]) == (409, "application/problem+json")


def test_recorded_outcomes_must_be_mature_and_all_but_complete(http, store):
    batch = [{"features": row["features"]} for row in ROWS]
    decisions = http.post("/decide/batch", json={"applications": batch}).json()["decisions"]
    outcomes = [
        {"decision_id": decision["decision_id"], "outcome": row["outcome"]}
        for decision, row in zip(decisions, ROWS, strict=True)
    ]
    http.post("/outcomes", json={"outcomes": outcomes[:2700]})
    for days, message in ((30, "no automatic approvals"), (0, "at most 5% may")):
        with pytest.raises(ScarfError, match=message):
            answer(
                store,
                store.state().champion,
                json.dumps({"outcome_horizon_days": days}).encode(),
                "test",
            )
    unbooked = [outcome | {"outcome": "not_booked"} for outcome in outcomes[2700:]]
    http.post("/outcomes", json={"outcomes": unbooked})
    child = answer(store, store.state().champion, b'{"outcome_horizon_days": 0}', "test")
    assert child["certificate"]["sample"] == "approved_only"
    assert sum(child["rows"].values()) == sum(d["decision"] == "approve" for d in decisions)


def test_the_command_recalibrates_from_a_file(store, tmp_path):
    LOANS.to_csv(tmp_path / "recent.csv", index=False, sep=";")
    flags = ("--sample", "all_applicants", "--max-bad-rate", 0.1, "--promote")
    done = run_scarf("recalibrate", tmp_path / "recent.csv", *flags, store=store.root)
    assert "decisions would change" in done.stdout, done.stderr
    assert store.summary().parent == "v1"


def test_a_child_takes_new_rates_for_reviews_and_hands_them_on(store, tmp_path):
    LOANS.to_csv(tmp_path / "recent.csv", index=False)
    flags = ("--sample", "all_applicants", "--review-catches", 0.6, "--review-turns-away", 0.15)
    done = run_scarf("recalibrate", tmp_path / "recent.csv", *flags, "--promote", store=store.root)
    assert done.returncode == 0, done.stderr
    assert store.summary("v2").test.shares["refer"] < store.summary("v1").test.shares["refer"] / 2
    answer(
        store,
        store.state().champion,
        json.dumps(EVERYONE | {"costs": {"review_turns_away": 0}}).encode(),
        "test",
    )
    costs = store.load("v3").describe()["costs"]
    assert (costs["review_catches"], costs["review_turns_away"]) == (0.6, 0)


def test_a_files_dates_borrowers_and_losses_are_read_as_in_training(tmp_path):
    def book_of(seed):
        book = books.independent(np.random.default_rng(seed))
        book.loans["who"] = np.arange(books.LOANS) % 9000
        book.loans["lost"] = 0.5 * book.loans.amount * book.loans.bad
        return book

    flags = {"group": "who", "amount": "amount", "loss": "lost", "max_loss_rate": 0.05}
    store, recent = ModelStore(tmp_path), book_of(2).loans
    store.publish(
        trained(book_of(1), flags, horizon_days=100, stress=1.1, trees=12, max_bad_rate=None),
        by="test",
    )
    recent.loc[:499, "issued"] = np.datetime64("today")
    recent.to_csv(tmp_path / "recent.csv", index=False)
    done = run_scarf(
        "recalibrate", tmp_path / "recent.csv", "--json", "--stress", 1.2, store=tmp_path
    )
    child = json.loads(done.stdout)
    certificate = child["certificate"]
    assert (child["rows"]["immature"], child["rows"]["same_borrower"]) == (500, 500)
    assert (certificate["status"], certificate["stress"], certificate["group"]) == (
        "certified",
        1.2,
        "who",
    )
    assert certificate["amount_cap"] == store.summary("v1").certificate.amount_cap
    assert certificate["doubts"] == []
    drawn = recent.issued[500:].max()
    done = run_scarf(
        "recalibrate", tmp_path / "recent.csv", "--json", "--as-of", drawn.date(), store=tmp_path
    )
    young = recent.issued > drawn - np.timedelta64(100, "D")
    assert json.loads(done.stdout)["rows"]["immature"] == young.sum() > 500
    recent.drop(columns=["lost", "who", "issued"]).to_csv(tmp_path / "recent.csv", index=False)
    done = run_scarf("recalibrate", tmp_path / "recent.csv", "--json", store=tmp_path)
    certificate = json.loads(done.stdout)["certificate"]
    assert "loss_given_default" in certificate["limits"]["max_loss_rate"]["advice"]
    assert [doubt["kind"] for doubt in certificate["doubts"]] == ["repeated_borrowers", "immature"]
