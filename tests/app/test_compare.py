"""`scarf compare`, against scoring twice and joining by hand."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from typer.testing import CliRunner

from app.cli.main import build_cli
from app.loans.reports import Report, record_outcomes
from scarf_core.errors import ScarfError
from tests.ledger_traffic import erase, record
from tests.models import simulated_applications, small_version
from tests.servers import database_url, open_ledger
from training.simulation import TARGET, simulate_loans


@pytest.fixture
def scarf(store):
    """On a store whose v2 lacks two of v1's features, and knows the amount."""
    store.publish(small_version(1, drop=("housing", "late_payments"), amount="amount"), by="test")

    def run(*arguments):
        given = [*map(str, arguments), "--store", str(store.root)]
        done = CliRunner().invoke(build_cli(), given, catch_exceptions=False)
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


def by_hand(scarf, path):
    for name in ("v1", "v2"):
        scarf("score", path, "--version", name, "--out", path.with_name(f"{name}.csv"))
    a, b = (pd.read_csv(path.with_name(f"{name}.csv")) for name in ("v1", "v2"))
    return a.merge(b, on="line", suffixes=("_a", "_b"))


def assert_same_swaps(found, joined):
    counts = {(cell["a"], cell["b"]): cell["count"] for cell in found["cells"] if cell["count"]}
    assert counts == joined.groupby(["decision_a", "decision_b"]).size().to_dict()


def test_a_dirty_table_gives_the_swap_sets_of_scoring_twice(scarf, tmp_path):
    fresh, seen = simulate_loans(4500, 7), simulate_loans(4000, 0)[:400]
    loans = pd.concat([fresh, seen], ignore_index=True).astype(object)
    loans.loc[:29, "late_payments"] = "several"  # which only v1 reads
    loans.loc[30:34, "credit_score"] = "high"
    loans.loc[40:139, TARGET], loans.loc[140:149, TARGET] = "", "current"
    loans["loan_id"] = "=" + loans["loan_id"]
    path, out = tmp_path / "loans.csv", tmp_path / "swaps.csv"
    path.write_text(loans.to_csv(index=False) + "a,row,that,is,far,too,long,1,2,3,4,5,6\n")

    found, joined = scarf("compare", "v1", "v2", path, "--out", out, "--json"), by_hand(scarf, path)
    assert_same_swaps(found, joined)
    assert found["unreadable"] == {"a": 36, "b": 6}
    outcomes = found["outcomes"]
    assert (outcomes["unreadable"], outcomes["other_label"]) == (35, 10)
    assert 300 < outcomes["fitted"] < 380  # 85% of v1's table fitted it
    assert sum(outcomes.values()) == len(loans) - 100
    assert found["fitted"]["a"] == outcomes["fitted"]
    assert f"v1 was fitted on {outcomes['fitted']} of these" in " ".join(found["notes"])
    changed = joined[joined.decision_a != joined.decision_b]
    written = pd.read_csv(out)
    assert written.line.tolist() == changed.line.tolist()
    assert written.decision_b.tolist() == changed.decision_b.tolist()
    assert written.fitted.any()
    assert (written.line[written.fitted] > len(fresh) + 1).all()
    assert written["id"].str.startswith("'=").all()


def test_each_group_has_its_own_bad_rate_and_amount(scarf, tmp_path):
    loans, path = simulate_loans(1000, 7), tmp_path / "loans.csv"
    loans.rename(columns={TARGET: "result"}).to_csv(path, index=False)
    assert "no column of outcomes" in scarf("compare", "v1", "v2", path)
    found = scarf("compare", "v1", "v2", path, "--target", "result", "--json")
    joined = by_hand(scarf, path)
    losing = loans[(joined.decision_a == "approve") & (joined.decision_b != "approve")]
    group = found["groups"]["lose_approval"]
    assert group["count"] == group["outcomes"] == len(losing) > 0
    assert group["bad_rate"]["estimate"] == pytest.approx(losing[TARGET].mean())
    assert group["amount"] == losing.amount.sum()
    assert "only v2 approves may have no outcomes" in found["notes"][0]


def test_fitting_rows_too_coarse_to_recognise_are_still_pointed_out(scarf, store, tmp_path):
    fine = ("amount", "annual_income", "credit_score", "card_utilisation", "years_employed")
    store.publish(small_version(1, drop=fine), by="test")
    simulate_loans(300, 7).to_csv(tmp_path / "loans.csv", index=False)
    found = scarf("compare", "v1", "v3", tmp_path / "loans.csv", "--json")
    assert found["maybe_fitted"]["a"] == 0
    assert found["maybe_fitted"]["b"] > 250
    assert "match a row that v3 was fitted on" in found["notes"][-1]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_ledger_gives_the_same_swap_sets(scarf, store, tmp_path, monkeypatch, database):
    monkeypatch.setattr("app.ledger.records.PAGE_ROWS", 128)
    applications, path = simulated_applications(500), tmp_path / "sent.csv"
    pd.DataFrame(applications).to_csv(path, index=False)
    joined = by_hand(scarf, path)
    with database_url(database) as url, open_ledger(store.root, url) as ledger:
        if url:
            monkeypatch.setenv("SCARF_DATABASE_URL", url)
        ledger.database.prepare()
        with pytest.raises(ScarfError, match="ledger has no decisions"):
            scarf("compare", "v1", "v2")
        odd = record(ledger, [{"late_payments": "several"}, {}], days_ago=4000)
        erase(ledger.database, decision_ids=odd[1:])
        ids = pd.Series(record(ledger, applications))[joined.decision_a == "approve"]
        labels = ["not_booked", 1, 1, *[0] * (len(ids) - 3)]
        record_outcomes(ledger.database, store, [*map(Report, ids, labels)], "test")

        found = scarf("compare", "v1", "v2", "--out", tmp_path / "swaps.csv", "--json")
        assert not any(
            scarf("compare", "v1", "v2", "--since", "2024-01-01", "--json")["left_out"].values()
        )
        with pytest.raises(ScarfError, match="1 were erased, and 1 cannot be read"):
            scarf("compare", "v1", "v2", "--until", "2024-01-01")
    assert_same_swaps(found, joined)
    assert found["left_out"] == {"erased": 1, "unreadable": 1}
    seen, gains = found["groups"]["approved_by_a"]["bad_rate"], found["groups"]["gain_approval"]
    assert (seen["events"], seen["rows"]) == (2, len(ids) - 1)
    assert (gains["count"] > 0, gains["bad_rate"]) == (True, None)
    assert len(pd.read_csv(tmp_path / "swaps.csv")) == found["changed"]
    assert (tmp_path / "swaps.csv").stat().st_mode & 0o077 == 0


def test_a_feature_that_callers_never_sent_is_named(scarf, store, applications):
    with open_ledger(store.root) as ledger:
        record(ledger, [{k: v for k, v in own.items() if k != "housing"} for own in applications])
    (warning,) = scarf("compare", "v2", "v1", "--json")["warnings"]
    assert warning.startswith("v1 reads 'housing'")


def test_bad_input_is_refused_and_nothing_is_written(scarf, store, version, tmp_path):
    schema = replace(version.model.schema, classes=("1", "0"))
    store.publish(replace(version, model=replace(version.model, schema=schema)), by="test")
    loans, out = simulate_loans(20, 7), tmp_path / "out.csv"
    tables = {
        "empty": loans[:0],
        "narrow": loans.drop(columns="housing"),
        "garbled": loans.assign(late_payments="several"),
    }
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    for arguments, cause in (
        (("v3",), "different classes"),
        (("v9",), "no version 'v9'"),
        (("v2",), "has no ledger"),
        (("v2", "--target", "result"), "describe a table"),
        (("v2", tmp_path / "empty.csv"), "no rows"),
        (("v2", tmp_path / "empty.csv", "--since", "2024-01-01"), "narrow the ledger"),
        (("v2", tmp_path / "narrow.csv"), "v1 cannot read .* 'housing'"),
        (("v2", tmp_path / "garbled.csv"), "v1 could read no row"),
        (("v2", out), "names the input"),
    ):
        with pytest.raises(ScarfError, match=cause):
            scarf("compare", "v1", *arguments, "--out", out)
        assert not out.exists()


def test_outcomes_that_are_spelt_otherwise_can_be_named(scarf, tmp_path):
    loans, path, out = simulate_loans(400, 7), tmp_path / "loans.csv", tmp_path / "out.csv"
    loans[10:].to_csv(path, index=False)
    usual = scarf("compare", "v1", "v2", path, "--json")
    loans[TARGET] = [*[1] * 10, *loans[TARGET][10:].map({0: "Paid", 1: "Lost"})]
    loans.to_csv(path, index=False)
    found = scarf("compare", "v1", "v2", path, "--bad", "lost", "--good", "paid", "--json")
    assert found["outcomes"] == usual["outcomes"] | {"other_label": 10}
    for name, group in usual["groups"].items():
        assert found["groups"][name]["bad_rate"] == group["bad_rate"]
    with pytest.raises(ScarfError, match="has the label 'lots'"):
        scarf("compare", "v1", "v2", path, "--bad", "lots", "--out", out)
    assert not out.exists()
