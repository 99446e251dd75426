"""A breach is remembered, and shown wherever the certificate is."""

import json
import re
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from app.cli.main import build_cli
from app.errors import LedgerUnavailableError
from app.ledger import monitor_queries, timestamps
from app.loans.reports import Report, record_outcomes
from app.monitoring.approvals import Approvals
from app.monitoring.outcomes import OutcomeFollower
from app.recalibration.child_process import answer
from app.settings import Settings
from model_store import ModelStore
from scarf_core.certification.certificate import Certificate, Doubt, LimitResult
from tests.ledger_traffic import purge, record
from tests.models import simulated_applications
from tests.servers import open_ledger, wait_until
from training.report.page import render

CERTIFIED = Certificate("certified", 0.95, {"max_bad_rate": LimitResult(0.1, "certified")})


def publish(store, version, parent=None, **terms):
    summary = replace(version.summary, certificate=replace(CERTIFIED, **terms), parent=parent)
    return store.publish(replace(version, summary=summary), "test")


@pytest.fixture
def store(tmp_path, version):
    store = ModelStore(tmp_path)
    publish(store, version, horizon_days=30, doubts=(Doubt("drift", "Defaults rose."),))
    store.promote("v1", "test", force=True)
    return store


def scarf(store, *arguments):
    done = CliRunner().invoke(build_cli(), [*map(str, arguments), "--store", str(store.root)])
    assert done.exit_code == 0, done.output
    return done.output


def approved(store, count, name="v1"):
    with open_ledger(store.root) as ledger:
        return record(ledger, simulated_applications(count), name, days_ago=40)


def outcomes(ids, one_bad_in):
    return [{"decision_id": i, "outcome": int(n % one_bad_in == 0)} for n, i in enumerate(ids)]


def test_a_doubt_shows_wherever_the_status_does(store, http):
    assert "doubted (drift)" in scarf(store, "models", "list")
    for command in (["models", "show", "v1"], ["monitor"]):
        assert "Doubt (drift): Defaults rose." in scarf(store, *command)
    for route in ("/model", "/monitor"):
        assert http.get(route).json()["certificate"]["doubts"][0]["kind"] == "drift"
    for text in (
        *(scarf(store, *command) for command in (["models", "show", "v1"], ["monitor"])),
        *(http.get(route).text for route in ("/model", "/models", "/monitor", "/console/overview")),
        render(store.load()),
    ):
        assert "oubted" in text
        assert not re.search(r'"certified"|\b(certified\.|Certified)|With 95%', text)
    metrics = http.get("/metrics").text
    assert 'scarf_certificate_doubt{kind="drift"} 1' in metrics
    assert 'scarf_certificate_doubt{kind="leak"} 0' in metrics


def test_a_retired_version_reads_as_breached_and_its_child_follows(store, version, http, tmp_path):
    ids = approved(store, 400)
    publish(store, version, "v1", sample="approved_only", horizon_days=30)
    http.post("/models/v2/promote")
    http.post("/outcomes", json={"outcomes": outcomes(ids, 3)})
    wait_until(lambda: store.describe()["versions"][0]["finding"])
    parent, child = scarf(store, "models", "list").splitlines()[1:3]
    assert "breached" in parent
    assert "%" in parent
    assert "certified, follows a breach" in child
    assert "%" not in child
    scarf(store, "report", "--version", "v1", "--out", tmp_path / "v1.html")
    assert "<strong>Breached</strong>" in (tmp_path / "v1.html").read_text()

    http.post("/outcomes", json={"outcomes": outcomes(approved(store, 600, "v2"), 50)})
    wait_until(lambda: "scarf_certificate_confirmed 1" in http.get("/metrics").text)
    model = http.get("/model").json()
    assert (model["finding"]["state"], model["certificate"]["doubts"]) == ("confirmed", [])


def test_an_import_finds_a_breach_and_a_correction_undoes_it(store, tmp_path):
    ids, file = approved(store, 400), tmp_path / "outcomes.csv"
    for one_bad_in, is_breached in ((3, True), (10, False)):
        rows = (f"{own['decision_id']},{own['outcome']}" for own in outcomes(ids, one_bad_in))
        file.write_text("\n".join(["decision_id,outcome", *rows]))
        said = scarf(store, "outcomes", "import", file, *["--correction"] * (not is_breached))
        assert ("v1 is breached" in said) == is_breached
        assert ("breached" in scarf(store, "models", "list")) == is_breached


def test_recalibrating_a_breached_version_keeps_the_doubt_in_its_line(store, http):
    http.post("/outcomes", json={"outcomes": outcomes(approved(store, 2500), 4)})
    child = answer(store, store.state().champion, json.dumps({}).encode(), "test")
    assert "follows_breach" in [doubt["kind"] for doubt in child["certificate"]["doubts"]]
    assert [doubt.kind for doubt in store.doubts_after(child["version"])] == ["follows_breach"]


def report_defaults(ledger, store, ids):
    record_outcomes(ledger.database, store, [Report(one, 1) for one in ids], "test")


def is_breached(store):
    return store.track_record(store.summary("v1")).breach is not None


def test_a_slow_worker_does_not_undo_a_breach_that_another_found(store, ledger, monkeypatch):
    slow, quick = (OutcomeFollower(ledger.database, store, Settings()) for _ in range(2))
    ids, count = approved(store, 100), Approvals.count

    def overtaken(*arguments):
        count(*arguments)
        monkeypatch.undo()
        report_defaults(ledger, store, ids)
        quick.catch_up([store.load()])

    monkeypatch.setattr(Approvals, "count", overtaken)
    slow.catch_up([store.load()])
    assert is_breached(store)


def test_a_retired_version_is_counted_again_after_an_outage(store, ledger, monkeypatch):
    def down(*_):
        raise LedgerUnavailableError("it is down")

    follower, ids = OutcomeFollower(ledger.database, store, Settings()), approved(store, 100)
    follower.catch_up()
    report_defaults(ledger, store, ids)
    monkeypatch.setattr(monitor_queries, "approval_pages", down)
    with pytest.raises(LedgerUnavailableError):
        follower.catch_up()
    monkeypatch.undo()
    follower.catch_up()
    assert is_breached(store)


def test_a_purge_undoes_no_breach_when_the_first_approval_is_stamped_ahead(store, ledger):
    record(ledger, simulated_applications(1), days_ago=-365)
    report_defaults(ledger, store, approved(store, 100))
    for _ in range(2):
        OutcomeFollower(ledger.database, store, Settings()).catch_up([store.load()])
        assert is_breached(store)
        purge(ledger.database, timestamps.now())
