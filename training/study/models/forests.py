"""The baseline forests: bagged scikit-learn trees, each on its own projection of the columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from scarf_core.arrays import Floats, Floats32, Ints
from scarf_core.families.base import Prediction
from training.families.base import FittedFamily, FittingRows
from training.families.forest.growing import Votes
from training.settings import Settings
from training.study.models.projections import Projection

LEAF_FACTORS = (0.1, 0.3, 0.8)  # times the root of the number of rows
FEWEST_TRIAL_TREES = 10


class _Tree(NamedTuple):
    matrix: Any
    nodes: Any
    shares: Floats  # of each class, at each node

    def vote(self, columns: Floats32) -> Floats:
        return np.asarray(self.shares[self.nodes.apply((self.matrix @ columns).T)])


@dataclass(frozen=True, eq=False)
class ProjectedForest:
    trees: list[_Tree]
    used: Ints
    width: int
    class_count: int
    kind: str = "projected"

    def predict(self, encoded: Floats) -> Prediction:
        columns = _columns(encoded, self.used)
        votes = Votes.none(len(encoded), self.class_count)
        for tree in self.trees:
            _count(votes, slice(None), tree.vote(columns))
        return votes.prediction(np.arange(len(encoded)))


def fit_projected(
    project: Projection, split_shares: Sequence[float], data: FittingRows, settings: Settings
) -> FittedFamily:
    """Leaf size and the share of columns tried at a split are chosen on out-of-bag loss."""

    def trial_loss(choice: tuple[int, float]) -> float:
        trees = max(FEWEST_TRIAL_TREES, settings.trees // 5)
        return _brier(_grow(project, data, *choice, trees, settings.seed + 1)[1], data.labels)

    leaves = [math.ceil(factor * math.sqrt(len(data.labels))) for factor in LEAF_FACTORS]
    leaf_size, split_share = min(product(leaves, split_shares), key=trial_loss)
    forest, votes = _grow(project, data, leaf_size, split_share, settings.trees, settings.seed)
    scored = np.flatnonzero(votes.counts)
    choices = {"leaf_size": leaf_size, "split_share": split_share}
    return FittedFamily(forest, scored, votes.prediction(scored), choices)


def _grow(
    project: Projection, data: FittingRows, leaf: int, split_share: float, count: int, seed: int
) -> tuple[ProjectedForest, Votes]:
    rows = len(data.labels)
    used = np.union1d(0, np.flatnonzero(np.ptp(data.encoded, axis=0)))
    columns = _columns(data.encoded, used)
    trees, votes = [], Votes.none(rows, data.class_count)
    for number in range(count):
        rng = np.random.default_rng([seed, 12, number])
        draws = np.bincount(rng.integers(0, rows, rows), minlength=rows)
        bag, left_out = np.flatnonzero(draws), np.flatnonzero(draws == 0)
        inputs, labels = columns[:, bag], data.labels[bag]
        matrix = project(inputs.T, labels, rng)
        estimator = DecisionTreeClassifier(
            min_samples_leaf=leaf, max_features=split_share, random_state=int(rng.integers(2**31))
        ).fit((matrix @ inputs).T, labels, draws[bag], check_input=False)
        shares = np.zeros((estimator.tree_.node_count, data.class_count))
        shares[:, estimator.classes_] = estimator.tree_.value[:, 0]
        trees.append(_Tree(matrix, estimator.tree_, shares))
        _count(votes, left_out, trees[-1].vote(columns[:, left_out]))
    return ProjectedForest(trees, used, data.encoder.width, data.class_count), votes


def _columns(encoded: Floats, used: Ints) -> Floats32:
    return np.ascontiguousarray(encoded[:, used].T, np.float32)


def _count(votes: Votes, rows: Ints | slice, shares: Floats) -> None:
    votes.counts[rows] += 1
    votes.sums[rows] += shares
    votes.squares[rows] += np.einsum("nk,nk->n", shares, shares)


def _brier(votes: Votes, labels: Ints) -> float:
    """Less the noise of having few trees, which would favour big leaves."""
    rows = np.flatnonzero(votes.counts >= 2)
    means, disagreement = votes.prediction(rows)
    errors = ((means - np.eye(means.shape[1])[labels[rows]]) ** 2).sum(axis=1)
    return float(np.mean(errors - 2 * disagreement / (votes.counts[rows] - 1)))
