"""Revising until a cut-off passes, where every cut-off is just over the limit."""

from dataclasses import replace

import numpy as np

from scarf_core.certification.certify import certify
from scarf_core.certification.limits import Limits
from scarf_core.certification.limits.base import Terms
from scarf_core.certification.plan import plan_cutoffs
from scarf_core.policy.cutoffs import Cutoffs
from tests.statistical.population import Population

RUNS, ROWS, LIMITS = 400, 3000, Limits(max_bad_rate=0.1)
PEOPLE = Population((np.arange(1000) + 0.5) / 1000, np.full(1000, 0.1001))
TRIES = np.geomspace(0.95, 0.02, 12)


def share_ever_passed(retests):
    rng = np.random.default_rng(0)
    tuning = PEOPLE.draw(1000, rng)
    plans = [
        replace(plan_cutoffs(Cutoffs(cut), *tuning, LIMITS, ROWS, Terms(retest=k)), advise=str)
        for cut, k in zip(TRIES, retests, strict=True)
    ]
    tables = (PEOPLE.draw(ROWS, rng) for _ in range(RUNS))
    return np.mean([any(certify(plan, *held)[1].passed for plan in plans) for held in tables])


def test_all_revisions_together_keep_to_one_tests_chance_of_a_false_pass():
    assert share_ever_passed(range(1, 13)) <= 0.05
    assert share_ever_passed([0] * 12) > 0.12  # what trying again would buy at the usual level
