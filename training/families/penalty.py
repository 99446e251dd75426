"""A logistic regression's penalty: `C` until scikit-learn 1.10, and since then its inverse."""

from sklearn.linear_model import LogisticRegression

PENALTY = "alpha" if "alpha" in LogisticRegression().get_params() else "C"


def penalty_of(c: float) -> float:
    return 1 / c if PENALTY == "alpha" else c
