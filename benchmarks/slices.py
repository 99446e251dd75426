"""How often the search for leaks in a slice finds a planted one, and doubts an honest book."""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import books, datasets
from training.data import ColumnRules, table_from_frame
from training.evaluation.slices import leaking_slices
from training.simulation import TARGET, simulate_loans

SHARES = (0.015, 0.03, 0.1, 0.25)
STRAYS = 0.01  # the share of a slice's usual exceptions that a planted leak leaves in it
# For each kind of slice, its column and the values that its loans are given.
PLANTS = {
    "code": ("amount", lambda rng, count: 7_777_777),
    "code among the amounts": ("amount", lambda rng, count: 10_005),
    "code at the safe end": ("score", lambda rng, count: 9999),
    "range": ("amount", lambda rng, count: rng.uniform(1, 400, count).round()),
    "range among the amounts": ("income", lambda rng, count: rng.uniform(50_001, 50_009, count)),
    "category": ("purpose", lambda rng, count: "settled"),
    "gap": ("years_employed", lambda rng, count: np.nan),
}


def planted(kind: str, share: float, rng, rows: int = books.LOANS, outcome: int = 0):
    """A book in which about `share` of the loans, nearly all with one outcome, were rewritten."""
    loans, log_odds = books.applicants(rows, rng)
    loans["bad"] = (rng.random(rows) < expit(log_odds)).astype(int)
    is_alike = loans["bad"] == outcome
    weights = np.where(is_alike, 1, STRAYS * is_alike.mean())
    chosen = rng.choice(rows, round(share * rows), replace=False, p=weights / weights.sum())
    column, values = PLANTS[kind]
    loans.loc[chosen, column] = values(rng, len(chosen))
    return loans


def strong_score(slope: float, form: str, rng, rows: int = books.LOANS):
    """One honest column tells nearly all, so that its top bands have almost no defaults."""
    standing = rng.normal(size=rows)
    bands = np.searchsorted([-1.3, -0.8, -0.3, 0.2, 0.7, 1.2], standing)
    score = {
        "points": (650 + 60 * standing).round(),
        "capped points": (650 + 60 * standing.clip(max=1)).round(),
        "numbered bands": bands,
        "grades": np.array(list("GFEDCBA"))[bands],
    }[form]
    bad = rng.random(rows) < expit(-slope * (standing + 1) - 0.5)
    income = rng.lognormal(10, 0.5, rows).round(-1)
    return pd.DataFrame({"score": score, "income": income, "bad": bad.astype(int)})


def safe_middle(rng, rows: int):
    """Risk rises towards both ends of a column, and is next to none between them."""
    usage = rng.normal(size=rows).round(2)
    bad = rng.random(rows) < expit(-6 + 4 * np.abs(usage))
    income = rng.lognormal(10, 0.5, rows).round(-1)
    return pd.DataFrame({"usage": usage, "income": income, "bad": bad.astype(int)})


def simulated(rng, rows: int):
    return simulate_loans(rows, int(rng.integers(2**31))).rename(columns={TARGET: "bad"})


def suspects(loans: pd.DataFrame) -> list[str]:
    group = "customer_id" if "customer_id" in loans else None
    table = table_from_frame(loans, ColumnRules("bad", bad="1", group=group))
    return [*table.giveaways, *(found.column for found in leaking_slices(table))]


def honest_books():
    for name in ("independent", "tripling", "immature", "repeated", "sampled", "undersampled"):
        yield name, lambda rng, name=name: getattr(books, name)(rng).loans
    for rows in (1000, 10_000, 50_000):
        yield f"simulated, {rows:,} rows", partial(simulated, rows=rows)
        yield f"safe middle, {rows:,} rows", partial(safe_middle, rows=rows)
        for slope in (1.5, 2.5, 4):
            for form in ("points", "capped points", "numbered bands", "grades"):
                name = f"{form}, slope {slope}, {rows:,} rows"
                yield name, partial(strong_score, slope, form, rows=rows)


def count(make, runs: int, first: int, column: str | None = None) -> int:
    found = (suspects(make(np.random.default_rng([first + run, 30]))) for run in range(runs))
    return sum(column in names if column else bool(names) for names in found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    counted = partial(count, runs=given.runs, first=given.first_seed)
    for name in datasets.DATASETS:
        print(f"{name}: {[found.text for found in leaking_slices(datasets.load(name))]}")
    alarms = {name: counted(make) for name, make in honest_books()}
    print(f"False alarms in {len(alarms) * given.runs} honest books: {sum(alarms.values())}")
    print({name: found for name, found in alarms.items() if found}, flush=True)
    print(f"Found in {given.runs} runs, in slices of {SHARES} of the rows, and all bad in 0.05:")
    for kind, (column, _) in PLANTS.items():
        makers = [partial(planted, kind, share) for share in SHARES]
        makers.append(partial(planted, kind, 0.05, outcome=1))
        print(f"  {kind}: {[counted(make, column=column) for make in makers]}", flush=True)
