"""Whether the figures of review find a skill that is known."""

import numpy as np
import pytest

from app.monitoring.review_outcomes import ReviewTally
from tests.reviewed_book import reviewed


def reviewed_cases(rng, size, catches, turns_away, stress=1, lapsing=0.0):
    risks, bad, approved = reviewed(rng, size, catches, turns_away, stress)
    lapsed = rng.random(size) < lapsing * (0.4 - risks) / 0.15  # safer applicants go elsewhere
    found = np.select(
        [~approved, lapsed, bad], ["not_approved", "not_booked", "defaulted"], "repaid"
    )
    return list(zip(found.tolist(), risks.tolist(), strict=True))


def tallied(cases, tally=None):
    tally = tally or ReviewTally()
    for status, risk in cases:
        tally.add(status, risk)
    return tally


@pytest.mark.parametrize(
    ("catches", "turns_away", "lapsing"), [(0.6, 0.15, 0), (0.6, 0.15, 0.3), (0.3, 0.3, 0)]
)
def test_the_interval_covers_the_share_that_is_caught(catches, turns_away, lapsing):
    rng = np.random.default_rng(0)
    books = (reviewed_cases(rng, 1000, catches, turns_away, lapsing=lapsing) for _ in range(400))
    shares = [tallied(book).catches().share for book in books]
    covered = sum(own.low <= catches <= own.high for own in shares)
    mean = np.mean([own.estimate for own in shares])
    print(f"\nCatching {catches}: mean {mean:.3f}, covered in {covered} of 400")
    assert covered >= 372
    assert mean == pytest.approx(catches, abs=0.015)
    assert max(own.high - own.low for own in shares) < 0.25


@pytest.mark.parametrize(("stress", "fewest", "most"), [(1, 0, 3), (1.5, 195, 200)])
def test_the_alarm_seldom_fires_by_chance_however_often_it_is_read(stress, fewest, most):
    rng, fired = np.random.default_rng(0), 0
    for _ in range(200):
        book, tally = (
            reviewed_cases(rng, 2000 if stress == 1 else 700, 0.3, 0.3, stress),
            ReviewTally(),
        )
        looks = (tallied(book[at : at + 20], tally) for at in range(0, len(book), 20))
        fired += any(own.loans().above_prediction for own in looks)
    print(f"\nAt {stress} times the predicted defaults, it fired in {fired} of 200")
    assert fewest <= fired <= most
