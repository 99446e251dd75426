"""`scarf revise`, from a lender's files to the store, the monitor and the report."""

import shlex
import shutil
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from app.loans.reports import Report, record_outcomes
from app.monitoring.monitor import Monitor
from app.settings import Settings
from model_store import ModelStore
from model_store.findings import Finding
from scarf_core.decision import decide
from tests.in_process import worker_on_a_thread
from tests.ledger_traffic import record
from tests.lenders_models import fit, save
from tests.models import simulated_applications
from tests.ruled_book import loans
from tests.servers import open_ledger
from training.config import load_config
from training.data import code_frame, table_from_frame
from training.pipeline import train
from training.report.page import render
from training.revision import job
from training.simulation import TARGET

BOOK = loans(5000, 0)
YOUNG = '[[rules]]\ncode = "AGE"\nwhen = "age < 23"\naction = "decline"\ntext = "Too young"\n'
PLACE = (
    """[[rules]]\ncode = "WY"\nwhen = "`home state` == 'WY'"\naction = "decline"\ntext = "No"\n"""
)
LABELS = '[labels]\ncredit_score = "Bureau score"\n'
TRAINING = f"""target = "{TARGET}"
protected = ["age"]
drop = ["home*"]
family = "boosted"
[boosted]
leaves = 4
[derived]
burden = "amount / annual_income"
[limits]
max_bad_rate = 0.1
[reasons.DEBT]
features = ["amount", "burden"]
{YOUNG}"""
BREACH = Finding("breached", "Too many defaults.", "2026-01-01T00:00:00Z", None)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "scarf.toml").write_text(TRAINING)
    config = load_config(folder / "scarf.toml", {})
    version = train(table_from_frame(BOOK, config.rules()), config.settings())
    ModelStore(folder / "models").publish(version, "test")
    BOOK.to_csv(folder / "loans.csv", index=False)
    return folder


@pytest.fixture
def store(trained, tmp_path):
    return ModelStore(shutil.copytree(trained / "models", tmp_path / "models"))


@pytest.fixture
def table(trained):
    return trained / "loans.csv"


@pytest.fixture
def revise(scarf, tmp_path):
    def run(settings, *arguments, status=0):
        (path := tmp_path / "revision.toml").write_text(settings)
        return scarf("revise", "--config", path, "--json", *arguments, status=status)

    return run


def actions(version, frame=BOOK):
    return decide(version.model, code_frame(frame, version.model.schema)).result.actions


def kinds(found):
    return {objection["kind"] for objection in found["objections"]}


def test_a_rule_on_an_ignored_column_goes_live_certified(revise, scarf, store, table):
    found = revise(TRAINING + PLACE, table, "--promote")
    certificate, child = found["certificate"], store.load()
    assert (found["champion"], certificate["status"]) == (True, "certified")
    assert certificate["rows"] == store.summary("v1").certificate.rows
    assert "only a 2.5% chance" in certificate["assumptions"][-1]
    assert (actions(child)[BOOK["home state"] == "WY"] == 1).all()
    assert (actions(child, BOOK[BOOK.age > 30].assign(**{"home state": "ZZ"})) == 2).all()
    assert child.reference.knows_rules
    assert child.model.layer.ladder
    assert "revised from v1" in render(child)
    approved = scarf("whatif", "--json")["current"]["approved"]
    assert approved == pytest.approx(child.summary.test.shares["approve"])

    dropped = revise(YOUNG, table)
    assert kinds(dropped) == {"drops_rule"}
    assert "home state" not in dropped["rule_inputs"]


def test_the_same_loans_are_found_in_another_form_and_order(revise, table, tmp_path):
    shuffled = BOOK.sample(frac=1, random_state=0)
    shuffled[shuffled.columns[::-1]].to_parquet(other := tmp_path / "loans.parquet")
    first, second = (
        revise(YOUNG + PLACE, path, "--approve-up-to", 0.1)["certificate"]["limits"]["max_bad_rate"]
        for path in (table, other)
    )
    assert (first["events"], first["rows"]) == (second["events"], second["rows"])
    assert first["bound"] < second["bound"]


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (BOOK[:4000], "loans that v1 held out"),
        (BOOK.assign(**{TARGET: BOOK[TARGET].where(BOOK.index > 99, 0)}), "or outcomes"),
        (BOOK.drop(columns="home state"), "home state"),
    ],
)
def test_another_table_is_refused(revise, store, tmp_path, other, said):
    other.to_csv(path := tmp_path / "other.csv", index=False)
    assert said in revise(PLACE, path, status=1)
    assert store.names() == ["v1"]


def test_certification_outcomes_do_not_move_the_plan(revise, table, monkeypatch):
    def advice():
        found = revise("", table, "--approve-up-to", 0.9)
        return found["certificate"]["limits"]["max_bad_rate"]["advice"]

    def all_bad(*given):
        held, _ = found = read(*given)
        return found._replace(certification=replace(held, labels=np.ones_like(held.labels)))

    monkeypatch.setattr(ModelStore, "tests_of", lambda *_: 1)
    first, read = advice(), job.read_held_out
    monkeypatch.setattr(job, "read_held_out", all_bad)
    assert "approve_up_to = 0." in first == advice()


def test_every_test_of_the_rows_counts_and_nothing_else_does(revise, store, table, monkeypatch):
    def retest(*flags):
        return revise("", table, *flags)["certificate"]["retest"]

    assert retest("--approve-up-to", 0.9) == 1
    assert store.summary("v2").certificate.status == "infeasible"
    revise(LABELS, table)
    revise(PLACE)
    assert retest("--cost-review", 0.9) == 2
    shutil.rmtree(store.root / "v2")
    assert retest("--version", "v4") == 3

    def overtaken(*given):
        monkeypatch.setattr(job, "tested", tested)
        job.revise(store, "v1", load_config(None, {"stress": 1.1}), table, "another")
        return tested(*given)

    tested = job.tested
    monkeypatch.setattr(job, "tested", overtaken)
    assert retest("--approve-up-to", 0.1) == 5


def test_texts_keep_the_certificate_and_all_that_is_unsaid(revise, store):
    reworded = YOUNG.replace("Too young", "Under our age").replace("AGE", "MIN_AGE")
    found = revise(f'{LABELS}[reasons.DEBT]\ntext = "Too much debt"\n{reworded}', "--promote")
    parent, child = store.load("v1"), store.load()
    assert child.summary.certificate == parent.summary.certificate
    assert np.array_equal(actions(child), actions(parent))
    assert child.model.reasons.groups[0].features == ("amount", "burden")
    assert found["rule_counts"]["rules"][0]["code"] == "MIN_AGE"
    assert all(text in render(child) for text in ("Too much debt", "Bureau score", "Under our age"))
    assert "change nothing in v2" in revise(LABELS, status=1)


def test_any_other_change_without_the_table_is_untested(revise, scarf, store):
    found = revise(YOUNG + PLACE, "--approve-up-to", 0.5)
    assert (found["certificate"]["status"], kinds(found)) == ("untested", {"drops_limit"})
    assert "was not promoted" in revise(LABELS, "--version", "v2", "--promote", status=1)
    child = store.load("v3")
    assert "It was not tested whether" in render(child)
    assert max(rung.approve_up_to for rung in child.model.layer.ladder) < 0.2
    assert scarf("whatif", "--version", "v3", "--json")["cutoffs"] == {"approve_up_to": 0.5}
    assert "untested" in scarf("models", "show", "v3")
    assert "untested" in scarf("models", "list")
    assert not any(revise("[cutoffs]", "--version", "v3")["certificate"]["cutoffs"].values())


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ('family = "forest"\nseed = 3', "'family', 'seed'"),
        ("[boosted]\nleaves = 8", "'boosted'"),
        ('drop = ["credit_*"]', "'drop'"),
        ('[derived]\nburden = "amount"', "'derived'"),
        ("horizon_days = 90", "'horizon_days'"),
        ('[kinds]\namount = "category"', "'kinds'"),
        ("bad = 0", "'bad'"),
        (TRAINING, "change nothing"),
    ],
)
def test_a_setting_that_needs_a_new_model_is_refused_by_name(revise, table, settings, named):
    assert named in revise(settings, table, status=1)


def test_an_untested_revision_is_served_once_a_person_accepts_it(revise, store):
    revise("", "--approve-up-to", 0.001, "--decline-from", 0.999)
    with worker_on_a_thread(store.root) as http:
        assert http.post("/models/v2/promote").status_code == 409
        accepted = {"accept": ["drops_limit"], "reason": "The committee said so"}
        http.post("/models/v2/promote", json=accepted).raise_for_status()
        application = {"features": simulated_applications(1)[0] | {"age": 40}}
        reply = http.post("/decide", json=application).json()
        assert (reply["model_version"], reply["referral_causes"]) == ("v2", ["risk_limit"])
        assert http.get("/monitor").json()["certificate"]["state"] == "untested"
        for page in ("/model", "/console/overview", "/console/models", "/console/models/v2"):
            assert http.get(page).status_code == 200


def test_a_row_of_whatif_can_be_made_real_and_outlasts_recalibration(scarf, table, tmp_path):
    rows = scarf("whatif", "--json")["cut_offs"]
    for row in (rows[8], next(row for row in rows if row["current"])):
        flags = [
            part for n, x in row["cutoffs"].items() for part in (f"--{n.replace('_', '-')}", x)
        ]
        figures = scarf("whatif", "--json", *flags)["proposal"]["figures"]
        assert figures == {key: row[key] for key in figures}
    _, command, _, *flags = shlex.split(rows[8]["cutoffs_command"])
    made = scarf(command, table, *flags, "--promote", "--json")
    assert made["test"]["shares"]["approve"] == pytest.approx(rows[8]["approved"], abs=0.01)
    loans(3000, 1).to_csv(later := tmp_path / "later.csv", index=False)
    child = scarf("recalibrate", later, "--sample", "all_applicants", "--json")
    assert child["certificate"]["cutoffs"] == made["certificate"]["cutoffs"]
    said = scarf("revise", table, "--version", "v3", "--stress", 2, status=1)
    assert "`scarf recalibrate`" in said


def test_a_breach_reaches_every_revision_whenever_it_is_found(revise, store, table):
    revise(LABELS)
    revise("", table, "--approve-up-to", 0.1)

    def breached():
        return [n for n in store.names() if "breached" in {o.kind for o in store.objections(n)}]

    store.record_finding(store.summary("v3"), BREACH)
    assert breached() == ["v3"]
    assert "breached" in kinds(revise("", table, "--approve-up-to", 0.1))
    store.record_finding(store.summary("v3"), None)
    store.record_finding(store.summary("v2"), BREACH)
    assert breached() == ["v1", "v2", "v3", "v4"]
    assert "breached" in kinds(revise("", table, "--version", "v3", "--stress", 1.2))


@pytest.mark.parametrize(
    ("change", "own"), [(LABELS, 120), ("[costs]\nreview = 0.8", 60)], ids=["texts", "costs"]
)
def test_a_revision_does_not_restart_the_live_count(revise, store, table, change, own):
    settings = Settings(outcome_horizon_days=30)
    with (
        open_ledger(store.root) as ledger,
        closing(Monitor(ledger.database, store, settings)) as monitor,
    ):

        def lend(name):
            ids = record(ledger, simulated_applications(60), name, days_ago=40)
            reports = [Report(i, int(n % 5 == 4)) for n, i in enumerate(ids)]
            record_outcomes(ledger.database, store, reports, "test")
            return monitor.snapshot(store.load(name))

        assert lend("v1").certificate.state != "breached"
        revise(change, table, "--promote")
        seen = lend("v2")
        assert seen.certificate.state == "breached"
        assert seen.matured.repaid + seen.matured.defaulted == own
        assert store.state().stress
        monitor.snapshot(store.load("v1"))
        assert store.track_record(store.summary("v2")).breach


def test_dated_borrowers_with_losses_are_retested_on_the_very_same_loans(scarf, revise, tmp_path):
    book = loans(6000, 2).assign(client=np.arange(6000) // 2)
    book["made"] = pd.date_range("2020-01-01", periods=6000, freq="5h").date
    book["lost"] = book.amount * book[TARGET] * 0.5
    book.astype({"amount": object}).assign(
        amount=book.amount.astype(str).mask(book.index % 500 == 0, "?!")
    ).to_csv(path := tmp_path / "dated.csv", index=False)
    settings = 'group = "client"\nhorizon_days = 90\n' + TRAINING.replace("max_bad", "max_loss")
    settings += '[costs]\namount = "amount"\nloss = "lost"\n[cutoffs]\napprove_up_to = 0.1\n'
    (config := tmp_path / "dated.toml").write_text(settings)
    first = scarf("train", path, "--config", config, "--json")["certificate"]
    second = revise(settings, path, "--version", "v2", "--max-loss-rate", 0.09)["certificate"]
    before, after = (c["limits"]["max_loss_rate"] for c in (first, second))
    assert (after["events"], after["rows"], after["seen"]) == (
        before["events"],
        before["rows"],
        before["seen"],
    )
    assert (second["status"], second["horizon_days"]) == ("certified", 90)


def test_an_imported_model_is_revised_without_its_file(scarf, revise, store, tmp_path):
    book = BOOK.astype({"purpose": "category"})
    book["made"] = pd.date_range("2020-01-01", periods=5000, freq="4h").date
    features = book[["credit_score", "late_payments", "purpose"]]
    model = fit("lightgbm", features[:1500], book[TARGET][:1500], trees=10)
    book = book.assign(pd=model.predict_proba(features)[:, 1])
    book[book.purpose != book.purpose.cat.categories[0]].to_csv(
        path := tmp_path / "own.csv", index=False
    )
    file = save(model, tmp_path)
    settings = f'target = "{TARGET}"\nmodel = "{file}"\nmodel_score = "pd"\n'
    settings += "fitted_until = 2020-09-30\n[limits]\nmax_bad_rate = 0.1\n"
    (config := tmp_path / "own.toml").write_text(settings)
    parent = scarf("train", path, "--config", config, "--json")
    assert "change nothing" in revise(settings, "--version", "v2", status=1)
    file.write_text("another model")
    assert "another 'model'" in revise(settings + PLACE, path, "--version", "v2", status=1)
    file.unlink()
    child = revise(settings + PLACE, path, "--version", "v2")
    assert child["certificate"]["status"] == "certified"
    assert child["certificate"]["rows"] == parent["certificate"]["rows"]
    assert child["features"][:3] == parent["features"]


@pytest.mark.parametrize("fixture", ["format-1", "format-2"])
def test_versions_of_earlier_releases_take_texts_and_refuse_a_table(
    revise, table, tmp_path, fixture
):
    with tarfile.open(Path(__file__).parents[1] / "fixtures" / fixture / "store.tar.gz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    old = ModelStore(tmp_path / "old")
    for name in old.names():
        which = "--store", old.root, "--version", name
        child = old.load(revise('[labels]\namount = "Sum asked"', *which)["version"])
        assert child.summary.certificate == old.summary(name).certificate
        assert "cannot be tested again" in revise("", table, "--stress", 1.7, *which, status=1)
        assert revise("", "--stress", 1.7, *which)["certificate"]["skipped"]
