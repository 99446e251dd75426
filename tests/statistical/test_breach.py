import numpy as np

from scarf_core.drift.breach import BreachTest


def breach_at(outcomes, pieces=1):
    test = BreachTest(0.05)
    for piece in np.array_split(outcomes, pieces):
        test.observe(piece)
    return test.breached_at


def test_a_bad_rate_right_at_the_limit_rarely_ever_breaches(record_property):
    rng = np.random.default_rng(0)
    breaches = sum(breach_at(rng.random(20_000) < 0.05) is not None for _ in range(1000))
    record_property("breaches", breaches)
    assert breaches <= 73


def test_twice_the_limit_breaches_within_a_thousand_outcomes(record_property):
    rng = np.random.default_rng(1)
    breaches = sum(breach_at(rng.random(1000) < 0.10) is not None for _ in range(1000))
    record_property("breaches", breaches)
    assert breaches >= 950


def test_a_long_good_run_does_not_hide_a_turn_and_batching_changes_nothing():
    rng = np.random.default_rng(2)
    outcomes = np.append(rng.random(50_000) < 0.02, rng.random(2000) < 0.10)
    assert breach_at(outcomes) == breach_at(outcomes, pieces=37) > 50_000
