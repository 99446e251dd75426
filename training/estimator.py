"""SCARF as a scikit-learn classifier, for notebooks."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data

from model_store import ModelStore
from model_store.state import actor
from scarf_core.arrays import AnyArray, Floats, Ints
from scarf_core.decision import decide
from scarf_core.errors import DataError, ScarfError
from scarf_core.scorer import Scorer
from scarf_core.spelling import label_key
from training.config import load_config
from training.data import Chunk, ColumnRules, code_frame, table_from_frame
from training.data.arrears_history import with_servicing
from training.data.arrival import as_they_arrive
from training.data.files.typed import open_frame, widened_table
from training.data.inference.labels import self_evident_bad
from training.data.models.fitted import open_fitted, scores_of
from training.pipeline import train
from training.scoring import score_chunk

Labels = str | int | bool | Sequence[str | int]
_SCORE = "scarf_model_score"


@dataclass(kw_only=True, eq=False, repr=False)
class ScarfClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains exactly as `scarf train` does, keeping rows aside to certify and to test.

    A parameter left as None takes its default.

    Parameters
    ----------
    bad, good : The label of a default, and of a repaid loan, or several of each. With both, rows of
        other labels are left out. If the labels do not say, the second of `classes_` is bad.
    features : If given, only these columns may be features. They and `drop` take `*` patterns.
    drop, protected : Columns that the model never sees. Protected ones are audited in the report.
    allow_traits : Columns that may be features although they look like protected traits, such as
        sex or age. Any other such column is protected.
    cost_bad_approval, cost_good_decline, cost_review : What approving a bad loan, declining a
        good one and a referral cost: a sum, or a mapping of `fixed` and `share`. 5, 1 and 0.75.
    review_catches, review_turns_away : The shares of bad loans and of good ones that a review
        declines. 1 and 0.
    max_error, max_bad_rate, max_good_decline_rate, max_referral_rate : Limits to certify, on
        mistakes among automatic decisions, defaults among approvals, good loans among declines,
        and referrals among all applications.
    max_loss_rate : A limit on money lost, as a share of the amount approved. It needs `amount`,
        the column of what was lent, and `loss`, that of what was lost, or `loss_given_default`.
    approve_up_to, decline_from : Your own cut-offs on the default probability, which are tested
        against the limits and not searched.
    stress : Limits on defaults and losses must hold if default odds are this many times as high.
    date, horizon_days, as_of : The column of the loans' dates, how long an outcome takes, and when
        the table was drawn. Younger loans are left out, and the latest of the rest certify.
    default_days_past_due : The days past due at which a servicing row shows a default.
    group : The column of the borrower, where one may have several rows.
    incumbent : The column of the old score or decision, to compare with. It is never a feature.
    applications : Recent ones as they arrive, in a file or a frame, to find columns that leak.
    servicing, loan_id : The loans' days past due, in a file or a frame, and the column that names
        each loan in both. They give the early warning its history.
    model : Your own model, to certify in place of fitting one: a fitted LightGBM or XGBoost model,
        or the file of one or of a points table.
    model_score : The column of the scores that it gave, which must be reproduced. A fitted model
        needs none, since it is asked for them.
    fitted_until : The date of the last loan that it was fitted on. Only later loans are used.
    population_bad_rate : The book's real bad rate, where X is a sample with another.
    accepted_doubts : For a kind of doubt, your reason to accept it.
    rules : Knock-out rules, each a mapping of `code`, `when`, `action` ("decline" or "refer") and
        `text`. They may use dropped and protected columns, and bear on `decide` alone.
    grades : Bands of default probability, each a mapping of `name`, `up_to` and your own `terms`.
    offers : The amounts for counter-offers, as a mapping of `lowest`, `step` and `highest`.
    notice : A mapping whose `template` is the text of your template for notices.
    required : Columns without which an application is referred.
    brake : "off" stores no ladder, so that a warning or a breach only raises an alarm.
    may_be_missing : Features, with `*` patterns, whose gaps are harmless although X has none.
    missing_words : Words that mean a missing value in any column, such as "no record".
    derived : For each further field, its formula, such as "12 * payment / annual_income".
    open_columns : Columns, such as a postcode, in which a rule is to expect any value.
    sources : For a column, its path in a nested request to the service, such as "loan.amount".
    extra_fields : "ignore" lets such a request hold other fields, which are not stored. "refuse".
    labels : What reasons call each feature, or a category's level, whose key is "name=level".
    confidence : That all the limits hold together. 0.95.
    family : The kind of model, from `scarf_core.families.FAMILIES`. "blend".
    safer_when_higher, riskier_when_higher : Numbers with which risk may only fall, or only rise.
    robust_budget : Refer approvals that a change of this length, rank-scaled, might overturn.
    robust_features : The features that the budget covers. Every number.
    preset : "paper" follows the SCARF paper.
    trees : How many trees to grow. 500.
    random_state : The seed of all chance. 0.
    config : A TOML file for every other setting. The parameters win over it.

    Notes
    -----
    A data frame's columns are typed, and ids set aside, as a file's would be. An array is all
    numbers, with NaN for a gap.

    `predict` gives the likeliest class, as scikit-learn expects. The cost-aware decision, which
    may be a referral and is what the certificate covers, comes from `decide`.
    """

    bad: Labels | None = None
    drop: tuple[str, ...] | None = None
    protected: tuple[str, ...] | None = None
    cost_bad_approval: float | Mapping[str, float] | None = None
    cost_good_decline: float | Mapping[str, float] | None = None
    cost_review: float | Mapping[str, float] | None = None
    review_catches: float | None = None
    review_turns_away: float | None = None
    max_error: float | None = None
    max_bad_rate: float | None = None
    max_good_decline_rate: float | None = None
    max_referral_rate: float | None = None
    confidence: float | None = None
    family: str | None = None
    robust_budget: float | None = None
    preset: str | None = None
    trees: int | None = None
    random_state: int | None = None
    config: str | Path | None = None
    features: tuple[str, ...] | None = None
    date: str | None = None
    horizon_days: float | None = None
    as_of: str | datetime.date | None = None
    default_days_past_due: int | None = None
    group: str | None = None
    applications: str | Path | pd.DataFrame | None = None
    population_bad_rate: float | None = None
    stress: float | None = None
    approve_up_to: float | None = None
    decline_from: float | None = None
    max_loss_rate: float | None = None
    amount: str | None = None
    loss: str | None = None
    loss_given_default: float | None = None
    robust_features: tuple[str, ...] | None = None
    accepted_doubts: Mapping[str, str] | None = None
    good: Labels | None = None
    safer_when_higher: tuple[str, ...] | None = None
    riskier_when_higher: tuple[str, ...] | None = None
    rules: Sequence[Mapping[str, str]] | None = None
    required: tuple[str, ...] | None = None
    labels: Mapping[str, str] | None = None
    incumbent: str | None = None
    allow_traits: tuple[str, ...] | None = None
    may_be_missing: tuple[str, ...] | None = None
    brake: str | None = None
    missing_words: tuple[str, ...] | None = None
    derived: Mapping[str, str] | None = None
    sources: Mapping[str, str] | None = None
    extra_fields: str | None = None
    open_columns: tuple[str, ...] | None = None
    servicing: str | Path | pd.DataFrame | None = None
    loan_id: str | None = None
    grades: Sequence[Mapping[str, Any]] | None = None
    offers: Mapping[str, float] | None = None
    notice: Mapping[str, str] | None = None
    model: Any = None
    model_score: str | None = None
    fitted_until: str | datetime.date | None = None

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        """Sets `classes_`, `version_`, `certificate_`, and `columns_`: what each was taken for."""
        if y is None:
            raise ValueError("ScarfClassifier requires y to be passed, but the target y is None.")
        frame, labels = self._frame(X, reset=True), column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        check_consistent_length(frame, labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        names = [str(label) for label in self.classes_]
        target = str(getattr(y, "name", None) or "target")
        if target in frame.columns:
            raise ValueError(f"X has a column named like the outcome, {target!r}. Drop it.")
        flags = self.get_params(deep=False)
        path, flags["seed"] = flags.pop("config"), flags.pop("random_state")
        recent = flags.pop("applications") if isinstance(self.applications, pd.DataFrame) else None
        serviced = flags.pop("servicing") if isinstance(self.servicing, pd.DataFrame) else None
        own_model = None if isinstance(self.model, str | Path) else flags.pop("model")
        try:
            opened = None if own_model is None else open_fitted(own_model)
            config = load_config(path and Path(path), flags | {"target": target})
            rules = self._rules(config.rules(), names, isinstance(X, pd.DataFrame))
            is_defined = bool(config.rules().bads or config.rules().goods)
            labelled = frame.assign(**{target: np.array(names)[codes]})
            if opened and not rules.model_score:
                labelled[_SCORE] = scores_of(own_model, opened.file, labelled, rules)
                rules = replace(rules, model_score=_SCORE)
            table = table_from_frame(labelled, rules, opened)
            if recent is not None:
                table = as_they_arrive(table, open_frame(recent), rules.decimal)
            if serviced is not None:
                spelt = rules.spelt_as([*frame.columns, target])
                table = with_servicing(table, open_frame(serviced), spelt)
            if is_defined:
                self.classes_ = self.classes_[[name in table.schema.classes for name in names]]
            if len(table.schema.classes) != len(self.classes_):
                raise DataError("Some labels are strays, or differ only in spelling. Mend them.")
            if rules.infer and rules.bad and not is_defined:
                _check_majority(table.labels, str(rules.bad))
            self.version_ = train(table, config.settings())
        except ScarfError as error:
            raise ValueError(str(error)) from error
        self.certificate_ = self.version_.summary.certificate
        self.columns_ = table.columns
        return self

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        """Calibrated probabilities, (n, classes), in the order of `classes_`."""
        rows, model = self._rows(X), self.version_.model
        order = [model.schema.class_index(str(label)) for label in self.classes_]
        return np.asarray(decide(model, rows).assessment.expected.probabilities[:, np.array(order)])

    def predict(self, X: Any) -> AnyArray:  # noqa: N803
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def decide(self, X: Any) -> pd.DataFrame:  # noqa: N803
        """The decisions, costs and reasons that `scarf score` would write, on X's index."""
        rows = self._rows(X)
        chunk = Chunk(rows, np.arange(len(rows)), None, {})
        columns = score_chunk(Scorer(self.version_.model), "", chunk)
        decisions = pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)
        return decisions.drop(columns=["model_version", "line", "error"])

    def save(self, store: str | Path = "models", promote: bool = False) -> str:
        """Publish into a store, and return the new version's name."""
        check_is_fitted(self)
        models = ModelStore(store)
        name = models.publish(self.version_, by=actor()).name
        if promote:
            models.promote(name, by=actor())
        return name

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _rules(self, rules: ColumnRules, labels: list[str], is_frame: bool) -> ColumnRules:
        is_unsaid = not (rules.bads or rules.goods or rules.classes)
        if len(labels) == 2 and is_unsaid:
            rules = replace(rules, bad=self_evident_bad(labels) or labels[1])
        elif len(labels) > 2 and is_unsaid:
            rules = replace(rules, classes=tuple(labels))
        # Cross-validation makes small folds, and the certificate allows for few rows anyway.
        rules = replace(rules, min_rows=10, min_class_rows=1)
        return rules if is_frame else replace(rules, infer=False)

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:  # noqa: N803
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            if reset or not hasattr(self, "feature_names_in_"):
                validate_data(self, X, reset=reset, skip_check_array=True)
            if hasattr(self, "feature_names_in_"):
                return X
        wide = widened_table(X)
        numbers = validate_data(self, wide, reset=reset, ensure_all_finite="allow-nan", dtype=float)
        default_names = [f"x{column}" for column in range(numbers.shape[1])]
        return pd.DataFrame(numbers, columns=getattr(self, "feature_names_in_", default_names))

    def _rows(self, X: Any) -> Floats:  # noqa: N803
        check_is_fitted(self)
        try:
            return code_frame(self._frame(X, reset=False), self.version_.model.schema)
        except ScarfError as error:
            raise ValueError(str(error)) from error


def _check_majority(labels: Ints, bad: str) -> None:
    """By three standard errors, so that no fold of a balanced table is refused by chance."""
    if label_key(bad) != "bad" and labels.mean() > 0.5 + 1.5 / np.sqrt(len(labels)):
        raise DataError(
            f"Most loans have the label {bad!r}, so it may not mean a default. "
            "Say which label does with `bad`."
        )
