import re
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from app.cli.main import build_cli
from model_store import ModelStore
from model_store.findings import Finding
from scarf_core.certification.certificate import Certificate, LimitResult
from scarf_core.certification.limits import Limits
from scarf_core.errors import SettingsError
from tests.browser import visit
from tests.models import UNTUNED, small_version
from training.data import ColumnRules, table_from_frame
from training.pipeline import train
from training.report.findings import findings
from training.report.page import render, write_report
from training.settings import Settings
from training.simulation import TARGET, simulate_loans

MARKUP = "<script>console.error(1)</script>"


def test_the_command_writes_the_champions_report_and_nothing_else(store, tmp_path):
    out = tmp_path / "out" / "report.html"
    out.parent.mkdir()
    CliRunner().invoke(build_cli(), ["report", "--out", str(out), "--store", str(store.root)])
    assert list(out.parent.iterdir()) == [out]
    page, summary = out.read_text(encoding="utf-8"), store.summary()
    assert page == render(store.load())
    for fact in (summary.provenance.data_sha256, summary.certificate.statement, "62 and over"):
        assert fact in page
    assert "ancestor" not in page


@pytest.mark.parametrize(
    ("name", "advice"),
    [("loans.csv", "in .html"), ("absent/r.html", "folder exists"), ("taken.html", "is a folder")],
)
def test_an_unusable_destination_is_refused_and_nothing_is_left(version, tmp_path, name, advice):
    (tmp_path / "taken.html").mkdir()
    with pytest.raises(SettingsError, match=advice):
        write_report(version, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["taken.html"]


def test_an_infeasible_version_says_so_with_the_advice():
    version = small_version(limits=Limits(max_bad_rate=0.001))
    page = render(version)
    assert "<strong>Not certified</strong>" in page
    assert version.summary.certificate.limits["max_bad_rate"].advice[:30] in page
    assert "No held-out application is approved" in page


def test_a_limit_that_was_not_tested_keeps_the_verdict_from_plain_certified(version):
    limits = {
        "max_bad_rate": LimitResult(0.1, "certified", 0.08, 1000, 65),
        "max_error": LimitResult(0.2, "untested"),
    }
    summary = replace(version.summary, certificate=Certificate("certified", 0.95, limits))
    assert "<strong>Certified in part</strong>" in render(replace(version, summary=summary))


@pytest.mark.parametrize("breached", ["max_loss_rate", "max_bad_rate"])
def test_only_the_limit_that_was_breached_is_marked(version, tmp_path, breached):
    limits = dict.fromkeys(("max_bad_rate", "max_loss_rate"), LimitResult(0.1, "certified", 0.08))
    summary = replace(version.summary, certificate=Certificate("certified", 0.95, limits))
    store = ModelStore(tmp_path)
    validation = version.validation | {"stress": None}  # which has no loss rates
    stored = store.publish(replace(version, summary=summary, validation=validation), by="t").summary
    store.record_finding(stored, Finding("breached", "Too much.", "2026-03-01", None, (breached,)))
    out = tmp_path / "report.html"
    arguments = ["report", "--version", "v1", "--out", str(out), "--store", str(tmp_path)]
    CliRunner().invoke(build_cli(), arguments, catch_exceptions=False)
    *marks, beside_regression = re.findall(
        r'<td><span class="tag (certified|breached)', out.read_text()
    )
    assert marks == ["breached" if name == breached else "certified" for name in limits]
    assert beside_regression == "breached"


def test_a_version_with_nothing_stored_still_shows_its_certificate(version):
    page = render(replace(version, validation={}))
    assert version.summary.certificate.statement in page
    assert "<img" not in page


def test_a_group_that_is_approved_less_is_raised_on_the_first_screen(version):
    frame = simulate_loans(2000)
    frame["region"] = np.where(frame["credit_score"] < 670, "north", "south")
    table = table_from_frame(frame, ColumnRules(TARGET, protected=("region",)))
    found = findings(train(table, Settings(trees=10, forest=UNTUNED)))
    (text,) = (own.text for own in found if own.section == "groups")
    assert "north" in text
    assert "south" not in text


def test_a_browser_shows_odd_names_as_text_with_no_error_and_no_request(tmp_path):
    frame = simulate_loans(1500).rename(columns={"credit_score": MARKUP, "amount": "$x_$ 額"})
    frame["housing"] = frame["housing"].replace("rent", "<img src=absent.png>")
    table = table_from_frame(frame, ColumnRules(TARGET, protected=("housing",)))
    page = tmp_path / "report.html"
    write_report(train(table, Settings(trees=10, forest=UNTUNED, robust_budget=0.05)), page)

    shown = visit(page.as_uri(), tmp_path)
    assert "&lt;script&gt;console.error(1)" in shown.page
    assert "$x_$ 額" in shown.page
    assert (shown.page.count("<script"), shown.page.count('<img src="absent')) == (0, 0)
    assert shown.page.count("<img") == shown.page.count('<img src="data:image/svg+xml') > 2
    # The page's security policy turns any attempt to load something into a console message.
    assert "default-src 'none'" in shown.page
    assert "CONSOLE" not in shown.log
    assert not shown.requested
