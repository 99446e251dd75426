"""A fitted scorecard: what it learns, and its points in the report, replies and the export."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from model_store import ModelStore
from scarf_client import Decision
from scarf_core.errors import SettingsError
from scarf_core.schema import BAD, GOOD
from scarf_core.scorer import Scorer
from tests.console import bearer, named, signed_in, token_of
from tests.in_process import worker_on_a_thread
from tests.models import loan_table, simulated_applications, small_version
from training.data import ColumnRules, code_frame, table_from_frame
from training.data.models.ranges import read_range
from training.pipeline import train
from training.report.page import render
from training.report.points import points_table
from training.settings import ScorecardSettings, Settings
from training.simulation import TARGET, simulate_loans

ROWS = loan_table(300, seed=5).rows
LEVELS = ["=cmd()", "-1", "a, b", "other", "any other", "< 25", "it's", "'=x", "[1]", "süd"]


def fitted(loans, rules=None, **settings):
    table = table_from_frame(loans, ColumnRules("bad", bad="1", **(rules or {})))
    return train(table, Settings(family="scorecard", **settings)).model


def awkward_loans(rows=4000):
    rng = np.random.default_rng(0)
    level, kind = rng.integers(len(LEVELS), size=rows), rng.integers(10, size=rows)
    months = np.select([kind == 0, kind == 1], [-9, np.nan], rng.integers(120, size=rows))
    wave, step = rng.normal(size=rows), rng.lognormal(10, 1, rows)
    risk = np.where(kind == 0, -2, np.where(kind == 1, 1.5, -months / 100)) + level % 3
    risk += wave + np.sin(4 * wave) + 1.5 * (step < 20_000) - 2
    columns = {"months": months, "=wave": wave, "step": step, "region": np.array(LEVELS)[level]}
    return pd.DataFrame(columns | {"bad": (rng.random(rows) < expit(risk)).astype(int)})


def test_the_table_finds_the_step_the_gap_and_the_code_and_keeps_directions():
    loans = awkward_loans()
    free = points_table(fitted(loans))
    worth = {line.text: line.points for line in free["months"]}
    assert worth["special code -9"] > 20 > -20 > worth["missing"]
    jump = np.argmax(np.diff([line.points for line in free["step"][:-1]]))
    assert read_range(free["step"][jump].text, ".").high == 20_000
    assert np.diff([line.points for line in free["=wave"][:-1]]).max() > 0

    few = ScorecardSettings(bins=5)
    held = points_table(fitted(loans, riskier_when_higher=("=wave",), scorecard=few))
    assert (np.diff([line.points for line in held["=wave"][:-1]]) < 0).all()
    assert len(held["=wave"]) == 6


def test_the_printed_table_sums_to_the_points_of_a_reply():
    version = small_version(family="scorecard")
    page = re.search(r'(?s)<section id="points">.*?</section>', render(version))[0]
    base, loans = int(re.search(r"(\d+) base points", page)[1]), simulate_loans(200, 3)
    by_hand = np.full(len(loans), base)
    for name, body in re.findall(r"(?s)<thead><tr><th><bdi>(\w+)(.*?)</table>", page):
        for cell, points in re.findall(r"<th>(.*?)</th><td>(-?\d+)</td>", body):
            text = html.unescape(re.sub("<.*?>", "", cell))
            holds = loans[name].isna() if text == "missing" else loans[name].isin(text.split("; "))
            if ends := re.findall(r"([<>≤≥]) ([\d.]+)", text):
                signs = {"≤": "<=", "≥": ">="}
                holds = loans.eval(" and ".join(f"{name} {signs.get(s, s)} {n}" for s, n in ends))
                assert all(len(end.replace(".", "").strip("0")) <= 3 for _, end in ends)
            by_hand += holds.to_numpy() * int(points)
    answers = Scorer(version.model).answer(code_frame(loans, version.model.schema))
    assert [answer["points"] for answer in answers] == by_hand.tolist()
    assert "points" not in Scorer(small_version().model).answer(ROWS[:1])[0]


def test_the_scale_sets_the_odds():
    scale = ScorecardSettings(points=300, odds=10, points_to_double=40)
    model, loans = small_version(family="scorecard", scorecard=scale).model, loan_table()
    totals = model.family.totals(model.encoder.encode(loans.rows)[0])
    risks = 1 / (1 + 10 * 2 ** ((totals - 300) / 40))
    assert risks.mean() == pytest.approx(loans.labels.mean(), abs=0.005)


def test_the_attribution_is_exact_and_a_damaged_bin_is_clamped():
    model = small_version(family="scorecard").model
    card, encoded, usual = model.family, model.encoder.encode(ROWS)[0], model.reasons.encoded
    log_odds = logit(card.predict(np.vstack([usual, encoded])).raw[:, BAD])
    harms = card.attribution(usual, GOOD)(encoded)
    assert harms.sum(axis=1) == pytest.approx(log_odds[1:] - log_odds[0], abs=1e-9)
    ends = card.earned(np.array([[-1e9], [np.nan], [1e300]]).repeat(card.width, axis=1))
    firsts, lasts = card.points[card.starts[:-1]], card.points[card.starts[1:] - 1]
    assert (ends == [firsts, firsts, lasts]).all()
    with pytest.raises(ValueError, match="no bin"):
        replace(card, starts=card.starts[::-1].copy())


@pytest.mark.parametrize(("rows", "width"), [(100, 2), (300, 60)])
def test_tiny_wide_and_high_cardinality_tables(rows, width):
    rng = np.random.default_rng(1)
    loans = pd.DataFrame(rng.normal(size=(rows, width))).add_prefix("x")
    loans["bad"] = (loans.x0 > 0.5) * 1
    loans["shop"] = [f"s{number}" for number in rng.integers(rows // 2, size=rows)]
    loans["x1"] *= 1e200
    first, again = (fitted(loans, {"kinds": {"shop": "category"}}).family for _ in range(2))
    assert first.points.tolist() == again.points.tolist()
    spans = [np.ptp(first.points_of(at)) for at in range(first.width)]
    assert spans[0] > 3 * max(spans[1:])


def test_more_than_two_classes_are_refused():
    loans = simulate_loans(300, 0).drop(columns=TARGET)
    with pytest.raises(SettingsError, match="two classes"):
        train(table_from_frame(loans, ColumnRules("housing")), Settings(family="scorecard"))


def test_an_exported_card_gives_the_same_points_again(scarf, store, tmp_path):
    loans, (data, card, scored) = awkward_loans(), (tmp_path / f"{name}.csv" for name in "abc")
    loans.to_csv(data, index=False)
    scarf("train", data, "--target", "bad", "--family", "scorecard")
    scarf("score", data, "--version", "v2", "--out", scored)
    loans.assign(total=pd.read_csv(scored).points).to_csv(data, index=False)
    for _ in range(2):
        scarf("models", "export", "v2", "--out", card)
    cells = pd.read_csv(card, keep_default_na=False)
    assert not any(cell.startswith(tuple("=+-@")) for cell in [*cells.feature, *cells.bin])
    assert "already exists" in scarf("models", "export", "v2", "--out", data, status=1)

    scarf("train", data, "--target", "bad", "--model", card, "--model-score", "total")
    scarf("recalibrate", data, "--version", "v3", "--sample", "all_applicants")
    scarf("models", "export", "v4", "--out", tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text() == card.read_text()
    first, last = (store.load(name).model for name in ("v2", "v4"))
    edges = first.encoder.bins.edges_of(2)
    later = loans.iloc[: 2 * len(edges)].assign(step=[*edges, *np.nextafter(edges, np.inf)])
    later.loc[::3, "region"] = "elsewhere"
    ours, theirs = (Scorer(m).answer(code_frame(later, m.schema)) for m in (first, last))
    assert [answer["points"] for answer in ours] == [answer["points"] for answer in theirs]


def test_another_family_is_not_exported(scarf, tmp_path):
    said = scarf("models", "export", "v1", "--out", tmp_path / "card.csv", status=1)
    assert "which has no points table" in said


def test_the_service_and_the_console_give_the_points(tmp_path):
    ModelStore(tmp_path).publish(version := small_version(family="scorecard"), by="test")
    values = simulated_applications(1)[0]
    with worker_on_a_thread(tmp_path, admin_token=named("ana")) as http:
        reply = http.post("/decide", json={"features": values}, headers=bearer("ana")).json()
        case = f"/console/cases/{reply['decision_id']}"
        page = http.get(case, headers=signed_in(http, token_of("ana"))).text
    row = np.array([version.model.schema.code_row(values)])
    assert Decision.read(reply).points == Scorer(version.model).answer(row)[0]["points"]
    assert f"Scorecard points</dt><dd>{reply['points']:.0f}<" in page
