"""A few of the books that `benchmarks.downturn` runs a hundred of."""

import numpy as np

from tests.downturns import LIMIT, Scene, live_through, trained
from training.serviced_book import Economy


def test_a_calm_book_is_left_alone_and_a_shocked_one_keeps_its_limit():
    model = trained(0).model
    calm = [live_through(model, Scene(Economy(), 780, 0, 35), seed) for seed in range(10)]
    assert sum(run.files is not None for run in calm) <= 1
    shocked = [live_through(model, Scene(Economy(odds=2), calm=24), seed) for seed in range(10)]
    assert np.median([run.files for run in shocked]) <= 2
    assert min(run.unbraked_bad_rate for run in shocked) > 1.5 * LIMIT
    assert sum(run.bad_rate <= LIMIT for run in shocked) >= 8
    assert np.mean([run.approved / run.best for run in shocked]) > 0.5
