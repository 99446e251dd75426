"""Models as a lender would fit and save them, with LightGBM's and XGBoost's own interfaces."""

import json
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from scipy.special import expit

from scarf_core.schema import BAD
from tests.real_data import real_file
from training.data import ColumnRules, code_frame, load_table
from training.estimator import ScarfClassifier
from training.simulation import TARGET, simulate_loans

CREDIT_TABLES = {
    "taiwan.csv": ("default_payment_next_month", 1),
    "heloc.csv": ("RiskPerformance", "Bad"),
    "give_me_some_credit.csv": ("SeriousDlqin2yrs", 1),
    "german.data": ("CLASSIFICATION", 2),
    "lending_club_2018.csv.gz": ("loan_status", 1),
}


def credit_table(name, rows=None):
    separator = " " if name == "german.data" else ","
    loans = pd.read_csv(real_file(name), sep=separator, nrows=rows, low_memory=False)
    target, bad = CREDIT_TABLES[name]
    labels = (loans.pop(target) == bad).to_numpy(int)
    loans = loans.drop(columns=["Unnamed: 0", "ID", "id", "issue_d"], errors="ignore")
    return loans.astype(dict.fromkeys(loans.select_dtypes(exclude="number"), "category")), labels


def awkward_loans(rows=2500, seed=0):
    """With gaps, zeros, tiny and huge numbers, and categories of every kind."""
    rng = np.random.default_rng(seed)
    regions = ["Nord", "Süd", "Missing", "a b", *(f"r{number:02}" for number in range(40))]
    region, branch = rng.integers(len(regions), size=rows), rng.integers(70, size=rows)
    loans = pd.DataFrame(
        {
            "balance": rng.normal(size=rows) * (rng.random(rows) < 0.7),
            "net income": np.where(rng.random(rows) < 0.2, np.nan, rng.lognormal(10, 1, rows)),
            "arrears": rng.poisson(0.6, rows) - 1,
            "branch": branch,
            "region": pd.Categorical(
                np.where(rng.random(rows) < 0.1, None, np.array(regions)[region])
            ),
            "term": pd.Categorical(rng.choice([12, 36, 120], rows)),
            "band": pd.Categorical(rng.choice(["low", "high", "mid"], rows), ordered=True),
            "constant": 1.0,
        }
    )
    log_odds = loans.balance + (loans.balance == 0) + loans["net income"].isna() + loans.arrears
    log_odds += (region % 3 == 0) + 1.0 * (branch % 4 == 1) + (loans.term == 36)
    log_odds += (loans.band == "mid") - 3.5
    return loans, (rng.random(rows) < expit(log_odds)).astype(int)


def fit(library, loans, labels, stop_early=False, trees=30, **settings):
    held = len(loans) // 5 * stop_early
    rows, later = (loans[held:], labels[held:]), (loans[:held], labels[:held])
    if library == "lightgbm":
        extra = {"categorical_feature": settings.pop("categorical_feature", "auto")}
        model = lightgbm.LGBMClassifier(n_estimators=trees, verbosity=-1, n_jobs=1, **settings)
        if stop_early:
            parts = {"eval_set": [later]}
            if "eval_X" in model.fit.__code__.co_varnames:
                parts = dict(zip(("eval_X", "eval_y"), later, strict=True))
            extra |= parts | {"callbacks": [lightgbm.early_stopping(3, verbose=False)]}
        return model.fit(*rows, **extra)
    model = xgboost.XGBClassifier(n_estimators=trees, enable_categorical=True, n_jobs=1, **settings)
    model._estimator_type = "classifier"  # which old releases need and new scikit-learns lack
    if stop_early:
        return model.set_params(early_stopping_rounds=3).fit(*rows, eval_set=[later], verbose=False)
    return model.fit(*rows)


def save(model, folder):
    if hasattr(model, "booster_"):
        model.booster_.save_model(path := folder / "model.txt")
    else:
        model.get_booster().save_model(path := folder / "model.json")
    return path


def imported(model, loans, labels, folder, scores=None, **rules):
    """The table as `scarf train --model` reads it."""
    scores = model.predict_proba(loans)[:, 1] if scores is None else scores
    loans.assign(bad=labels, pd=scores).to_csv(path := folder / "loans.csv", index=False)
    rules = {"model": save(model, folder), "model_score": "pd", "protect_traits": False} | rules
    return load_table(path, ColumnRules("bad", bad="1", **rules))


@cache
def imported_version():
    loans = simulate_loans(3000).drop(columns=["loan_id", "age"])
    loans = loans.astype({"purpose": "category", "housing": "category"})
    labels = loans.pop(TARGET)
    model = fit("lightgbm", loans[:1500], labels[:1500], trees=10)
    return ScarfClassifier(model=model).fit(loans[1500:], labels[1500:]).version_


def our_scores(table, loans):
    reading = table.imported.reading
    binned = reading.bins.of(code_frame(loans, table.schema))
    return reading.family(1.0, 0.0).predict(binned).raw[:, BAD]


def beside_every_split(model, loans):
    """Loans with each threshold, its neighbours in float32 and float64, zeros and gaps."""
    numbers, changed = set(loans.select_dtypes("number")), []
    if hasattr(model, "booster_"):
        splits = model.booster_.trees_to_dataframe().query("decision_type == '<='")
        names = dict(zip(model.booster_.feature_name(), loans, strict=True))
        cuts = {*zip(splits.split_feature.map(names), splits.threshold, strict=True)}
    else:
        learner = json.loads(bytes(model.get_booster().save_raw("json")))["learner"]
        booster = learner["gradient_booster"]
        cuts = {
            (loans.columns[feature], float(np.float32(cut)))
            for tree in booster.get("gbtree", booster)["model"]["trees"]
            for feature, cut, left in zip(
                tree["split_indices"], tree["split_conditions"], tree["left_children"], strict=True
            )
            if left >= 0
        }
    rng = np.random.default_rng(0)
    for name in sorted({name for name, _ in cuts} & numbers):
        at = np.array([0.0, 1e-35, -1e-35, *(cut for split, cut in cuts if split == name)])
        at = at.clip(-1e30, 1e30)
        narrow = [np.nextafter(at.astype("f4"), np.float32(end)) for end in (-np.inf, np.inf)]
        values = np.concatenate([at, *narrow, *((at + side) / 2 for side in narrow)])
        values = np.concatenate([values, *(np.nextafter(values, end) for end in (-np.inf, np.inf))])
        values = np.append(values, [np.nan, -0.0] * 20)
        changed.append(
            loans.iloc[rng.integers(len(loans), size=len(values))].assign(**{name: values})
        )
    return pd.concat(changed, ignore_index=True)
