from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from app.cli.main import build_cli
from training.simulation import TARGET, simulate_loans
from training.study.models.catalogue import ABLATIONS
from training.study.regimes import REGIMES


def test_a_tiny_study_covers_every_regime_ablation_and_limit(tmp_path):
    loans = simulate_loans(1500).assign(issued=pd.date_range("2020-01-01", periods=1500))
    loans.to_csv(tmp_path / "loans.csv", index=False)
    out, untuned = tmp_path / "study", Path(__file__).parents[1] / "untuned.toml"
    flags = (
        f"--target {TARGET} --date issued --seeds 1,2 --trees 10 --subsample 300 --jobs 1 "
        "--models logistic --ablations clean --cost-review 0.5"
    )
    paths = [tmp_path / "loans.csv", "--out", out, "--config", untuned]
    run = CliRunner().invoke(
        build_cli(), ["benchmark", *map(str, paths), *flags.split()], catch_exceptions=False
    )

    assert "Logistic regression" in run.stdout
    results = pd.read_csv(out / "results.csv")
    assert set(results["regime"]) == set(REGIMES)
    assert set(results["model"]) == {"scarf", "logistic", *ABLATIONS}
    assert set(results["limit"]) == {"none", "0.05", "0.10", "0.15", "0.20"}
    assert results.query("model == 'forced'")["coverage"].eq(1).all()
    assert results.query("model == 'no_gate'")["gated"].eq(0).all()
    assert results.query("model == 'scarf' and regime == 'shift'")["gated"].gt(0).all()
    unproved = results.query("certified == 0 and model == 'scarf'")
    assert set(zip(unproved["costs"], unproved["cost"], strict=True)) == {
        ("own", 0.5),
        ("paper", 2),
    }

    case = "costs == 'own' and limit == 'none' and regime == 'clean'"
    costs = results.query(case).groupby("model")["cost"].mean()
    compared = pd.read_csv(out / "comparisons.csv").query(case).set_index("model")
    expected = (costs.drop("scarf") - costs["scarf"]).to_dict()
    assert compared["difference"].to_dict() == pytest.approx(expected, abs=1e-6)
    assert compared["difference"]["no_transform"] != 0
    assert len(list(out.glob("*.png"))) == 4
