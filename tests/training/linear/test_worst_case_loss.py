import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from threadpoolctl import threadpool_limits

from benchmarks.robustness_loss import SEEDS, logistic_loss, problems, robust_loss
from scarf_core.costs import Cost, Costs
from tests.real_data import real_file
from training.data import ColumnRules, load_table
from training.families.linear.descent import CheckedLoss, objective
from training.families.linear.problem import Line, LinearProblem, symmetric_costs
from training.linear.losses import LINKS, DoubleSigmoid, reject_loss

seeds = st.integers(0, 2**32)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def drawn(seed, link):
    rng = np.random.default_rng(seed)
    width, gamma = rng.integers(1, 6), rng.uniform(0, 0.3)
    rows = unit(rng.normal(size=(30, width))) * rng.uniform(0, 1 - gamma, (30, 1))
    movable = (rng.random(width) < 0.7) | (np.arange(width) == 0)
    signs, importance = rng.choice([-1.0, 1.0], 30), rng.uniform(1, 4, 30)
    line = Line(unit(rng.normal(size=width)), rng.uniform(-0.5, 0.5))
    return LinearProblem(
        rows, signs, importance, movable, rng.uniform(0.05, 0.49), gamma, link
    ), line


def searched_margins(problem, line, rng):
    """A random search in ever smaller steps. A faint tilt leads it off the flat side of ReLU."""
    best, lowest = np.zeros(problem.rows.shape), np.full(len(problem.rows), np.inf)
    for step in np.geomspace(30, 1e-4, 25):
        tried = unit(best + step * rng.normal(size=(150, *best.shape)) * problem.movable)
        inner = (problem.rows + problem.gamma * tried) @ line.weights
        margins = problem.signs * (LINKS[problem.link](inner) + line.bias + 1e-8 * inner)
        winners = tried[margins.argmin(axis=0), np.arange(len(best))]
        best = np.where((margins.min(axis=0) < lowest)[:, None], winners, best)
        lowest = np.minimum(lowest, margins.min(axis=0))
    return lowest


@pytest.mark.parametrize("link", LINKS)
@settings(max_examples=25)
@given(seeds, st.floats(0.01, 0.5))
def test_the_closed_form_matches_a_numerical_search(link, seed, rho):
    problem, line = drawn(seed, link)
    found = searched_margins(problem, line, np.random.default_rng(seed))
    assert problem.worst_margins(line) == pytest.approx(found, abs=1e-6)
    loss = np.average(reject_loss(found, problem.c, rho), weights=problem.importance)
    assert problem.worst_loss(line, rho) == pytest.approx(loss)


@given(seeds, st.sampled_from(list(LINKS)), st.sampled_from(["plain", "worst-case"]))
def test_the_gradient_is_the_objectives_slope(seed, link, margin):
    problem, line = drawn(seed, link)
    rest = (
        problem,
        CheckedLoss(DoubleSigmoid(problem.c, 0.4, 9, 0.05), margin, 4),
        line.weights[::-1],
    )
    point = np.append(1.7 * line.weights, line.bias)
    slopes = approx_fprime(point, lambda at: objective(at, *rest)[0])
    assert objective(point, *rest)[1] == pytest.approx(slopes, abs=1e-5)


@given(seeds)
def test_the_symmetric_problem_has_the_lenders_best_decisions(seed):
    rng = np.random.default_rng(seed)
    share, good, right = rng.uniform(0.02, 0.3), rng.uniform(1, 9), rng.uniform(0, 0.3, 2)
    matrix = ((Cost(right[0]), Cost(good)), (Cost(1.0, share), Cost(right[1])))
    costs, risks = Costs(matrix, Cost(0.9), typical_amount=100), rng.random(500)
    theirs = costs.expected(np.column_stack([1 - risks, risks]), np.full(500, 100.0)).costs
    assume((theirs.argmin(axis=1) == 2).any())
    c, weight = symmetric_costs(costs)
    eta = weight * risks / (weight * risks + 1 - risks)
    ours = np.column_stack([eta, 1 - eta, np.full(500, c)])
    assert (ours.argmin(axis=1) == theirs.argmin(axis=1)).all()


def test_on_taiwan_the_worst_case_loss_is_a_tenth_below_a_banded_logistic_models():
    table = load_table(real_file("taiwan.csv"), ColumnRules("default_payment_next_month"))
    with threadpool_limits(1):
        parts = [problems(table, seed) for seed in SEEDS]
        ours, theirs = (sum(loss(*part) for part in parts) for loss in (robust_loss, logistic_loss))
    assert ours <= 0.9 * theirs
