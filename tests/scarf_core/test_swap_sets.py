from collections import Counter

import numpy as np
import pytest

from scarf_core.metrics.swap_sets import UNKNOWN, SwapSets

ACTIONS = ("approve", "decline", "refer")


def test_tallies_of_batches_add_up_to_a_count_by_hand():
    rng = np.random.default_rng(0)
    a, b, outcomes = rng.integers(3, size=500), rng.integers(3, size=500), rng.integers(-1, 2, 500)
    amounts = np.append([np.nan, -5, np.inf], rng.uniform(0, 100, 497))
    swaps = SwapSets(ACTIONS)
    for part in (slice(200), slice(200, None)):
        swaps.add(a[part], b[part], outcomes[part], amounts[part])
    found = swaps.describe()

    by_hand = Counter((ACTIONS[was], ACTIONS[now]) for was, now in zip(a, b, strict=True))
    assert {(cell["a"], cell["b"]): cell["count"] for cell in found["cells"]} == by_hand
    assert found["changed"] == (a != b).sum()
    gains, group = (a != 0) & (b == 0), found["groups"]["gain_approval"]
    assert group["count"] == gains.sum()
    assert group["outcomes"] == (outcomes[gains] != UNKNOWN).sum()
    assert group["bad_rate"]["events"] == (outcomes[gains] == 1).sum()
    assert group["amount"] == pytest.approx(amounts[3:][gains[3:]].sum())


def test_without_outcomes_or_two_classes_there_is_no_bad_rate():
    same = np.array([0, 1, 2])
    groups = SwapSets(ACTIONS).add(same, same).describe()["groups"]
    assert groups["approved_by_both"] == {
        "count": 1,
        "outcomes": 0,
        "bad_rate": None,
        "amount": None,
    }
    several = SwapSets(("x", "y", "z", "refer")).add(same, same, same).describe()
    assert not several["groups"]
    assert not any(cell["bad_rate"] for cell in several["cells"])
