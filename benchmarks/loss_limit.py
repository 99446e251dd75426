"""The real planner and certifier on a limit on money lost, where the true loss rate is known."""

from dataclasses import replace

import numpy as np

from scarf_core import causes
from scarf_core.assessment import CalibratedScores, RawScores
from scarf_core.certification.betting import with_money
from scarf_core.certification.certify import certify
from scarf_core.certification.limits import Limits
from scarf_core.certification.limits.base import Terms
from scarf_core.certification.plan import plan_cheapest
from scarf_core.costs import Costs
from scarf_core.families.base import two_class

LIMIT, MEAN_SHARE = 0.03, 0.55
PLANS = 10  # tuning samples; the guarantee must hold for each, so runs may share them


def draw(rows: int, rate: float, varied: bool, rng: np.random.Generator, cap: float = np.inf):
    """Every loan has the same true risk, so every policy that approves has the loss `rate`."""
    believed = two_class(rng.uniform(0.2, 1.8, rows) * rate / MEAN_SHARE)
    amounts, bad = rng.lognormal(9, 0.6, rows), rng.random(rows) < rate / MEAN_SHARE
    shares = rng.beta(2 * MEAN_SHARE, 2 * (1 - MEAN_SHARE), rows) if varied else MEAN_SHARE
    raw = RawScores(believed, amounts, np.zeros(rows), (amounts > cap) * causes.RISK_LIMIT)
    expected = Costs.default(2).expected(believed, amounts)
    scores = CalibratedScores(raw, expected, np.ones(rows, bool), None)
    return scores, bad.astype(np.int64), bad * shares * amounts


def certified_runs(runs: int, rows: int, share_of_limit: float, varied: bool) -> int:
    rng, rate, certified = np.random.default_rng([rows, varied]), share_of_limit * LIMIT, 0
    for _ in range(PLANS):
        amounts = draw(10_000, rate, varied, rng)[0].amounts
        terms = with_money(Terms(), amounts, 1.0 if varied else MEAN_SHARE, False)
        tuning, labels, losses = draw(10_000, rate, varied, rng, terms.amount_cap)
        plan = plan_cheapest(tuning, labels, Limits(max_loss_rate=LIMIT), rows, None, terms, losses)
        for _ in range(runs // PLANS):
            held, labels, losses = draw(rows, rate, varied, rng, terms.amount_cap)
            found = certify(replace(plan, advise=str), held, labels, losses=losses)[1]
            certified += found.status == "certified"
    return certified


if __name__ == "__main__":
    for varied in (False, True):
        for rows, share in ((2000, 1.001), (10_000, 1.001), (2000, 0.7), (10_000, 0.7)):
            print(
                f"{'varied' if varied else 'fixed'} losses, {rows:,} rows, {share:g} of the limit: "
                f"{certified_runs(1000, rows, share, varied)} of 1,000 certify",
                flush=True,
            )
