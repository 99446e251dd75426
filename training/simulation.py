"""A simulated loan book, for the demo and for tests. No real person is in it."""

import numpy as np
import pandas as pd
from scipy.special import expit

TARGET = "defaulted"
PURPOSES = {"car": -0.3, "home improvement": -0.1, "debt consolidation": 0.2, "business": 0.7}
HOUSING = {"mortgage": -0.2, "own": -0.3, "rent": 0.3}


def simulate_loans(rows: int, seed: int = 0) -> pd.DataFrame:
    """Applicants with numbers, categories and gaps, of whom about one in seven defaults."""
    rng = np.random.default_rng([seed, 4])
    quality = rng.normal(size=rows)  # unseen, and behind several of the columns
    income = np.exp(10.8 + 0.15 * quality + 0.45 * rng.normal(size=rows)).round(-2)
    amount = (income * rng.lognormal(-1.6, 0.55, rows)).clip(1000, 75_000).round(-2)
    score = (690 + 45 * quality + 30 * rng.normal(size=rows)).clip(350, 850).round()
    utilisation = expit(-0.4 - 0.6 * quality + rng.normal(size=rows)).round(2)
    late_payments = rng.poisson(np.exp(-1.1 - 0.7 * quality))
    years_employed = rng.gamma(1.6, 4.0, rows).round()
    purpose = rng.choice(len(PURPOSES), rows, p=[0.25, 0.2, 0.45, 0.1])
    housing = rng.choice(len(HOUSING), rows, p=[0.45, 0.15, 0.4])
    log_odds = (
        -3.7
        - 0.016 * (score - 690)
        + 1.8 * utilisation
        + 0.55 * np.minimum(late_payments, 4)
        + 2.6 * np.minimum(amount / income, 0.8)
        - 0.05 * np.minimum(years_employed, 15)
        + np.array(list(PURPOSES.values()))[purpose]
        + np.array(list(HOUSING.values()))[housing]
    )
    return pd.DataFrame(
        {
            "loan_id": [f"L-{seed}-{number:06d}" for number in range(rows)],
            "amount": amount,
            "annual_income": np.where(rng.random(rows) < 0.04, np.nan, income),
            "credit_score": score,
            "card_utilisation": utilisation,
            "late_payments": late_payments,
            "years_employed": np.where(rng.random(rows) < 0.06, np.nan, years_employed),
            "purpose": np.array(list(PURPOSES))[purpose],
            "housing": np.array(list(HOUSING))[housing],
            "age": rng.integers(21, 70, rows),
            TARGET: (rng.random(rows) < expit(log_odds)).astype(int),
        }
    )
