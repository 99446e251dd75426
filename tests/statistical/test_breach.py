from bisect import bisect

import numpy as np

from scarf_core.drift.breach import (
    BreachTest,
    LossBreachTest,
    Run,
    always_valid_bound,
    always_valid_loss_bound,
    loss_sums,
)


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


def test_the_upper_bound_is_rarely_ever_too_low_and_closes_in():
    counts = np.unique(np.geomspace(20, 20_000, 60).astype(int))

    def most_defaults_that_confirm(outcomes):
        return bisect(range(outcomes), 0.05, key=lambda k: always_valid_bound(k, outcomes)) - 1

    most = np.array(list(map(most_defaults_that_confirm, counts)))
    rng, steps = np.random.default_rng(3), np.diff(counts, prepend=0)
    at_the_limit, under_it = (
        rng.binomial(steps, rate, (1000, len(steps))).cumsum(axis=1) <= most
        for rate in (0.05, 0.03)
    )
    assert at_the_limit.any(axis=1).sum() <= 50
    assert under_it[:, counts <= 3000].any(axis=1).sum() >= 950


def loans(rng, count, loss_rate):
    """Lost and lent, as shares of a cap. Larger loans default more, and lose half on average."""
    lent = np.minimum(np.exp(0.6 * (rng.normal(size=count) - 2.33)), 1)
    risks = 2 * loss_rate * lent * lent.sum() / (lent @ lent)
    return (rng.random(count) < risks) * rng.random(count) * lent, lent


def test_losses_at_the_limit_rarely_ever_breach_and_twice_the_limit_does(record_property):
    def breaches(runs, count, loss_rate):
        rng, tests = np.random.default_rng(4), [LossBreachTest(0.03) for _ in range(runs)]
        for test in tests:
            test.observe(*loans(rng, count, loss_rate))
        return sum(test.breached_at is not None for test in tests)

    false, true = breaches(400, 10_000, 0.03), breaches(400, 1500, 0.06)
    record_property("loss breaches", (false, true))
    assert false <= 28
    assert true >= 380


def test_the_bound_on_losses_is_rarely_ever_too_low_and_closes_in(record_property):
    def confirmed(loss_rate, looks):
        lost, lent = loans(rng, looks[-1], loss_rate)
        return any(always_valid_loss_bound(loss_sums(lost[:n], lent[:n])) <= 0.03 for n in looks)

    rng = np.random.default_rng(5)
    false = sum(confirmed(0.03, (500, 1000, 2000, 4000, 8000)) for _ in range(100))
    true = sum(confirmed(0.015, (4000,)) for _ in range(100))
    record_property("loss confirmations", (false, true))
    assert false <= 5
    assert true >= 90


def test_runs_that_are_skipped_give_the_same_breach_as_loans_one_by_one():
    rng, skipped, breaches = np.random.default_rng(8), 0, set()
    for _ in range(200):
        outcomes = rng.random(3000) < np.repeat(rng.uniform(0.02, 0.09, 6), 500)
        test = BreachTest(0.05)
        for gains in np.array_split(test.gains(outcomes), 13):
            if test.skip(Run.of(gains, test.outcomes)):
                skipped += 1
            else:
                test.play(gains)
        assert test.breached_at == breach_at(outcomes)
        breaches.add(test.breached_at)
    assert None in breaches
    assert len(breaches) > 50
    assert skipped > 200 * 13 / 2
