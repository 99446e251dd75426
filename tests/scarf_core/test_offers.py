"""Grades, the grid, and offers against a search by hand."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.offers import stops
from scarf_core.decision import decide
from scarf_core.errors import SettingsError
from scarf_core.grades import grade_places
from scarf_core.offers import count_offers, share_offered
from scarf_core.policy.cutoffs import Cutoffs
from scarf_core.policy.grid import OfferGrid
from scarf_core.schema import GOOD
from scarf_core.scorer import Scorer
from tests.models import loan_table, simulated_applications
from tests.offered_book import GRADES, offering_version
from training.config import load_config
from training.pipeline import fit


def coded(count):
    schema = offering_version().model.schema
    return np.array(list(map(schema.code_row, simulated_applications(count))))


@pytest.mark.parametrize(("count", "brake"), [(10_000, None), (1000, 1.5)])
def test_every_offer_is_the_largest_amount_that_deciding_by_hand_approves(count, brake):
    model, rows = offering_version().model, coded(count)
    column, answers = model.schema.positions["amount"], Scorer(model).answer(rows, brake=brake)
    is_open, approvals = decide(model, rows, brake=brake).result.actions != GOOD, {}
    for amount in range(1000, 25_501, 500):
        asking = np.flatnonzero(is_open & (rows[:, column] > amount))
        trials = rows[asking]
        trials[:, column] = amount
        found = decide(model, trials, brake=brake)
        for at in np.flatnonzero(found.result.actions == GOOD):
            risk = found.assessment.expected.probabilities[at, 1]
            approvals.setdefault(asking[at], []).append((amount, risk))
    offers = {at: answer["offer"] for at, answer in enumerate(answers) if answer["offer"]}
    assert {at: (o["amount"], o["probability_of_default"]) for at, o in offers.items()} == {
        at: max(found) for at, found in approvals.items()
    }
    assert {answers[at]["decision"] for at in offers} == {"decline", "refer"}
    assert any(
        np.diff([amount for amount, _ in found]).max(initial=0) > 500
        for found in approvals.values()
    )


def test_offers_change_no_decision_and_do_not_depend_on_the_batch():
    model, rows = offering_version().model, coded(200)
    scorer, plain = Scorer(model), Scorer(replace(model, offers=OfferGrid()))
    answers = scorer.answer(rows)
    assert [answer | {"offer": None} for answer in answers] == plain.answer(rows)
    assert [scorer.answer(row[None])[0] for row in rows] == answers
    assert not any(answer["offer"] for answer in scorer.answer(rows, halted=True))
    rows[:, model.schema.positions["amount"]] = np.nan
    assert not any(answer["offer"] for answer in scorer.answer(rows))


def test_a_grade_holds_its_upper_end_and_its_terms_are_passed_on():
    assert grade_places(GRADES, np.array([0.001, 0.03, 0.030001, 0.08, 0.9])).tolist() == [
        0,
        0,
        1,
        1,
        2,
    ]
    answers = Scorer(offering_version().model).answer(coded(300))
    for graded in (*answers, *filter(None, (answer["offer"] for answer in answers))):
        grade = next(g for g in GRADES if graded["probability_of_default"] <= g.up_to)
        assert (graded["grade"], graded["terms"]) == (grade.name, grade.terms)


def test_the_share_offered_at_another_cut_off_is_what_that_cut_off_would_offer():
    model, rows = offering_version().model, coded(600)
    counts = count_offers(model, rows)
    for cut_off in (0.02, 0.15):
        offered = count_offers(model.with_layer(policy=Cutoffs(cut_off).policy), rows)["offered"]
        assert share_offered(counts, cut_off) == pytest.approx(offered / 600, abs=0.005)


def test_a_grid_holds_its_decimals_and_200_steps():
    assert OfferGrid(0.1, 0.1, 0.3).amounts.tolist() == [0.1, 0.2, 0.3]
    assert OfferGrid(1000, 500).amounts[[0, -1]].tolist() == [1000, 101_000]
    assert OfferGrid(1000, 500, 1700).amounts.tolist() == [1000, 1500]


def grades(*bands):
    return "".join(f'[[grades]]\nname = "{name}"\nup_to = {up_to}\n' for name, up_to in bands)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (grades(("A", 0.05), ("B", 0.05), ("C", 1)), "'A' and 'B' overlap"),
        (grades(("A", 0.05), ("B", 0.2)), "a gap above 0.2"),
        (grades(("A", 0.05), ("A", 1)), "a name of its own"),
        (grades(("A", 2)), "Write 2% as 0.02"),
        ("[[grades]]\nup_to = 1", "needs a name"),
        (grades(("A", 1)) + "terms = { until = 2027-01-01 }", "date in quotes"),
        (grades(("A", 1)) + "terms = { apr = nan }", "finite"),
        ("[offers]\nlowest = 1000\nstep = 100\nhighest = 21100", "201 steps, and the limit is 200"),
        ("[offers]\nlowest = 1000", "needs `lowest`"),
        ("[offers]\nlowest = 1000\nstep = 100\nhighest = 10", "from `lowest` up"),
        ("[offers]\nlowest = 1000\nstep = 100", "Name it with --amount"),
    ],
)
def test_wrong_settings_are_refused_with_the_cause(written, cause, tmp_path):
    (path := tmp_path / "scarf.toml").write_text(written)
    with pytest.raises(SettingsError, match=cause):
        fit(loan_table(300), load_config(path, {}).settings())


def test_the_live_test_stops_doubled_defaults_and_seldom_true_predictions():
    assert len(stops(2, 50)) == 50
    assert len(stops(1, 400)) <= 20
