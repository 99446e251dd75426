"""A quick form of `benchmarks.whatif coverage`."""

import numpy as np

from benchmarks.whatif import BOOKS, QUICK, on_book


def test_intervals_cover_the_true_rates():
    runs = [on_book(name, seed, **QUICK) for seed, name in enumerate(BOOKS, 2)]
    assert all(len(run.covered) >= 10 for run in runs)
    assert np.mean([np.mean(run.covered) for run in runs]) >= 0.88
    assert sum(run.verdict == "probably" and not run.certified for run in runs) <= 1
