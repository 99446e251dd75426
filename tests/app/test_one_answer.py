"""One application gets one answer, whatever format it comes in."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tritonclient.http as triton

from model_store import ModelStore
from scarf_client import Application, Client
from tests.servers import ADMIN_TOKEN
from training.estimator import ScarfClassifier

CODE = -999.9
NUMBERS = ["score", "income", "payment", "usage"]
SOURCES = {"income": "applicant.income.monthly", "job": "applicant.job", "usage": "cards[0].usage"}
RULES = {"BURDEN": "burden > 0.35", "USAGE": "usage > 0.4 and score < 640", "LOW": "usage < 0.07"}


def loans(rows, seed):
    """Many lie on a rule's boundary, or a cent beside it. A float32 can tell all their numbers."""
    rng = np.random.default_rng(seed)
    income = rng.integers(1500, 9000, rows)
    cents = income * rng.choice([10, 20, 30, 35, 35], rows) + rng.choice([-1, 0, 0, 1], rows)
    edges = rng.choice([0.4, 0.07, CODE, np.nan], rows)
    return pd.DataFrame(
        {
            "score": rng.integers(520, 820, rows).astype(float),
            "income": income.astype(float),
            "payment": cents / 100,
            "usage": np.where(rng.random(rows) < 0.5, edges, rng.integers(0, 100, rows) / 100),
            "job": rng.choice(np.array(["clerk", "Bäcker", "NULL", "no record", None]), rows),
        }
    )


@cache
def trained():
    frame = loans(3000, 0)
    risk = 1 / (
        1 + np.exp((frame.score - 560) / 45 - (frame.usage == CODE) - (frame.job == "NULL"))
    )
    return ScarfClassifier(
        config=Path(__file__).parents[1] / "training" / "untuned.toml",
        derived={"burden": "payment / income"},
        sources=SOURCES,
        missing_words=["no record"],
        rules=[{"code": c, "when": w, "action": "decline", "text": c} for c, w in RULES.items()],
    ).fit(frame.astype({"usage": "float32"}), np.random.default_rng(0).random(len(frame)) < risk)


@pytest.fixture
def store(tmp_path):
    trained().save(tmp_path / "models", promote=True)
    return ModelStore(tmp_path / "models")


def nested(flat):
    applicant = {"income": {"monthly": flat["income"]}, "job": flat["job"]}
    rest = {name: value for name, value in flat.items() if name not in SOURCES}
    return rest | {"applicant": applicant, "cards": [{"usage": flat["usage"]}]}


def gist(decisions):
    table = pd.DataFrame(decisions)
    codes = [[code for code in RULES if code in str(fired)] for fired in table.rules]
    return list(zip(table.decision, table.probability_of_default, table.score, codes, strict=True))


def by_json(http, applications):
    body = {"applications": [{"features": own} for own in applications]}
    return http.post("/decide/batch", json=body).raise_for_status().json()["decisions"]


def by_client(http, frame):
    rows = zip(*(frame[name].to_numpy() for name in frame), strict=True)
    sent = [{n: v for n, v in zip(frame, row, strict=True) if pd.notna(v)} for row in rows]
    with Client(str(http.base_url), ADMIN_TOKEN, trust_env=False) as client:
        return list(map(vars, client.decide_batch([Application(own) for own in sent])))


def by_tensors(http, frame, is_binary):
    inputs = []
    for name in frame:
        cells = frame[name].to_numpy(None if name in NUMBERS else object)
        given = triton.InferInput(name, [len(cells)], triton.np_to_triton_dtype(cells.dtype))
        inputs.append(given.set_data_from_numpy(cells, is_binary))
    with triton.InferenceServerClient(http.base_url.netloc.decode()) as client:
        result = client.infer("scarf", inputs, headers={"Authorization": f"Bearer {ADMIN_TOKEN}"})
    return {output["name"]: output["data"] for output in result.get_response()["outputs"]}


@pytest.mark.parametrize("seed", [1, 2])
def test_every_format_gives_the_answer_of_flat_json(http, scarf, tmp_path, seed):
    frame = loans(300, seed)
    flat = json.loads(frame.to_json(orient="records"))
    expected = gist(by_json(http, flat))

    cents, usage = (frame.payment * 100).round(), frame.usage.mask(frame.usage == CODE)
    exact = [cents > 35 * frame.income, (usage > 0.4) & (frame.score < 640), usage < 0.07]
    assert [[code in own[3] for own in expected] for code in RULES] == [*map(list, exact)]
    assert {own[0] for own in expected} == {"approve", "decline", "refer"}

    assert gist(by_json(http, map(nested, flat))) == expected
    nulls = [own | {"job": None} if own["job"] in ("NULL", "no record") else own for own in flat]
    assert gist(by_json(http, nulls)) == expected
    for own in (frame, frame.astype(dict.fromkeys(NUMBERS, "float32"))):
        assert gist(trained().decide(own)) == expected
        assert gist(by_client(http, own)) == expected
        assert gist(by_tensors(http, own, is_binary=True)) == expected
        whole = own.usage.notna()  # without the binary extension, this client cannot write a gap
        sent = gist(by_tensors(http, own[whole], is_binary=False))
        assert sent == [expected[row] for row in np.flatnonzero(whole)]

        own.to_csv(tmp_path / "in.csv", index=False)
        own.to_excel(tmp_path / "in.xlsx", index=False)
        own.to_parquet(tmp_path / "in.parquet")
        own.to_stata(tmp_path / "in.dta", write_index=False, version=118)
        for path in sorted(tmp_path.glob("in.*")):
            scarf("score", path, "--out", tmp_path / "out.parquet")
            assert gist(pd.read_parquet(tmp_path / "out.parquet")) == expected, path.name
