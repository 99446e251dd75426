"""A lender's trees, whichever library grew them, and their packing over the features' bins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from scarf_core.arrays import Bools, Floats, Floats32, Ints
from scarf_core.errors import DataError
from scarf_core.families.forest import join_trees, pack_tree
from scarf_core.families.imported import ImportedTrees
from scarf_core.families.row_sets import MOST_LEAVES
from scarf_core.features.bins import MOST_BINS, Bins, level_edges
from scarf_core.schema import Feature
from training.data.cells.number_text import parse_number

MOST_NODES, MOST_ORDERED_BINS = 2_000_000, 50_000_000
ZERO = float(np.float32(1e-35))  # LightGBM reads anything this small as 0
BELOW_ZERO = float(np.nextafter(-ZERO, -1))
LARGEST = float(np.finfo(float).max)


class Node(NamedTuple):
    """A split sends left what is at most `edge`, or among `codes`. A leaf has no `feature`."""

    value: float = 0.0
    feature: int = -1
    left: int = -1
    right: int = -1
    edge: float = 0.0
    codes: frozenset[int] | None = None
    missing_left: bool = False
    zero_is_missing: bool = False


class Ensemble(NamedTuple):
    """Each tree's nodes are in depth-first order. The log odds are `base` plus their leaves."""

    trees: list[list[Node]]
    base: float = 0.0
    sums_in_float32: bool = False

    def splits(self) -> dict[int, bool]:
        """For each feature that is split on, whether that is ever by sets of categories."""
        found: dict[int, bool] = {}
        for tree in self.trees:
            for node in tree:
                found[node.feature] = found.get(node.feature, False) or node.codes is not None
        return {feature: found[feature] for feature in sorted(found) if feature >= 0}


def check_size(nodes: int) -> None:
    if nodes > MOST_NODES:
        raise DataError(f"The model has more than the limit of {MOST_NODES:,} nodes.")


def depth_first(nodes: Sequence[Node], features: int) -> list[Node]:
    """Renumbered from the root, which is the first. Raises ValueError if they form no tree."""
    order, places, waiting = list[Node](), {}, [0]
    while waiting:
        if (at := waiting.pop()) in places or at < 0:
            raise ValueError("a node has two parents")
        places[at] = len(order)
        order.append(node := nodes[at])
        if not (abs(node.value) < 1e6 and node.edge == node.edge and node.feature < features):
            raise ValueError("a node is out of range")
        if node.feature >= 0:
            waiting += [node.right, node.left]
    if len(order) >= 2 * MOST_LEAVES:
        raise DataError(f"A tree has more than the limit of {MOST_LEAVES:,} leaves.")
    return [n._replace(right=places[n.right]) if n.feature >= 0 else n for n in order]


def last_below(thresholds: Floats32) -> Floats:
    """The highest float64 whose float32 is below each threshold."""
    with np.errstate(over="ignore", invalid="ignore"):
        middles = (np.nextafter(thresholds, np.float32(-np.inf)).astype(float) + thresholds) / 2
        is_below = middles.astype(np.float32) < thresholds
    return np.asarray(np.where(is_below, middles, np.nextafter(middles, -np.inf)))


def level_codes(feature: Feature, listed: Sequence[str] | None) -> Floats:
    """What the library is given for each bin of a category: its place in a list, or its number."""
    codes = np.full(len(feature.levels) + 2, np.nan)
    if listed is None:
        numbers = (parse_number(level) for level in feature.levels)
        codes[1:-1] = np.array([number and number.by_point for number in numbers], float)
    for place, level in reversed(list(enumerate(listed or ()))):
        if (code := feature.code(level)) >= 0:
            codes[int(code) + 1] = place
    return codes


@dataclass(frozen=True, eq=False)
class PackedModel:
    """A `Reading` of trees."""

    bins: Bins
    trees: ImportedTrees
    ensemble: Ensemble
    places: tuple[int, ...]  # of the schema's features, among the model's
    unit: Literal["log odds"] = "log odds"

    def scores(self, binned: Floats) -> Floats:
        return self.trees.log_odds(binned)

    def family(self, slope: float, intercept: float) -> ImportedTrees:
        trees = self.trees
        turned = replace(trees, base=-trees.base, lowest=-trees.lowest, span=-trees.span)
        return trees if slope > 0 else turned

    def moves(self, feature: int) -> set[int]:
        """It cannot fall if, at each split on the feature, no left leaf is above a right one."""
        found = set()
        for tree in self.ensemble.trees:
            lows, highs = [node.value for node in tree], [node.value for node in tree]
            for at, node in reversed(list(enumerate(tree))):
                if node.feature < 0:
                    continue
                left, right = at + 1, node.right
                lows[at], highs[at] = min(lows[left], lows[right]), max(highs[left], highs[right])
                if node.feature == self.places[feature]:
                    found |= {1} if highs[right] > lows[left] or node.zero_is_missing else set()
                    found |= {-1} if highs[left] > lows[right] or node.zero_is_missing else set()
        return found


def pack(
    ensemble: Ensemble, features: Mapping[int, Feature], codes: Mapping[int, Floats]
) -> PackedModel:
    """`codes` has the `level_codes` of each category. Both are by the model's own numbering."""
    cuts: dict[int, set[float]] = {place: set() for place in features}
    for tree in ensemble.trees:
        for node in tree:
            if node.feature >= 0:
                cuts[node.feature].update([node.edge, *(BELOW_ZERO, ZERO) * node.zero_is_missing])
    edges = {
        place: level_edges(len(feature.levels))
        if place in codes
        else np.unique(np.clip(list(cuts[place]), -LARGEST, LARGEST))
        for place, feature in features.items()
    }
    orders = _Orders(edges, codes)
    splits = [np.array([orders.place(node) for node in tree]) for tree in ensemble.trees]
    leaves = [np.array([node.value for node in tree]) for tree in ensemble.trees]
    lowest = float(min(map(np.min, leaves)))
    span, width = float(max(map(np.max, leaves))) - lowest or 1.0, len(orders.owners)
    packed = [
        pack_tree(
            np.array([node.right for node in tree]),
            split[:, 0],
            split[:, 1].astype(float),
            (values[:, None] - lowest) / span,
            width,
        )
        for tree, split, values in zip(ensemble.trees, splits, leaves, strict=True)
    ]
    bins, positions = Bins.join(list(edges.values())), {p: at for at, p in enumerate(features)}
    owners: Ints = np.array([positions[place] for place in orders.owners], np.int64)
    trees = ImportedTrees(
        join_trees(packed, width, np.zeros((0, 0))),
        ensemble.base,
        lowest,
        span,
        bins.counts,
        owners,
        np.concatenate(orders.orders, dtype=np.float32),
        ensemble.sums_in_float32,
    )
    return PackedModel(bins, trees, ensemble, tuple(features))


class _Orders:
    """Finds for each split an order of its feature's bins, in which it is a plain threshold."""

    def __init__(self, edges: Mapping[int, Floats], codes: Mapping[int, Floats]) -> None:
        self._edges, self._codes = edges, codes
        self._columns: dict[object, int] = {}
        self._cells = 0
        self.owners: list[int] = []
        self.orders: list[Floats | Bools] = []

    def place(self, node: Node) -> tuple[int, int]:
        """The node's column and threshold."""
        if node.feature < 0:
            return 0, 0
        if node.feature in self._codes:
            goes_right = ~self._goes_left(node, self._codes[node.feature])
            key: object = node.feature, goes_right.tobytes()
            return self._add(key, node, goes_right), 0
        edges, key = self._edges[node.feature], (node.feature, *node[-2:])
        if key not in self._columns:
            order = np.arange(len(edges) + 2.0)
            missing = [-1, *[int(edges.searchsorted(0.0))] * node.zero_is_missing]
            order[missing] = -1 if node.missing_left else MOST_BINS
            self._add(key, node, order)
        return self._columns[key], int(edges.searchsorted(max(node.edge, -LARGEST)))

    def _goes_left(self, node: Node, codes: Floats) -> Bools:
        if node.codes is None:
            goes_left = codes <= node.edge
        else:
            goes_left = np.isin(np.trunc(codes), list(node.codes))
        is_missing = np.isnan(codes) | ((codes == 0) & node.zero_is_missing)
        return np.where(is_missing, node.missing_left, goes_left)

    def _add(self, key: object, node: Node, order: Floats | Bools) -> int:
        if key not in self._columns:
            self._cells += len(order)
            if self._cells > MOST_ORDERED_BINS:
                raise DataError("The model splits on too many sets of categories to be served.")
            self._columns[key] = len(self.owners)
            self.owners.append(node.feature)
            self.orders.append(order)
        return self._columns[key]
