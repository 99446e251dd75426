"""Each public table goes from the command line to a real server, as it comes."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.real_data import real_file
from tests.servers import Server, run_scarf

SAMPLE = 300
TABLES = {
    "taiwan.csv": (0.76, "default_payment_next_month", "--max-bad-rate", 0.1, "--protected", "SEX"),
    "heloc.csv": (0.77, "RiskPerformance", "--max-error", 0.25),
    "give_me_some_credit.csv": (0.84, "SeriousDlqin2yrs", "--max-bad-rate", 0.03),
    "german.data": (0.70, "CLASSIFICATION", "--bad", 2),
    "wine_quality.csv": (0.69, "quality"),
    "lending_club_2018.csv.gz": (0.65, "loan_status", "--horizon-days", 90),
}
UNTUNED = Path(__file__).parents[1] / "training" / "untuned.toml"


def train(folder, name, target, *flags):
    folder.mkdir(exist_ok=True)
    options = ["--config", UNTUNED, "--store", folder / "models", "--json"]
    done = run_scarf("train", real_file(name), "--target", target, *flags, *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def score(folder, data):
    done = run_scarf("score", data, "--out", folder / "scored.csv", "--store", folder / "models")
    assert done.returncode == 0, done.stderr
    return pd.read_csv(folder / "scored.csv", dtype={"decision": str}).fillna({"reasons": ""})


@pytest.mark.parametrize("name", TABLES)
def test_the_service_decides_exactly_as_scarf_score_does(name, tmp_path):
    least_auc, target, *flags = TABLES[name]
    trained = train(tmp_path, name, target, *flags)
    assert trained["test"]["auc"] > least_auc
    assert trained["certificate"]["status"] in ("certified", "no_limits")
    assert not trained["certificate"]["doubts"]

    separator = " " if name == "german.data" else ","
    sample = pd.read_csv(real_file(name), sep=separator, nrows=SAMPLE)
    sample.to_csv(tmp_path / "sample.csv", index=False)
    scored = score(tmp_path, tmp_path / "sample.csv")
    known = sample[[feature["name"] for feature in trained["features"]]].astype(object)
    with Server(tmp_path / "models") as server:
        replies = [
            server.http.post("/decide", json={"features": features}).raise_for_status().json()
            for features in known.where(known.notna(), None).to_dict("records")
        ]
    assert len({reply["decision"] for reply in replies}) > 1
    for field in ("decision", "abstained", "score", "severity"):
        assert [reply[field] for reply in replies] == scored[field].tolist()
    reasons = [" | ".join(f"{r['code']}: {r['text']}" for r in own["reasons"]) for own in replies]
    assert reasons == scored["reasons"].tolist()


def test_the_workbook_gives_the_same_model_as_the_csv(tmp_path):
    checksums = []
    for name in ("taiwan.csv", "taiwan.xls"):
        train(tmp_path / name, name, "default payment next month")
        manifest = json.loads((tmp_path / name / "models/v1/manifest.json").read_text())
        checksums.append(manifest["checksums"])
    assert checksums[0] == checksums[1]
