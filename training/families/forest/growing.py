"""Grows scikit-learn trees on bags of rows, packs them, and scores the rows left out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.tree import DecisionTreeClassifier

from scarf_core.arrays import Floats, Floats32, Ints
from scarf_core.families.base import Prediction
from scarf_core.families.forest import Forest, PackedTree, column_bits, join_trees, pack_tree
from scarf_core.families.forest_kernels import leaves_of_tree
from training.families.forest.pool import RowPool
from training.settings import Columns, Splits

FULL_BAG_ROWS = 7000  # past this, a bag grows with the root of the table
TREES_PER_TASK = 4  # fixed, so that sums do not depend on the number of workers


@dataclass(frozen=True)
class Recipe:
    """`ForestSettings`, with every choice made."""

    leaf_size: int
    columns: Columns
    nudge: float
    masked_share: float
    splits: Splits
    split_share: float


@dataclass(eq=False)
class Votes:
    """For each row, sums over the trees that did not draw it."""

    counts: Floats
    sums: Floats
    squares: Floats

    @classmethod
    def none(cls, rows: int, classes: int) -> "Votes":
        return cls(np.zeros(rows), np.zeros((rows, classes)), np.zeros(rows))

    def add(self, other: "Votes") -> None:
        self.counts += other.counts
        self.sums += other.sums
        self.squares += other.squares

    def cast(self, tree: PackedTree, inputs: Floats32, rows: Ints) -> None:
        bits = column_bits(inputs.shape[1] - 1)
        leaves = leaves_of_tree(inputs, rows, tree.nodes.reshape(-1), bits)
        self.counts[rows] += 1
        self.squares[rows] += (tree.leaf_values**2).sum(axis=1)[leaves]
        for label, values in enumerate(tree.leaf_values.T):
            self.sums[:, label][rows] += values[leaves]

    def prediction(self, rows: Ints) -> Prediction:
        means = self.sums[rows] / self.counts[rows, None]
        spread = self.squares[rows] / self.counts[rows] - (means**2).sum(axis=1)
        return Prediction(means.clip(0, 1), np.maximum(spread / 2, 0.0))


class Grown(NamedTuple):
    forest: Forest
    votes: Votes
    masked_votes: Votes


def bag_size(rows: int) -> int:
    return min(rows, round(math.sqrt(FULL_BAG_ROWS * rows)))


def grow(
    pool: RowPool,
    recipe: Recipe,
    trees: int,
    seed: int,
    score_masked: bool = False,
    on_trees: Callable[[int], None] | None = None,
) -> Grown:
    """Runs on joblib's current backend, or on threads. The result is the same on any."""
    tasks = [range(at, min(at + TREES_PER_TASK, trees)) for at in range(0, trees, TREES_PER_TASK)]
    results = Parallel(n_jobs=-1, prefer="threads", return_as="generator")(
        delayed(_grow_some)(pool, recipe, numbers, seed, score_masked) for numbers in tasks
    )
    packed: list[PackedTree] = []
    votes, masked_votes = _no_votes(pool, score_masked)
    for new_trees, new_votes, new_masked_votes in results:
        packed += new_trees
        votes.add(new_votes)
        masked_votes.add(new_masked_votes)
        if on_trees:
            on_trees(len(packed))
    return Grown(join_trees(packed, pool.width, pool.transform), votes, masked_votes)


def pack_estimator(tree: Any, used: Ints, columns: int, classes: int) -> PackedTree:
    """Pack a scikit-learn tree that was fitted on the `used` columns."""
    nodes = tree.tree_
    values = np.zeros((nodes.node_count, classes))
    values[:, tree.classes_.astype(int)] = nodes.value[:, 0] / nodes.value.sum(axis=2)
    splits = used[nodes.feature.clip(0)]
    return pack_tree(nodes.children_right, splits, nodes.threshold, values, columns)


def _no_votes(pool: RowPool, score_masked: bool) -> tuple[Votes, Votes]:
    rows = len(pool.labels)
    return Votes.none(rows, pool.class_count), Votes.none(rows * score_masked, pool.class_count)


def _draws(pool: RowPool, rng: np.random.Generator) -> Ints:
    """How often each row is in one bag."""
    rows = len(pool.labels)
    groups = np.arange(rows) if pool.groups is None else pool.groups
    count = int(groups.max()) + 1
    drawn = rng.integers(0, count, max(1, round(bag_size(rows) * count / rows)))
    return np.bincount(drawn, minlength=count)[groups]


def _grow_some(
    pool: RowPool, recipe: Recipe, numbers: range, seed: int, score_masked: bool
) -> tuple[list[PackedTree], Votes, Votes]:
    columns = pool.originals.shape[1] - 1
    features = len(pool.transform)
    used = np.arange(
        features if recipe.columns == "transformed" else 0,
        pool.width if recipe.columns == "plain" else columns,
    )
    trees = []
    votes, masked_votes = _no_votes(pool, score_masked)
    for number in numbers:
        rng = np.random.default_rng([seed, 3, number])
        draws = _draws(pool, rng)
        bag, left_out = np.flatnonzero(draws), np.flatnonzero(draws == 0)
        inputs = pool.draw(bag, recipe.nudge, recipe.masked_share, rng)
        estimator = DecisionTreeClassifier(
            splitter=recipe.splits,
            min_samples_leaf=recipe.leaf_size,
            max_features=max(1, round(recipe.split_share * len(used))),
            monotonic_cst=None if pool.directions is None else pool.directions[used],
            random_state=int(rng.integers(2**31)),
        ).fit(np.asfortranarray(inputs[:, used]), pool.labels[bag], draws[bag], check_input=False)
        trees.append(pack_estimator(estimator, used, columns, pool.class_count))
        votes.cast(trees[-1], pool.originals, left_out)
        if score_masked:
            masked_votes.cast(trees[-1], pool.masked, left_out)
    return trees, votes, masked_votes
