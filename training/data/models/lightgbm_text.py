"""LightGBM's text format. It is parsed here, since LightGBM aborts the process on a damaged one."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from scarf_core.errors import DataError
from scarf_core.families.forest import round_down
from scarf_core.schema import Feature
from scarf_core.spelling import text_key
from training.data.cells.column import Column
from training.data.models.base import Input, Reading, not_a_classifier
from training.data.models.trees import (
    BELOW_ZERO,
    ZERO,
    Ensemble,
    Node,
    check_size,
    depth_first,
    last_below,
    level_codes,
    pack,
)

_PAIR = re.compile(r"^(\w+)=(.*)$", re.MULTILINE)
# The bits of a split's `decision_type`.
_BY_SET, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8


class LightGBMText:
    """A `ModelFile`. Damage raises ValueError, KeyError, IndexError or TypeError."""

    def __init__(self, text: str) -> None:
        body, tail = text.split("\nend of trees", 1)
        head, *blocks = body.split("\nTree=")
        header = dict(_PAIR.findall(head))
        objective, *options = header.get("objective", "custom").split()
        if objective not in ("binary", "cross_entropy"):
            raise not_a_classifier(objective, "binary")
        if "\nis_linear=1" in body:
            raise DataError("The model has linear trees. Fit it again without linear_tree.")
        check_size(sum(2 * int(n) for n in re.findall(r"\nnum_leaves=(\d+)", body)))
        self.names = header["feature_names"].split(" ")
        if len(blocks) != len(header.get("tree_sizes", "- " * len(blocks)).split()):
            raise ValueError("trees are missing")
        scale = float(dict(option.split(":") for option in options).get("sigmoid", 1))
        scale /= max(len(blocks), 1) if "\naverage_output" in head else 1
        trees = (_nodes(dict(_PAIR.findall(block)), scale) for block in blocks)
        self._ensemble = Ensemble([depth_first(tree, len(self.names)) for tree in trees])
        self.description = f"a LightGBM model of {len(blocks):,} trees"
        lists = re.search(r"^pandas_categorical:(.*)", tail, re.MULTILINE)
        self._lists = (
            [list(map(str, levels)) for levels in json.loads(lists[1]) or ()] if lists else []
        )
        declared = re.search(r"^\[categorical_feature: ([\d,]+)\]", tail, re.MULTILINE)
        self._declared = sorted(map(int, declared[1].split(","))) if declared else []
        self._levels: dict[int, list[str]] = {}

    def inputs(self, columns: Sequence[Column | None]) -> dict[int, Input]:
        self._levels = self._place_lists(columns)
        return {
            place: Input(
                self.names[place],
                "category" if by_sets or place in self._levels else "number",
                tuple(self._levels.get(place, ())),
            )
            for place, by_sets in self._ensemble.splits().items()
        }

    def readings(self, features: Mapping[int, Feature]) -> Iterator[Reading]:
        codes = {
            place: level_codes(feature, self._levels.get(place))
            for place, feature in features.items()
            if feature.kind == "category"
        }
        yield pack(self._ensemble, features, codes)
        yield pack(_for_float32(self._ensemble), features, codes)

    def _place_lists(self, columns: Sequence[Column | None]) -> dict[int, list[str]]:
        """The file lists the levels of pandas' categories in order, but not whose they are.

        An ordered category is split as a number, and one of whole numbers may have no list.
        """
        keys = [
            set(column.keys) - {""} if column and len(column.distinct) < 100_000 else set()
            for column in (columns if self._lists else ())
        ]
        placed: dict[int, list[str]] = {}
        for number, levels in enumerate(self._lists):
            wanted, after = set(map(text_key, levels)), max(placed, default=-1)
            fits = {
                # A category that the table lacks is likelier than a poor match with another.
                place: len(wanted & found) / len(wanted | found) + (place in self._declared) / 2
                if found
                else (place in self._declared) * 0.75 + (columns[place] is None) * 0.1
                for place, found in enumerate(keys)
                if after < place <= len(keys) - len(self._lists) + number
            }
            if fits:
                placed[max(fits, key=fits.__getitem__)] = levels
        return placed


def _for_float32(ensemble: Ensemble) -> Ensemble:
    """For a model that is given some columns as float32, and so sees 0.1205 as 0.120499998.

    Such a column's thresholds lie halfway between two of them, and so end in many zero bits.
    """
    splits = [node for tree in ensemble.trees for node in tree if ZERO < abs(node.edge) < 1e38]
    edges, owners = np.array([n.edge for n in splits]), np.array([n.feature for n in splits])
    is_halfway = (edges.view(np.int64) + 1) & 0xFFFF <= 2  # LightGBM adds one to the last bit
    is_narrow = ~np.isin(owners, owners[~is_halfway])
    moved = last_below(np.nextafter(round_down(edges), np.float32(np.inf)))
    narrowed = {
        n: n._replace(edge=e)
        for n, e in compress(zip(splits, moved.tolist(), strict=True), is_narrow)
    }
    return ensemble._replace(trees=[[narrowed.get(n, n) for n in tree] for tree in ensemble.trees])


def _nodes(tree: dict[str, str], scale: float) -> list[Node]:
    """The splits, then the leaves. The file numbers a leaf by its complement."""

    def whole(key: str) -> list[int]:
        return list(map(int, tree.get(key, "").split()))

    leaves = [Node(float(value) * scale) for value in tree["leaf_value"].split()]
    if len(leaves) != int(tree["num_leaves"]) or min(whole("split_feature"), default=0) < 0:
        raise ValueError("leaves are missing")
    children = [
        [child if child >= 0 else len(leaves) - 1 + ~child for child in whole(key)]
        for key in ("left_child", "right_child")
    ]
    bounds, words = whole("cat_boundaries"), np.array(whole("cat_threshold"), "<u4")
    edges, splits = map(float, tree.get("threshold", "").split()), []
    for feature, left, right, edge, bits in zip(
        whole("split_feature"), *children, edges, whole("decision_type"), strict=True
    ):
        if bits & _BY_SET:
            chosen = words[bounds[int(edge)] : bounds[int(edge) + 1]].view(np.uint8)
            codes = np.flatnonzero(np.unpackbits(chosen, bitorder="little")).tolist()
            splits.append(Node(0.0, feature, left, right, codes=frozenset(codes)))
            continue
        if -ZERO <= edge < ZERO:
            edge = BELOW_ZERO if edge < 0 else ZERO
        # A feature that had no gaps in training takes one for 0.
        has_default = bits & (_ZERO_IS_MISSING | _NAN_IS_MISSING)
        missing_left = bool(bits & _DEFAULT_LEFT) if has_default else edge >= 0
        zero_is_missing = bool(bits & _ZERO_IS_MISSING)
        splits.append(Node(0.0, feature, left, right, edge, None, missing_left, zero_is_missing))
    if len(splits) != len(leaves) - 1:
        raise ValueError("splits are missing")
    return splits + leaves
