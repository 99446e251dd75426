"""The queue of referrals, and people's verdicts."""

import asyncio
import json
import random

import pandas as pd
import pytest
from typer.testing import CliRunner

from app.cli.main import build_cli
from app.errors import ErasedError
from app.ledger import referrals, timestamps
from app.ledger.verdicts import NewVerdict, Reviewer, record_verdict, verdicts_on
from app.loans.reports import Report, record_outcomes
from app.recalibration.evidence import recorded
from app.settings import read_settings
from scarf_client import AsyncClient, Client, RefusedError
from scarf_core.errors import SettingsError
from tests.ledger_traffic import erase, monitoring, purge, record
from tests.servers import database_url, on_both_databases, open_ledger

ANA, BEN = ({"Authorization": f"Bearer {name}-token-for-tests"} for name in ("ana", "ben"))
REVIEWERS = "Ana Núñez:ana-token-for-tests, ben:ben-token-for-tests"


@pytest.fixture
def http(serve, store):
    return serve(store.root, senior_token=REVIEWERS)


def first(decided, action):
    return next(own for own in decided if own["decision"] == action and own["application_id"])


def give(http, case, who=ANA, **body):
    return http.post(f"/decisions/{case['decision_id']}/verdict", json=body, headers=who)


def stored(http, case, who=ANA):
    return http.get(f"/decisions/{case['decision_id']}", headers=who).json()


def listed(http, **query):
    found = http.get("/referrals", params=query, headers=ANA).json()["referrals"]
    return [own["decision_id"] for own in found]


def test_pages_hold_each_open_case_once_though_cases_close_between_them(http, decided):
    address, seen = "/referrals?limit=7", []
    while address:
        page = http.get(address, headers=ANA).json()
        seen += page["referrals"]
        assert give(http, page["referrals"][0], verdict="approve").status_code == 201
        address = page["next"]
    referred = [own for own in decided if own["decision"] == "refer"]
    assert len(referred) > 14
    for case, reply in zip(seen, referred, strict=True):
        assert case.keys() - reply.keys() == {"decided_at", "age_hours"}
        assert all(case[name] == reply[name] for name in case.keys() & reply.keys())
    assert listed(http) == [own["decision_id"] for n, own in enumerate(referred) if n % 7]


def test_the_queue_is_filtered_by_cause_and_age_and_may_lapse(serve, store):
    with open_ledger(store.root) as ledger:
        old, recent = (record(ledger, [{}], "v1", "refer", days, ["halted"])[0] for days in (9, 1))
        (both,) = record(ledger, [{}], "v1", "refer", 3, ["halted", "risk_limit"])
    http = serve(store.root, review_token=REVIEWERS)
    assert listed(http) == listed(http, cause="halted") == [old, both, recent]
    assert listed(http, cause="risk_limit") == [both]
    assert listed(http, min_age_hours=48) == [old, both]
    assert listed(http, min_age_hours=48, max_age_hours=100) == [both]
    assert listed(serve(store.root, review_token=REVIEWERS, referral_lapse_days=5)) == [
        both,
        recent,
    ]
    for name, value in (("cause", "luck"), ("causes", "halted"), ("after", "x"), ("limit", 0)):
        refusal = http.get("/referrals", params={name: value})
        assert (refusal.status_code, refusal.json()["field"]) == (422, name)


@on_both_databases
def test_the_queue_is_what_the_ledger_implies_whatever_happens(store, database):
    chance, causes, expected = random.Random(0), ["halted", "risk_limit", "not_robust"], {}
    with database_url(database) as url, open_ledger(store.root, url) as ledger:
        held = ledger.database
        closings = [
            lambda case: record_verdict(held, case, NewVerdict("approve"), Reviewer("ana")),
            lambda case: erase(held, decision_ids=[case]),
            lambda case: record_outcomes(held, store, [Report(case, "not_booked")], "t"),
        ]
        for step in range(60):
            own, days = chance.sample(causes, chance.randint(1, 3)), chance.randint(0, 9)
            record(ledger, [{}], days_ago=days)
            expected[record(ledger, [{}], "v1", "refer", days, own)[0]] = days, own
            if step % 3 == 0:
                case = chance.choice(list(expected))
                closings[step // 3 % 3](case)
                del expected[case]
        purge(held, timestamps.now() - 8 * timestamps.DAY)
        for cause in (None, *causes):
            chosen, found, after = referrals.Selection(cause), [], None
            while not found or after:
                page, after = referrals.open_page(held, chosen, 4, after)
                found += [own.decision_id for own in page]
            kept = [n for n, (days, own) in expected.items() if days < 8 and cause in (None, *own)]
            assert found == sorted(kept)
            assert referrals.count_open(held, chosen, 1000) == len(kept)


def test_a_verdict_stands_until_it_is_corrected(http, decided):
    case = next(own for own in decided if own["abstained"] and own["reasons"][0]["feature"])
    offered = case["reasons"][0]
    decline = {"verdict": "decline", "reasons": [offered["code"], "No payslip"], "note": "Rang."}
    given = give(http, case, **decline)
    assert given.status_code == 201
    assert given.json()["reviewer"] == "Ana Núñez"
    assert given.json()["reason_texts"] == [offered["text"], "No payslip"]
    for repeat in (
        give(http, case, **decline),
        give(http, case, **decline, correction=True),
        give(http, case, BEN, verdict="decline", reasons=["Other"]),
    ):
        assert (repeat.status_code, repeat.json()) == (200, given.json())
    for who in (ANA, BEN):
        assert give(http, case, who, verdict="approve").status_code == 409
    corrected = give(http, case, BEN, verdict="approve", correction=True, replaces=1)
    assert corrected.status_code == 201
    assert give(http, case, **decline, correction=True, replaces=1).status_code == 409
    found = stored(http, case)
    assert (found["verdict"], found["verdicts"]) == ("approve", [given.json(), corrected.json()])
    assert found["reply"] == case


def test_a_verdict_that_is_not_whole_is_refused_with_its_cause(http, decided):
    referred, declined = first(decided, "refer"), first(decided, "decline")
    for case, body, status, field in (
        (referred, {"verdict": "refer"}, 422, "verdict"),
        (referred, {"verdict": "decline", "reasons": [" "]}, 422, "reasons"),
        (referred, {"verdict": "approve", "note": "a\0"}, 422, "note"),
        (referred, {"verdict": "approve", "note": "a" * 4001}, 422, "note"),
        (declined, {"verdict": "approve", "note": " "}, 422, "note"),
        ({"decision_id": "none"}, {"verdict": "approve"}, 404, "decision_id"),
    ):
        refusal = give(http, case, **body)
        assert (refusal.status_code, refusal.json()["field"]) == (status, field)
    assert stored(http, referred)["verdicts"] == stored(http, declined)["verdicts"] == []
    assert give(http, declined, verdict="approve", note="A guarantor").status_code == 201


def test_reviewers_see_no_protected_column(http, store, applications, tmp_path):
    def features_seen():
        (found,) = http.get("/decisions?application_id=A", headers=ANA).json()["decisions"]
        assert found == stored(http, case)
        assert stored(http, case, {})["request"]["features"] == features
        return found["request"]["features"]

    features = applications[0] | {"age": 41}
    case = http.post("/decide", json={"application_id": "A", "features": features}).json()
    assert features_seen() == {n: value for n, value in features.items() if n != "age"}
    (store.root / "v1").rename(tmp_path / "gone")  # and with it the word on what is protected
    assert features_seen() == {}


def test_only_the_models_own_approvals_count_toward_its_certificate(store):
    with (
        open_ledger(store.root) as ledger,
        monitoring(ledger, store, outcome_horizon_days=30) as look,
    ):
        made = {a: record(ledger, [{}], "v1", a, 90)[0] for a in ("refer", "decline", "approve")}

        def rule(action, verdict):
            ruling = NewVerdict(verdict, ["Why"], "Note", correction=True)
            record_verdict(ledger.database, made[action], ruling, Reviewer("ana"))
            live = look().matured
            with monitoring(ledger, store, outcome_horizon_days=30) as afresh:
                assert afresh().matured == live
            return live.defaulted, live.not_booked, live.unknown

        reports = [Report(made[action], 1) for action in ("refer", "decline")]
        record_outcomes(ledger.database, store, reports, "test")
        assert rule("refer", "approve") == rule("decline", "approve") == (0, 0, 1)
        assert rule("approve", "decline") == (0, 1, 0)
        assert rule("approve", "approve") == (0, 0, 1)
        record_outcomes(ledger.database, store, [Report(made["approve"], 1)], "test")
        assert rule("approve", "decline") == (1, 0, 0)


def test_peoples_approvals_reach_neither_a_challengers_certificate_nor_recalibration(
    serve, store, version, applications
):
    store.publish(version, by="test")
    store.challenge("v2", "test", 0.5)
    http = serve(store.root, outcome_horizon_days=0)
    batch = [{"application_id": f"A-{n}", "features": f} for n, f in enumerate(applications[:80])]
    made = http.post("/decide/batch", json={"applications": batch}).json()["decisions"]
    for own in made:
        verdict = {"verdict": "approve", "note": "Seen."}
        http.post(f"/decisions/{own['decision_id']}/verdict", json=verdict).raise_for_status()
    outcomes = [
        {"application_id": own["application_id"], "outcome": int(own["decision"] != "approve")}
        for own in made
    ]
    http.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()
    with open_ledger(store.root) as ledger:
        for name in ("v1", "v2"):
            actions = [own["decision"] for own in made if own["model_version"] == name]
            labels = recorded(store, ledger, store.load(name), horizon_days=0).labels
            assert 0 < len(labels) == actions.count("approve") < len(actions)
            assert not labels.any()
    done = CliRunner(env={"SCARF_OUTCOME_HORIZON_DAYS": "0"}).invoke(
        build_cli(), ["monitor", "--json", "--store", str(store.root)]
    )
    seen = json.loads(done.stdout)
    counts = seen["matured"], seen["challenger"]["monitor"]["matured"]
    assert [own["defaulted"] for own in counts] == [0, 0]
    reviewed = seen["review"]["matured"]
    by_people = reviewed["referrals"]["defaulted"] + reviewed["declines"]["defaulted"]
    assert sum(own["repaid"] for own in counts) + by_people == len(made)


@on_both_databases
def test_erasure_leaves_no_note_or_reason_and_a_purge_no_verdict(store, database):
    with database_url(database) as url, open_ledger(store.root, url) as ledger:
        gone, kept = record(ledger, [{"x": "SECRET"}, {}], "v1", "refer")
        for case, word in ((gone, "SECRET"), (kept, "kept")):
            for verdict in ("approve", "decline"):
                ruling = NewVerdict(verdict, [word], word * 600, correction=True)
                record_verdict(ledger.database, case, ruling, Reviewer("ana"))
        assert erase(ledger.database, decision_ids=[gone]) == 1
        with pytest.raises(ErasedError):
            record_verdict(
                ledger.database, gone, NewVerdict("approve", note="SECRET"), Reviewer("ana")
            )
        left = verdicts_on(ledger.database, [1, 2])
        assert [own.verdict for own in left[1]] == ["approve", "decline"]
        assert "SECRET" not in repr(left)
        assert left[2][1].reasons == ["kept"]
        assert not any(b"SECRET" in file.read_bytes() for file in store.root.glob("ledger*"))
        assert purge(ledger.database, timestamps.now()) == 2
        assert not verdicts_on(ledger.database, [1, 2])


def test_exports_hold_the_verdicts(http, decided, scarf, tmp_path):
    case = first(decided, "refer")
    given = give(http, case, verdict="approve", note='=1+1,\n"so"').json()
    place = decided.index(case)
    lines = [json.loads(line) for line in scarf("ledger", "export").splitlines()]
    assert [own["verdicts"] for own in lines] == [[given] * (n == place) for n in range(200)]
    for name, read in (("a.csv", pd.read_csv), ("a.parquet", pd.read_parquet)):
        scarf("ledger", "export", "--out", tmp_path / name)
        row = read(tmp_path / name).iloc[place]
        assert (row["verdict"], json.loads(row["verdicts"])) == ("approve", [given])


def test_both_clients_work_through_the_queue(http, applications):
    url, name = str(http.base_url), "a/b&c=d é"
    http.post("/halt")
    names = [name] * 101 + [f"B-{n}" for n in range(100)]
    batch = [{"application_id": given, "features": applications[0]} for given in names]
    made = http.post("/decide/batch", json={"applications": batch}).json()["decisions"]
    ids = [own["decision_id"] for own in made][100:]
    with Client(url, "ana-token-for-tests", trust_env=False) as client:
        assert [own.decision_id for own in client.referrals(cause="halted")] == ids
        assert [own["decision_id"] for own in client.decisions(name)] == [
            own["decision_id"] for own in made[:101]
        ]
        assert client.give_verdict(ids[0], "decline", ["Why"]).reason_texts == ["Why"]
        assert client.decision(ids[0])["verdict"] == "decline"
        assert client.standing(name).decided_by == "Ana Núñez"
        with pytest.raises(RefusedError) as refusal:
            client.give_verdict(ids[0], "approve")
        assert refusal.value.status == 409

    async def correct():
        async with AsyncClient(url, "ben-token-for-tests", trust_env=False) as client:
            assert [own.decision_id async for own in client.referrals()] == ids[1:]
            assert (await client.give_verdict(ids[0], "approve", correction=True)).number == 2
            assert (await client.decisions(name))[-1] == await client.decision(ids[0])

    asyncio.run(correct())


@pytest.mark.parametrize("tokens", ["hunter", ":hunter", "a:", "a:hunter two"])
def test_an_unusable_list_of_reviewers_stops_the_start_unshown(monkeypatch, tokens):
    monkeypatch.setenv("SCARF_REVIEW_TOKEN", tokens)
    with pytest.raises(SettingsError, match="SCARF_REVIEW_TOKEN") as refusal:
        read_settings()
    assert "hunter" not in str(refusal.value)
