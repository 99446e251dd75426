"""A LightGBM or XGBoost model in memory, as a booster or the scikit-learn classifier round one."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from scarf_core.arrays import Floats
from scarf_core.errors import DataError, SettingsError
from training.data import ColumnRules, code_frame, table_from_frame
from training.data.models.base import ModelFile
from training.data.models.matching import feature_names
from training.data.models.opening import OpenModel, parse_model
from training.data.names import NameIndex


def open_fitted(model: Any) -> OpenModel:
    model = getattr(model, "estimator", model)  # a FrozenEstimator, which cloning keeps fitted
    booster, name = getattr(model, "_Booster", model), type(model).__name__
    if hasattr(booster, "model_to_string"):
        content = booster.model_to_string().encode()
    elif hasattr(booster, "save_raw"):
        content = bytes(booster.save_raw("json"))
    else:
        raise SettingsError(
            f"`model` got a {name}, which is no fitted LightGBM or XGBoost model. Give one, or the "
            "path of a model's file. In cross-validation, wrap it in a FrozenEstimator."
        )
    file = parse_model(content, name)
    assert file is not None
    return OpenModel(file, name, hashlib.sha256(content).hexdigest())


def scores_of(model: Any, file: ModelFile, loans: pd.DataFrame, rules: ColumnRules) -> Floats:
    """What the model's own library makes of the loans."""
    rules = rules.spelt_as(list(loans.columns))
    names = feature_names(file, loans.columns, rules)
    if rules.derived:
        schema = table_from_frame(loans, replace(rules, fitted_until=None)).schema
        rows = code_frame(loans, schema)
        loans = loans.assign(**{name: rows[:, schema.positions[name]] for name in rules.derived})
    index = NameIndex(loans.columns)
    given: Any = loans[[index.require(name, "the model") for name in names]]
    if names is file.names:
        given = given.astype(dict.fromkeys(given.select_dtypes(["object", "string"]), "category"))
    else:
        given = given.to_numpy()
    try:
        if hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(given)[:, 1], float)
        return np.asarray(getattr(model, "inplace_predict", model.predict)(given), float)
    except Exception as error:  # each library has its own, whose text may hold values
        raise DataError(
            f"The model cannot score X, and raised {type(error).__name__}. Give X with the columns "
            "that it was fitted on, or name the column of its scores with `model_score`."
        ) from None
