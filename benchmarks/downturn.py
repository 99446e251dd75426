"""How soon a downturn is seen, and what the brake keeps: `python -m benchmarks.downturn [RUNS]`."""

import sys

import numpy as np
from threadpoolctl import threadpool_limits

from tests.downturns import LIMIT, Scene, live_through, trained
from training.serviced_book import Economy

FOR_500_APPROVALS = 780  # applicants a month
WARNINGS = {
    "Calm for three years": Scene(Economy(), FOR_500_APPROVALS, 0, 35, skipped=0),
    "Calm, with seasons of 20%": Scene(Economy(season=0.2), FOR_500_APPROVALS, 0, 35, skipped=0),
    "Odds double after a year": Scene(Economy(odds=2), FOR_500_APPROVALS, after=4),
}
BRAKES = {
    f"x{odds:g} after {calm} months": Scene(Economy(odds=odds), calm=calm)
    for calm in (12, 24)
    for odds in (1.5, 2, 3)
} | {
    "x2, with the turn's own vintage": Scene(Economy(odds=2), calm=24, after=11, skipped=0),
    "x2, and arrears that cure do not rise": Scene(Economy(odds=2, cure_odds=1), calm=24),
    "x1, and arrears that cure double": Scene(Economy(odds=1, cure_odds=2), calm=24),
    "x2, with a misspecified model": Scene(Economy(odds=2), calm=24, misspecified=True),
}


def main(runs):
    found = {name: [] for name in WARNINGS | BRAKES}
    with threadpool_limits(1):
        for seed in range(runs):
            models = [trained(seed, is_wrong).model for is_wrong in (False, True)]
            for name, scene in (WARNINGS | BRAKES).items():
                found[name].append(live_through(models[scene.misspecified], scene, seed))
    print("Book | Warned | Files at the median | Within 4 files | Approvals lost")
    for name in WARNINGS:
        files = np.array([np.inf if run.files is None else run.files for run in found[name]])
        lost = 1 - np.mean([run.approved / run.unbraked for run in found[name]])
        figures = f"{np.median(files):g} | {(files <= 4).mean():.0%} | {lost:.2%}"
        print(f"{name} | {np.isfinite(files).mean():.0%} | {figures}")
    print(
        "\nShock | No brake | Braked | Within the limit | Of the best cut-off | Files at the median"
    )
    for name in BRAKES:
        rates, unbraked, shares, files = np.transpose(
            [
                (r.bad_rate, r.unbraked_bad_rate, r.approved / r.best, r.files or np.inf)
                for r in found[name]
            ]
        )
        figures = f"{(rates <= LIMIT).mean():.0%} | {shares.mean():.0%} | {np.median(files):g}"
        print(f"{name} | {unbraked.mean():.1%} | {rates.mean():.1%} | {figures}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
