"""What the commands that read a table say of it."""

import os
import subprocess
import sys

import pytest

from tests.training.data.loan_files import as_text, book, saved
from training.simulation import simulate_loans

COLUMNS = "The columns are 'id', 'region', 'amount', 'balance', 'defaulted'."


@pytest.mark.parametrize("command", ["inspect", "train", "backtest", "benchmark"])
@pytest.mark.parametrize("target", [(), ("--target", "outcome")])
def test_a_wrong_or_absent_target_lists_the_columns(scarf, tmp_path, command, target):
    path = saved(tmp_path, "Export of May\n\n" + as_text(book()))
    out = ("--out", tmp_path / "out") if command in ("backtest", "benchmark") else ()
    assert COLUMNS in scarf(command, path, *target, *out, status=1)


def test_compare_lists_them_too(scarf, store, version, tmp_path):
    store.publish(version, by="test")
    path = saved(tmp_path, simulate_loans(50).to_csv(index=False))
    assert "'credit_score'" in scarf("compare", "v1", "v2", path, "--target", "paid", status=1)


@pytest.mark.parametrize("target", [(), ("--target", "outcome")])
def test_a_loan_in_the_headers_place_is_not_listed(scarf, tmp_path, target):
    path = saved(tmp_path, "".join(f"Ann Example{n},{n} Mill Lane\n" for n in range(150)))
    said = scarf("inspect", path, *target, status=1)
    assert "--no-header" in said
    assert "Example" not in said


def test_an_ascii_terminal_gets_escapes_and_files_stay_whole(tmp_path):
    path = saved(tmp_path, as_text(book().rename(columns={"balance": "Überzug"})))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    program = [sys.executable, "-c", "from app.cli.main import main; main()"]
    command = [*program, "inspect", path, "--target", "defaulted", "--out", tmp_path / "a.toml"]
    done = subprocess.run(command, env=os.environ | ascii_only, capture_output=True, check=True)
    assert rb"\xdcberzug" in done.stdout
    assert "Überzug" in (tmp_path / "a.toml").read_text("utf-8")
