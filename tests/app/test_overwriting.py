"""A command writes over an earlier result, and over nothing else."""

import pytest

from training.simulation import TARGET, simulate_loans


@pytest.fixture
def loans(tmp_path):
    simulate_loans(200, 3).to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"


def test_inspect_keeps_a_configuration_that_exists(scarf, loans, tmp_path):
    (config := tmp_path / "scarf.toml").write_text("[limits]\nmax_bad_rate = 0.03\n")
    said = scarf("inspect", loans, "--target", TARGET, "--out", config, status=1)
    assert ("already exists" in said, "0.03" in config.read_text()) == (True, True)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet"])
def test_scores_replace_scores(scarf, loans, tmp_path, name):
    for _ in range(2):
        assert "Scored 200" in scarf("score", loans, "--out", tmp_path / name)


def test_scores_that_a_person_added_a_column_to_are_kept(scarf, loans, tmp_path):
    scarf("score", loans, "--out", out := tmp_path / "out.csv")
    out.write_text(edited := out.read_text().replace("\n", ",my notes\n"))
    assert "already exists" in scarf("score", loans, "--out", out, status=1)
    assert out.read_text() == edited


def test_no_result_replaces_a_table_of_loans_or_the_stores_state(
    scarf, store, ledger, loans, tmp_path
):
    ledger.check_writable()  # which creates it
    (other := tmp_path / "other.csv").write_bytes(loans.read_bytes())
    for path in (other, store.root / "state.json"):
        before = path.read_bytes()
        for command in (("score", loans), ("compare", "v1", "v1", loans), ("ledger", "export")):
            assert "already exists" in scarf(*command, "--out", path, status=1)
        assert path.read_bytes() == before
