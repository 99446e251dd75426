"""The report, the portfolio and the what-if page, on a phone that is upright or on its side."""

import re

import pytest

from app.portfolio import plots
from model_store import ModelStore
from scarf_core.causes import CAUSES
from tests.browser import Tab
from tests.ruled_book import ruled_classifier
from tests.simulated_book import with_horizon, write_two_years

CODES = [*(name for name in CAUSES if "_" in name), "max_bad_rate", "review_catches"]
CUT_OFF = """[...document.querySelectorAll("th, td")]
    .filter(cell => cell.checkVisibility())
    .filter(cell => cell.getBoundingClientRect().right > document.documentElement.clientWidth)
    .map(cell => cell.closest("section").id + ": " + cell.innerText)"""


@pytest.fixture
def store(tmp_path):
    store = ModelStore(tmp_path / "models")
    store.publish(with_horizon(ruled_classifier().version_), by="test")
    return store


def test_no_column_is_cut_off_and_no_code_stands_for_words(
    scarf, store, ledger, tmp_path, monkeypatch
):
    monkeypatch.setattr(plots, "_chart", lambda *_: plots.ChartImages("", ""))  # which is slow
    ledger.database.prepare()
    write_two_years(ledger, store.load(), 60, reviewed=True)
    flags = {"report": [], "portfolio": ["--amount", "amount"], "whatif": ["--max-bad-rate", 0.02]}
    faults = {}
    with Tab(tmp_path) as tab:
        for command, given in flags.items():
            scarf(command, *given, "--out", page := tmp_path / f"{command}.html")
            tab.open(page.as_uri())
            faults[command] = re.findall("|".join(CODES), tab.text())
            for size in ((360, 740), (740, 360)):
                tab.resize(*size)
                faults[command] += tab.run(CUT_OFF)
    assert faults == {command: [] for command in flags}
