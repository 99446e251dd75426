from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from model_store import ModelStore
from scarf_core.scorer import Scorer
from training.data import code_frame
from training.estimator import ScarfClassifier
from training.simulation import TARGET, simulate_loans

LOANS = simulate_loans(1500)
X, Y = LOANS.drop(columns=TARGET), LOANS[TARGET]


@parametrize_with_checks(
    [ScarfClassifier(trees=12, config=Path(__file__).with_name("untuned.toml"))]
)
def test_it_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_takes_frames_through_pipelines_and_cross_validation():
    pipeline = make_pipeline(FunctionTransformer(), ScarfClassifier(trees=20, protected=["age"]))
    assert cross_val_score(clone(pipeline), X, Y, cv=2, scoring="roc_auc").min() > 0.72


def test_probabilities_follow_classes_whichever_label_is_bad():
    numeric = ScarfClassifier(trees=20).fit(X, Y)
    worded = ScarfClassifier(trees=20).fit(X, Y.map({0: "good", 1: "bad"}))
    assert worded.classes_.tolist() == ["bad", "good"]
    assert np.array_equal(worded.predict_proba(X), numeric.predict_proba(X)[:, ::-1])
    assert worded.decide(X).equals(numeric.decide(X[X.columns[::-1]]))


def test_a_saved_estimator_serves_the_decisions_that_it_gave(tmp_path):
    fitted = ScarfClassifier(trees=20, max_bad_rate=0.15).fit(X, Y)
    assert (fitted.save(tmp_path), fitted.certificate_.status) == ("v1", "certified")
    model = ModelStore(tmp_path).load().model
    served = Scorer(model).answer(code_frame(X, model.schema))
    assert [answer["decision"] for answer in served] == fitted.decide(X)["decision"].tolist()


def test_fallible_reviews_reach_the_cost_of_a_referral():
    got = ScarfClassifier(trees=5, review_catches=0.6, review_turns_away=0.15).fit(X, Y).decide(X)
    assert np.allclose(got.cost_refer, 0.75 + 0.4 * got.cost_approve + 0.15 * got.cost_decline)


def test_a_missing_column_is_named():
    with pytest.raises(ValueError, match="credit_score"):
        ScarfClassifier(trees=5).fit(X, Y).predict(X.drop(columns="credit_score"))
