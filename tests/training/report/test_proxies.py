from dataclasses import replace

import numpy as np
import pytest

from tests.fair_book import TRAITS, proxies_of, proxy_frame, proxy_table
from tests.models import SMALL
from training.data import ColumnRules, table_from_frame
from training.evaluation import gather
from training.evaluation.proxies import find_proxies, is_proxy
from training.pipeline import train
from training.report.findings import findings
from training.report.page import render
from training.settings import Settings
from training.simulation import TARGET

SEEDS = range(2000, 2010)


def flagged(seed, **planted):
    found = filter(is_proxy, proxies_of(seed, 2000, **planted))
    return {one["column"]: one["carriers"][0]["feature"] for one in found}


def test_planted_proxies_are_named_and_a_group_that_is_only_riskier_has_none():
    for seed in SEEDS:
        assert flagged(seed, told=0.7, aged=0.7) == {"region": "branch", "age": "tenure"}
    assert sum(bool(flagged(seed, riskier=0.5)) for seed in SEEDS) <= 1


def test_a_proxy_is_raised_before_signing_as_text_and_leaves_the_model_alone(monkeypatch):
    frame = proxy_frame(0, 1500, told=0.8).rename(columns={"branch": "<i>branch"})
    table = table_from_frame(frame, ColumnRules(TARGET, protected=TRAITS))
    version = train(table, Settings(**SMALL))
    (text,) = (found.text for found in findings(version) if found.section == "proxies")
    assert "a proxy for region" in text
    opening = render(version).split("Look at these before signing")[1].split("</ul>")[0]
    assert "carried by &lt;i&gt;branch" in opening
    monkeypatch.setattr(gather, "find_proxies", lambda *_: [])
    without = train(table, Settings(**SMALL))
    assert without.summary.test == version.summary.test
    assert without.validation == version.validation | {"proxies": []}


def test_a_scorecard_is_judged_on_the_features_that_earn_points():
    table = proxy_table(0, 2000, told=0.8)
    table.protected["older"] = table.rows[:, table.schema.positions["credit_score"]]
    version = train(table, Settings(family="scorecard"))
    found = {one["column"]: one for one in version.validation["proxies"]}
    assert found["older"]["carriers"][0]["feature"] == "credit_score"
    at = table.schema.positions["branch"]
    assert is_proxy(found["region"]) == version.model.family.points_of(at).any()


@pytest.mark.parametrize("values", [[np.nan], [1.0], [1.0] * 399 + [2.0]])
def test_a_column_without_two_large_groups_is_not_measured(version, values):
    table = table_from_frame(proxy_frame(0, 400), ColumnRules(TARGET, protected=TRAITS))
    table = replace(table, protected={"faith": np.resize(values, 400)})
    (found,) = find_proxies(version.model, table, 0)
    assert (found["group"], found["auc"]) == (None, None)
    assert "lacks two groups" in render(replace(version, validation={"proxies": [found]}))
