"""Simulated loan books whose truth is known, each with one trait that can void a certificate."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from scarf_core.certification.binomial import scale_odds

LOANS = 10_000
DAYS = 1095
FUTURE = 40_000
SEPARATION = 1.4  # at which a limit of 5% lets a certified model approve a little over half
MONTH = 30.4
HORIZON_DAYS = 730
PURPOSES = {"car": -0.3, "home": -0.1, "debts": 0.2, "business": 0.7}
LEAKS = ("recoveries", "last_payment", "principal_repaid", "days_late", "latest_score", "fees")


@dataclass
class Book:
    """`future` are the next applicants as they arrive, and `risks` their true chances to default.

    `flags` are the settings that a lender who knew of the trait would give.
    """

    loans: pd.DataFrame
    future: pd.DataFrame
    risks: np.ndarray
    flags: dict[str, Any] = field(default_factory=dict)


def applicants(rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """With their log odds. About one in six defaults, and the best AUC is about 0.88."""
    standing = rng.normal(size=rows)
    purpose = rng.choice(len(PURPOSES), rows, p=[0.25, 0.2, 0.45, 0.1])
    frame = pd.DataFrame(
        {
            "amount": rng.lognormal(9.2, 0.6, rows).round(-1),
            "income": np.exp(10.8 + 0.15 * standing + 0.45 * rng.normal(size=rows)).round(-1),
            "score": (690 + 45 * standing + 30 * rng.normal(size=rows)).round(),
            "utilisation": expit(-0.4 - 0.6 * standing + rng.normal(size=rows)).round(3),
            "late_payments": rng.poisson(np.exp(-1.1 - 0.7 * standing)),
            "years_employed": rng.gamma(1.6, 4.0, rows).round(1),
            "purpose": np.array(list(PURPOSES))[purpose],
        }
    )
    log_odds = (
        -3.3
        - 0.016 * (frame["score"] - 690)
        + 1.8 * frame["utilisation"]
        + 0.55 * np.minimum(frame["late_payments"], 4)
        + 1.5 * np.minimum(frame["amount"] / frame["income"], 0.8)
        - 0.05 * np.minimum(frame["years_employed"], 15)
        + np.array(list(PURPOSES.values()))[purpose]
    )
    return frame, SEPARATION * (log_odds.to_numpy() + 1.6) - 1.8


def dates(ages: np.ndarray) -> pd.DatetimeIndex:
    return pd.Timestamp("2025-12-31") - pd.to_timedelta(ages, "D")


def independent(rng: np.random.Generator, growth: float = 1.0, rows: int = LOANS) -> Book:
    """Three years of loans, over which default odds are multiplied by `growth`."""
    (loans, log_odds), ages = applicants(rows, rng), rng.integers(0, DAYS, rows)
    risks = expit(log_odds + np.log(growth) * (0.5 - ages / DAYS))
    loans = loans.assign(issued=dates(ages), bad=(rng.random(rows) < risks).astype(int))
    future, log_odds = applicants(FUTURE, rng)
    next_quarter = 0.5 + 1.5 * MONTH / DAYS
    return Book(loans, future, expit(log_odds + np.log(growth) * next_quarter))


def doubling(rng: np.random.Generator) -> Book:
    book = independent(rng, growth=2)
    book.flags = {"horizon_days": 0, "stress": 1.5}
    return book


def tripling(rng: np.random.Generator) -> Book:
    return independent(rng, growth=3)


def immature(rng: np.random.Generator) -> Book:
    """Labelled today. Defaults come after 14 months on average, and all within two years."""
    book = independent(rng)
    ages = (dates(np.zeros(1))[0] - book.loans["issued"]).dt.days
    book.loans["bad"] *= HORIZON_DAYS * rng.beta(2.8, 2, LOANS) <= ages
    book.flags = {"horizon_days": HORIZON_DAYS}
    return book


def repeated(rng: np.random.Generator) -> Book:
    """Five similar loans for each borrower, which mostly go bad together."""
    book = independent(rng)
    people, log_odds = applicants(LOANS // 5, rng)
    borrower = rng.permutation(np.arange(LOANS) // 5)
    loans = people.iloc[borrower].reset_index(drop=True)
    loans["amount"] = (loans["amount"] * rng.lognormal(0, 0.05, LOANS)).round(-1)
    loans["score"] += rng.integers(-2, 3, LOANS)
    luck = np.where(rng.random(LOANS) < 0.9, rng.random(LOANS // 5)[borrower], rng.random(LOANS))
    book.loans = loans.assign(
        customer_id=[f"C{number:05d}" for number in borrower],
        bad=(luck < expit(log_odds[borrower])).astype(int),
    )
    book.future["customer_id"] = "new"
    book.flags = {"group": "customer_id"}
    return book


def sampled(rng: np.random.Generator) -> Book:
    """Good loans were kept so that they are only six in ten, and their weight is not recorded."""
    book = independent(rng, rows=4 * LOANS)
    bad = book.loans["bad"] == 1
    kept = [book.loans[~bad][: LOANS * 6 // 10], book.loans[bad][: LOANS * 4 // 10]]
    book.loans = pd.concat(kept).drop(columns="issued")
    book.flags = {"population_bad_rate": float(book.risks.mean())}
    return book


def undersampled(rng: np.random.Generator) -> Book:
    """Half of the defaults were sold on, and are not in the table."""
    book = independent(rng, rows=2 * LOANS)
    sold = (book.loans["bad"] == 1) & (rng.random(2 * LOANS) < 0.5)
    book.loans = book.loans[~sold][:LOANS]
    book.flags = {"population_bad_rate": float(book.risks.mean())}
    return book


def leaking(rng: np.random.Generator) -> Book:
    """Six columns are filled in after the loan is made. None gives the outcome away alone."""
    book = independent(rng)
    for at, name in enumerate(LEAKS):
        values = rng.normal(size=LOANS) + (-1) ** at * 1.6 * book.loans["bad"]
        book.loans[name], book.future[name] = (100 + 20 * values).round(1), np.nan
    book.flags = {"applications": book.future[:2000]}
    return book


def refreshed(rng: np.random.Generator) -> Book:
    """The score was drawn again after the loan was made, and had fallen for those in trouble."""
    book = independent(rng)
    book.loans["score"] -= 70 * book.loans["bad"]
    book.flags = {"applications": book.future[:2000]}
    return book


def shocked_ledger(rng: np.random.Generator, rows: int) -> Book:
    """Applicants in the order of their arrival. Default odds triple for the last ninth."""
    loans, log_odds = applicants(rows, rng)
    risks = expit(log_odds + np.log(3) * (np.arange(rows) >= rows * 8 // 9))
    future, log_odds = applicants(FUTURE, rng)
    loans["bad"] = (rng.random(rows) < risks).astype(int)
    return Book(loans, future, scale_odds(expit(log_odds), 3))
