"""Boosts one model on the rows outside a fold, and packs its trees."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from scarf_core.arrays import Bools, Floats, Floats32, Ints
from scarf_core.errors import SettingsError
from scarf_core.families.boosted import Boosted
from scarf_core.families.forest import PackedTree, join_trees, pack_tree
from training.data.models.trees import BELOW_ZERO, ZERO

MOST_TREES = 600  # of one member, which bounds the time that a decision takes
FEWEST_ROUNDS, PATIENCE = 30, 25
RATE, FASTEST_RATE = 0.05, 0.3
SLOW_ROWS = 20_000  # past this the rate grows with the root of the rows, to keep the rounds few


class Task(NamedTuple):
    """`signs` has each column's direction. Trees split on float32, in training and in service."""

    columns: Floats32
    labels: Ints
    classes: int
    signs: Ints
    seed: int

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes


class Member(NamedTuple):
    """`losses` are summed over its held-out rows, after each round."""

    booster: Any
    losses: Floats


def boost(task: Task, held: Bools, leaves: int) -> Member:
    try:
        import lightgbm
    except OSError as error:
        raise SettingsError(
            "Boosted trees need the OpenMP library. Install it (libgomp1 on Debian and Ubuntu), "
            "or train with --family forest."
        ) from error
    rows, rounds = int(np.sum(~held)), max(FEWEST_ROUNDS, MOST_TREES // task.outputs)
    rate = max(RATE * max(1, rows / SLOW_ROWS) ** 0.5, 12 / rounds)
    parameters = {
        "objective": "binary" if task.classes == 2 else "multiclass",
        "num_class": task.outputs,
        "learning_rate": min(rate, FASTEST_RATE),
        "num_leaves": leaves,
        "min_data_in_leaf": int(np.clip(rows // 20, 1, 20)),
        "lambda_l2": 5.0,
        "feature_fraction_bynode": 0.4,
        "bagging_fraction": 0.8,
        "bagging_freq": int(rows >= 100),
        "max_bin": 127,
        "use_missing": False,
        "seed": task.seed % 2**31,
        # With one thread, the trees do not depend on the machine's cores.
        "num_threads": 1,
        "force_col_wise": True,
        "verbosity": -1,
    } | ({"monotone_constraints": task.signs.tolist()} if task.signs.any() else {})
    seen = lightgbm.Dataset(task.columns[~held], task.labels[~held], params=parameters)
    booster = lightgbm.Booster(parameters, seen)
    unseen = seen.create_valid(task.columns[held], task.labels[held], params=parameters)
    booster.add_valid(unseen, "held")
    losses: list[float] = []
    while len(losses) < rounds and (not losses or len(losses) - np.argmin(losses) <= PATIENCE):
        booster.update()
        losses.append(booster.eval_valid()[0][2] * held.sum())
    return Member(booster.free_dataset(), np.array(losses))


def pack(task: Task, members: Sequence[Member], rounds: int, features: int) -> Boosted:
    """Each member's first `rounds`."""
    packed = [list(_trees(task, member.booster.dump_model(rounds))) for member in members]
    trees = [tree for of_member in packed for tree in of_member]
    values = np.concatenate([tree.leaf_values for tree in trees])
    lowest, span = float(values.min()), float(np.ptp(values)) or 1.0
    scaled = [PackedTree(tree.nodes, (tree.leaf_values - lowest) / span) for tree in trees]
    forest = join_trees(scaled, task.columns.shape[1], np.zeros((features, 0)))
    return Boosted(forest, np.cumsum([0, *map(len, packed[:-1])], dtype=np.int64), lowest, span)


def _trees(task: Task, model: dict[str, Any]) -> Iterator[PackedTree]:
    for number, tree in enumerate(model["tree_info"]):
        nodes: list[list[float]] = []
        _depth_first(tree["tree_structure"], nodes)
        right, columns, thresholds, leaves = np.array(nodes).T
        thresholds[thresholds == -ZERO] = BELOW_ZERO
        values = np.zeros((len(nodes), task.classes))
        values[:, number % task.outputs - task.outputs] = leaves
        width = task.columns.shape[1]
        yield pack_tree(right.astype(int), columns.astype(int), thresholds, values, width)


def _depth_first(node: dict[str, Any], nodes: list[list[float]]) -> None:
    """Appends each node's right child, column, threshold and value."""
    if "leaf_value" in node:
        nodes.append([-1, 0, 0.0, node["leaf_value"]])
        return
    nodes.append(split := [0, node["split_feature"], node["threshold"], 0.0])
    _depth_first(node["left_child"], nodes)
    split[0] = len(nodes)
    _depth_first(node["right_child"], nodes)
