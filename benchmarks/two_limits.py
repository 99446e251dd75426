"""The real trainer under limits on defaults and referrals, on books whose loans grow in size.

Larger loans are worth a review more often, so the tuning rows forecast too few referrals.
"""

import argparse
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit

from benchmarks.books import DAYS, FUTURE, Book, dates
from scarf_core.assessment import CalibratedScores, assess
from scarf_core.decision import apply_policy
from scarf_core.families.base import two_class
from scarf_core.schema import BAD, GOOD
from training.config import load_config
from training.data import code_frame, table_from_frame
from training.pipeline import Fitted, fit
from training.settings import Settings

LOANS = 20_000
GROWTHS = (1.1, 1.3)  # of the typical amount, over three years
BAD_RATES = (0.03, 0.025, 0.02)  # from a limit that barely binds to one that can barely be proved
REFERRAL_RATE = 0.2
CUT_OFFS = 500
REFER = 2
FLAGS = {
    "target": "bad",
    "horizon_days": 0,
    "family": "boosted",
    "costs.amount": "amount",
    "cost_bad_approval": {"fixed": 150, "share": 0.8},
    "cost_good_decline": {"share": 0.06},
    "cost_review": 40,
    "review_catches": 0.5,
    "review_turns_away": 0.15,
    "max_referral_rate": REFERRAL_RATE,
}


class Run(NamedTuple):
    """`excess` is the true cost over that of the cheapest pair of cut-offs that passes, less 1."""

    risk_alone: bool
    risk: bool
    both: bool
    excess: float | None


def growing(rng: np.random.Generator, growth: float, rows: int = LOANS) -> Book:
    """About 3% default, the best AUC is about 0.72, and only the amounts change with time."""

    def applicants(times: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        standing, earnings = rng.normal(size=(2, len(times)))
        columns = {
            "amount": (rng.lognormal(9, 0.64, len(times)) * growth**times).round(-2),
            "income": np.exp(11 + 0.45 * earnings).round(-2),
            "score": (700 + 40 * standing).round(),
        }
        return pd.DataFrame(columns), expit(-3.8 - 0.75 * standing - 0.3 * earnings)

    ages = rng.integers(0, DAYS, rows)
    loans, risks = applicants(1 - ages / DAYS)
    loans = loans.assign(issued=dates(ages), bad=(rng.random(rows) < risks).astype(int))
    # The future is drawn like the latest quarter of the loans, which certifies.
    return Book(loans, *applicants(rng.uniform(0.75, 1, FUTURE)))


def fitted_on(book: Book, seed: int) -> tuple[Fitted, Settings]:
    config = load_config(None, FLAGS | {"seed": seed})
    return fit(table_from_frame(book.loans, config.rules()), config.settings()), config.settings()


def judged(book: Book, fitted: Fitted, settings: Settings, bad_rate: float) -> Run:
    limits = replace(settings.limits, max_bad_rate=bad_rate)
    _, alone = fitted.certified(replace(settings, limits=replace(limits, max_referral_rate=None)))
    model, certificate = fitted.certified(replace(settings, limits=limits))
    both, excess = certificate.status == "certified", None
    if both:
        future = assess(model, code_frame(book.future, model.schema))
        costs = model.layer.costs.expected(two_class(book.risks), future.amounts).costs
        actions = apply_policy(model.layer.policy, future).actions
        held = fitted.table.take(fitted.split.certification)
        best = cheapest_pair(assess(model, held.rows), held.labels, bad_rate, future, costs)
        excess = costs[np.arange(len(costs)), actions].sum() / best - 1 if best < np.inf else None
    risk = certificate.limits["max_bad_rate"].status == "certified"
    return Run(alone.status == "certified", risk, both, excess)


def cheapest_pair(
    held: CalibratedScores,
    labels: np.ndarray,
    bad_rate: float,
    future: CalibratedScores,
    true_costs: np.ndarray,
) -> float:
    """The lowest true cost among the pairs that pass both tests, with no correction for the search.

    A pair approves up to one cut-off, declines above the other, and refers the rest and the gated.
    """
    cut_offs = np.quantile(held.expected.probabilities[:, BAD], np.linspace(0, 1, CUT_OFFS))
    cut_offs[-1] = 1

    def up_to(rows: CalibratedScores, values: np.ndarray | float) -> np.ndarray:
        places = np.searchsorted(cut_offs, rows.expected.probabilities[:, BAD])
        return np.bincount(places, values * (rows.gate == 0), CUT_OFFS).cumsum()

    def passes(events: np.ndarray, rows: np.ndarray | int, limit: float) -> np.ndarray:
        return betaincinv(events + 1, rows - events, 0.95) <= limit

    low, high = np.triu_indices(CUT_OFFS)
    counts, (approving, declining) = (
        up_to(held, 1.0),
        (up_to(future, true_costs[:, action] - true_costs[:, REFER]) for action in (GOOD, BAD)),
    )
    referred = (len(labels) - counts[-1] + counts[high] - counts[low]).astype(int)
    passing = (
        passes(up_to(held, labels), counts, bad_rate)[low]
        & passes(np.arange(len(labels) + 1), len(labels), REFERRAL_RATE)[referred]
    )
    costs = true_costs[:, REFER].sum() + approving[low] + declining[-1] - declining[high]
    return float(costs[passing].min(initial=np.inf))


def summary(runs: list[Run]) -> str:
    excesses = [run.excess for run in runs if run.excess is not None] or [np.nan]
    return (
        f"of {len(runs)}, the bad rate certifies alone in {sum(r.risk_alone for r in runs)} and is "
        f"then lost in {sum(r.risk_alone and not r.risk for r in runs)}; both certify in "
        f"{sum(r.both for r in runs)}, at {np.mean(excesses):+.1%} of the cheapest pair's cost "
        f"(worst {max(excesses):+.1%})"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    for growth in GROWTHS:
        runs: dict[float, list[Run]] = {bad_rate: [] for bad_rate in BAD_RATES}
        for seed in seeds:
            book = growing(np.random.default_rng([seed, 22]), growth)
            fitted, settings = fitted_on(book, seed)
            for bad_rate, found in runs.items():
                found.append(judged(book, fitted, settings, bad_rate))
        for bad_rate, found in runs.items():
            print(f"amounts x{growth}, bad rate {bad_rate:.1%}: {summary(found)}", flush=True)
