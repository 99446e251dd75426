"""Per-loan costs on Lending Club, against the best policy that treats all loans alike."""

from dataclasses import replace

import numpy as np

from benchmarks import datasets
from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost
from scarf_core.decision import decide
from scarf_core.metrics.performance import measure
from training.data.split import split_rows
from training.pipeline import train
from training.settings import CostSettings, Settings

COSTS = CostSettings(
    bad_approval=Cost(0, 0.5),
    good_decline=Cost(0, 0.12),
    review=Cost(1000),
    review_catches=1.0,
    review_turns_away=0.0,
)
LIMIT = 0.12


def best_flat_cost(
    risks: np.ndarray, losses: np.ndarray, gated: np.ndarray, bad: np.ndarray
) -> float:
    """Flat costs give two cut-offs. These are the best in hindsight that keep the same limit."""
    order = np.argsort(risks[~gated])
    approve, decline, refer = (np.append(0, own[~gated][order].cumsum()) for own in losses)
    within = np.append(0, bad[~gated][order].cumsum()) <= LIMIT * np.arange(len(approve))
    lower = np.minimum.accumulate(np.where(within, approve - refer, np.inf))
    total = (lower + refer + decline[-1] - decline).min() + losses[2][gated].sum()
    return float(total / len(risks))


def compare(by_date: bool, seed: int) -> None:
    table = datasets.load("lending_club", amount="funded_amnt_inv")
    table = table if by_date else replace(table, dates=None)
    version = train(
        table,
        Settings(
            costs=COSTS, limits=Limits(max_bad_rate=LIMIT), family="forest", trees=200, seed=seed
        ),
    )
    test = table.take(split_rows(table.labels, table.dates, seed, certifying=True).test)
    decisions = decide(version.model, test.rows)
    ours, rows = measure(version.model, decisions, test.labels), decisions.assessment
    costs = version.model.layer.costs
    losses = [
        costs.incurred(test.labels, np.full_like(test.labels, a), rows.amounts) for a in range(3)
    ]
    flat = best_flat_cost(rows.raw[:, 1], np.array(losses), rows.gate != 0, test.labels)
    bad_rate = ours.rates["bad_rate"]
    print(
        f"{'latest' if by_date else 'random'} test rows, seed {seed}: per-loan {ours.cost:,.0f}, "
        f"best flat {flat:,.0f}; {version.summary.certificate.status} at {LIMIT:.0%}, "
        f"test bad rate {bad_rate.estimate:.1%} ({bad_rate.low:.1%} to {bad_rate.high:.1%})",
        flush=True,
    )


if __name__ == "__main__":
    compare(by_date=True, seed=0)
    compare(by_date=False, seed=0)
