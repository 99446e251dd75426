from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from scarf_core.families.forest import join_trees
from training.families.forest.growing import pack_estimator


def fitted(columns, classes, rows=600, trees=12, leaf_size=1):
    rng = np.random.default_rng(columns)
    inputs = rng.normal(size=(rows, columns)).astype(np.float32)
    labels = (np.abs(inputs[:, -1] * 3 + rng.normal(size=rows))).astype(int) % classes
    peer = RandomForestClassifier(trees, min_samples_leaf=leaf_size, random_state=0)
    peer.fit(inputs, labels)
    packed = [pack_estimator(t, np.arange(columns), columns, classes) for t in peer.estimators_]
    return peer, join_trees(packed, columns, np.zeros((columns, 0))), inputs


@pytest.mark.parametrize(("columns", "classes"), [(1, 2), (7, 2), (8, 5), (256, 2), (700, 3)])
def test_mean_and_variance_agree_with_scikit_learn(columns, classes):
    peer, forest, _ = fitted(columns, classes, leaf_size=3)
    rows = np.random.default_rng(1).normal(size=(2500, columns))
    votes = np.array([tree.predict_proba(rows) for tree in peer.estimators_])
    raw, disagreement = forest.predict(rows)
    np.testing.assert_allclose(raw, peer.predict_proba(rows), rtol=0, atol=1e-12)
    np.testing.assert_allclose(disagreement, votes.var(axis=0).sum(axis=1) / 2, atol=1e-12)


def test_values_on_and_beside_a_split_reach_the_same_leaf():
    peer, forest, inputs = fitted(4, 2)
    rows = []
    for tree in peer.estimators_:
        paths = tree.decision_path(inputs).tocsc()
        for node in np.flatnonzero(tree.tree_.feature >= 0):
            on = np.float32(tree.tree_.threshold[node])
            for value in (np.nextafter(on, np.float32(-9)), on, np.nextafter(on, np.float32(9))):
                rows.append(inputs[paths.indices[paths.indptr[node]]].copy())
                rows[-1][tree.tree_.feature[node]] = value
    rows = np.array(rows, float)
    np.testing.assert_allclose(forest.predict(rows).raw, peer.predict_proba(rows), atol=1e-12)


@pytest.mark.parametrize("batch", [1, 3, 24, 70, 200, 2049])
@pytest.mark.parametrize("leaf_size", [1, 7, 60, 600])
def test_batch_size_changes_no_bit(batch, leaf_size):
    _, forest, _ = fitted(5, 2, trees=30, leaf_size=leaf_size)
    rows = np.random.default_rng(2).normal(size=(2100, 5))
    parts = [forest.predict(rows[at : at + batch]) for at in range(0, len(rows), batch)]
    whole = forest.predict(rows)
    assert np.array_equal(np.vstack([part.raw for part in parts]), whole.raw)
    assert np.array_equal(np.hstack([part.disagreement for part in parts]), whole.disagreement)


@pytest.mark.parametrize(
    ("node", "word", "value"),
    [(0, 1, 2**31), (0, 1, 7 | 2 << 3), (0, 1, 1 << 3), (-1, 0, 10**6), (-1, 1, 2 << 3)],
)
def test_a_node_that_points_astray_is_refused(node, word, value):
    _, forest, _ = fitted(4, 2)
    nodes = forest.nodes.copy()
    nodes[node, word] = value
    with pytest.raises(ValueError, match="outside its tree"):
        replace(forest, nodes=nodes)
