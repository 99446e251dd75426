from dataclasses import replace

import numpy as np
import pytest

from model_store import ModelStore
from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost
from scarf_core.decision import decide
from scarf_core.errors import SettingsError
from scarf_core.scorer import Scorer
from tests.models import loan_table, simulated_applications, small_version
from tests.servers import Server
from training.config import load_config
from training.data import ColumnRules, table_from_frame
from training.linear.checker import Premises, check_loss
from training.linear.losses import LINKS, DoubleSigmoid, shifted
from training.pipeline import train
from training.report.page import render
from training.settings import CostSettings, LinearSettings, Settings
from training.simulation import TARGET, simulate_loans

ROWS = loan_table(300, seed=7).rows
on_both_links = pytest.mark.parametrize("link", LINKS)


def linear(link="identity", budget=0.1, given=None, **settings):
    chosen = LinearSettings(link, **given or {})
    return small_version(family="robust-linear", robust_budget=budget, linear=chosen, **settings)


@on_both_links
def test_it_ranks_loans_about_as_well_as_the_forest(link, version):
    assert linear(link).summary.test.auc > version.summary.test.auc - 0.05


@on_both_links
def test_a_row_gets_the_same_answer_alone_in_a_batch_and_from_the_store(link, tmp_path):
    scorer, store = Scorer(linear(link).model), ModelStore(tmp_path)
    answers = scorer.answer(ROWS)
    assert [scorer.answer(row[None])[0] for row in ROWS] == answers
    store.publish(linear(link), by="test")
    assert Scorer(store.load().model).answer(ROWS) == answers


@on_both_links
def test_the_bounds_are_reached_along_the_movable_weights_and_never_passed(link):
    model = linear(link).model
    family, encoded = model.family, model.encoder.encode(ROWS)[0]
    movable = model.movable & (np.arange(len(model.movable)) % 2 == 0)
    push = family.weights * np.pad(movable, (0, family.width - len(movable)))
    reach = family.reach(encoded, movable, 0.07)
    assert 0.07 in reach.radii
    assert reach.radii[-1] > 2
    for step, radius in enumerate(reach.radii):
        for sign, bounds in ((-1, reach.lowest), (1, reach.highest)):
            moved = family.predict(encoded + sign * radius * push / np.linalg.norm(push)).raw
            slack = sign * (bounds[:, step] - moved[:, 1])
            assert ((slack >= 0) & (slack < 1e-7)).all()


def test_an_approval_stands_exactly_when_its_radius_covers_the_budget():
    model = linear().model
    approved = decide(replace(model, robustness=None), ROWS).result.actions == 0
    answers = Scorer(model).answer(ROWS[approved])
    assert {answer["referral_causes"] for answer in answers} == {(), ("not_robust",)}
    assert all((a["decision"] == "approve") == (a["robust_radius"] >= 0.1) for a in answers)


@pytest.mark.parametrize("margin", ["plain", "worst-case"])
def test_the_loss_that_trained_the_model_passes_the_checker(margin):
    version = linear(given={"margin": margin})
    used, model = version.summary.provenance.settings["chosen"], version.model
    assert used["gamma"] == 0.1 / model.family.row_length
    exposure = np.linalg.norm(model.family.weights[: len(model.movable)][model.movable])
    loss = DoubleSigmoid(used["c"], used["rho"], used["mu"], used["beta"])
    premises = Premises(loss.c, loss.rho, used["gamma"], used["bias_limit"], LINKS["identity"])
    shift = used["gamma"] * exposure * (margin == "worst-case")
    assert check_loss(shifted(loss, shift), premises).calibrated


def test_without_a_budget_there_is_no_adversary_and_no_radius():
    version = linear(budget=None)
    assert version.summary.provenance.settings["chosen"]["gamma"] == 0
    assert "robust_radius" not in Scorer(version.model).answer(ROWS[:1])[0]


def test_a_budget_that_refers_everything_says_so():
    assert "every approval is referred" in " ".join(
        linear(budget=100.0).summary.provenance.warnings
    )


def test_a_score_that_is_not_a_number_is_passed_on_and_not_taken_for_safe():
    family = linear("relu").model.family
    assert np.isnan(family.predict(np.full((1, family.width), np.nan)).raw).all()


@pytest.mark.parametrize(
    "damage", [{"weights": np.ones(3)}, {"bias": np.nan}, {"sharpness": -1.0}, {"link": "tanh"}]
)
def test_a_damaged_family_is_refused(damage):
    with pytest.raises(ValueError, match=r"weights|bias|scale|link"):
        replace(linear().model.family, **damage)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"given": {"rho": 0.001}}, "Widen the band"),
        ({"given": {"bias_limit": 0.5}}, "limit on the bias"),
        ({"given": {"mu": 0.5}}, "condition fails at eta"),
        ({"given": {"beta": 9.0}}, "between 0 and rho"),
        ({"costs": CostSettings(review=Cost(0.9))}, "never the cheapest"),
        ({"costs": CostSettings(review=Cost(0.0))}, "refer everyone"),
    ],
)
def test_settings_that_break_the_theorem_are_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        linear(**settings)


def test_more_than_two_classes_are_refused():
    frame = simulate_loans(600, 0).assign(**{TARGET: np.resize(["a", "b", "c"], 600)})
    with pytest.raises(SettingsError, match="needs two classes"):
        train(table_from_frame(frame, ColumnRules(TARGET)), Settings(family="robust-linear"))


def test_the_configuration_has_a_linear_section(tmp_path):
    (path := tmp_path / "scarf.toml").write_text('[linear]\nlink = "relu"\nrho = 0.2')
    assert load_config(path, {}).settings().linear == LinearSettings("relu", rho=0.2)


def test_it_is_certified_served_explained_monitored_recalibrated_and_reported(tmp_path):
    version, store = linear(rows=10_000, limits=Limits(max_bad_rate=0.1)), ModelStore(tmp_path)
    assert version.summary.certificate.status == "certified"
    store.publish(version, by="test")
    batch = {"applications": [{"features": own} for own in simulated_applications(300)]}
    outcomes = zip(simulated_applications(5000, 5), simulate_loans(5000, 5)[TARGET], strict=True)
    rows = [{"features": own, "outcome": outcome} for own, outcome in outcomes]
    with Server(tmp_path) as server:
        before = server.http.post("/decide/batch", json=batch).json()["decisions"]
        assert server.http.get("/monitor").status_code == 200
        body = {"rows": rows, "sample": "all_applicants", "promote": True}
        child = server.http.post("/recalibrate", json=body, timeout=120).json()
        after = server.http.post("/decide/batch", json=batch).json()["decisions"]
    assert child["certificate"]["status"] == "certified"
    for name, replies in (("v1", before), ("v2", after)):
        assert {reply["model_version"] for reply in replies} == {name}
        assert {reply["decision"] for reply in replies} == {"approve", "decline", "refer"}
        assert all(r["robust_radius"] >= 0.1 for r in replies if r["decision"] == "approve")
        assert all(r["reasons"] for r in replies if r["decision"] == "decline")
        page = render(store.load(name))
        assert "robust-linear" in page
        assert "Robustness to small changes" in page
