"""XGBoost's JSON format, which is read without XGBoost."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import logit

from scarf_core.errors import DataError
from scarf_core.schema import Feature
from scarf_core.spelling import text_key
from training.data.cells.column import Column
from training.data.models.base import Input, Reading, not_a_classifier
from training.data.models.trees import (
    Ensemble,
    Node,
    check_size,
    depth_first,
    last_below,
    level_codes,
    pack,
)

# What pandas reads as missing, and so never made a category of.
_GAPS = {"", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NULL", "null", "NaN", "nan", "None"}


class XGBoostJSON:
    """A `ModelFile`. Damage raises ValueError, KeyError, IndexError or TypeError."""

    def __init__(self, learner: dict[str, Any]) -> None:
        sizes, booster = learner["learner_model_param"], learner["gradient_booster"]
        objective = str(learner["objective"]["name"])
        if objective not in ("binary:logistic", "reg:logistic", "binary:logitraw"):
            raise not_a_classifier(objective, "binary:logistic")
        if int(sizes.get("num_target", 1)) != 1:
            raise not_a_classifier("that of several targets", "binary:logistic")
        if booster["name"] == "gblinear":
            raise DataError("The model is linear, and has no trees. Give it as a points table.")
        model = booster.get("gbtree", booster)["model"]
        check_size(sum(len(tree["left_children"]) for tree in model["trees"]))
        count = int(sizes["num_feature"])
        self.names: list[str] | int = list(map(str, learner.get("feature_names", ()))) or count
        if not isinstance(self.names, int) and len(self.names) != count:
            raise ValueError("names are missing")
        weights = booster.get("weight_drop") or [1.0] * len(model["trees"])  # DART's
        trees = [
            depth_first(_nodes(tree, float(weight)), count)
            for tree, weight in zip(model["trees"], weights, strict=True)
        ]
        base = np.float32(sizes["base_score"].strip("[]"))
        base = base if objective == "binary:logitraw" else logit(base)
        if not abs(base) < 1e6:
            raise ValueError("the base score is no probability")
        self._ensemble = Ensemble(trees, float(base), sums_in_float32=True)
        self._lengths = [len(trees)]
        if (best := learner.get("attributes", {}).get("best_iteration")) is not None:
            # After early stopping the file keeps every tree, and some callers stop at the best.
            each = int(model["gbtree_model_param"].get("num_parallel_tree", 1))
            self._lengths.insert(0, (int(best) + 1) * each)
        self.description = f"an XGBoost model of {len(trees):,} trees"
        self._stored = list(map(_stored_levels, model.get("cats", {}).get("enc", ())))
        self._levels: dict[int, list[str]] = {}
        self._may_be_codes: set[int] = set()

    def inputs(self, columns: Sequence[Column | None]) -> dict[int, Input]:
        found = {}
        for place, by_sets in self._ensemble.splits().items():
            stored, count = self._stored[place] if place < len(self._stored) else ([], 0)
            name = f"f{place}" if isinstance(self.names, int) else self.names[place]
            if by_sets and (column := columns[place]):
                self._levels[place] = _completed(stored, column)[: count or None]
                if not count and all(key.isdigit() for key in self._levels[place]):
                    self._may_be_codes.add(place)
            levels = tuple(self._levels.get(place, ()))
            found[place] = Input(name, "category" if by_sets else "number", levels)
        return found

    def readings(self, features: Mapping[int, Feature]) -> Iterator[Reading]:
        for direct in dict.fromkeys([frozenset[int](), frozenset(self._may_be_codes)]):
            codes = {
                place: level_codes(features[place], None if place in direct else levels)
                for place, levels in self._levels.items()
            }
            for length in dict.fromkeys(self._lengths):
                trees = self._ensemble.trees[: max(length, 1)]
                yield pack(self._ensemble._replace(trees=trees), features, codes)


def _stored_levels(stored: dict[str, Any]) -> tuple[list[str], int]:
    """The names that are whole, and how many there were. Releases before 3.1 store none."""
    if "offsets" not in stored:
        return list(map(str, stored["values"])), len(stored["values"])
    # XGBoost counts characters but stores bytes, so beyond ASCII the last names are cut off.
    text = bytes(value % 256 for value in stored["values"]).decode(errors="ignore")
    spans = list(pairwise(stored["offsets"]))
    return [text[start:end] for start, end in spans if end <= len(text)], len(spans)


def _completed(stored: list[str], column: Column) -> list[str]:
    """Followed by the table's other categories, in the order that pandas gives them."""
    known = set(map(text_key, stored))
    spellings = zip(column.keys, column.texts, strict=True)
    others = {key: text for key, text in spellings if key not in known and text not in _GAPS}
    try:
        return stored + sorted(others, key=float)
    except ValueError:
        return stored + sorted(others.values())


def _nodes(tree: dict[str, Any], weight: float) -> list[Node]:
    conditions = np.array(tree["split_conditions"], float).astype(np.float32)
    edges = last_below(conditions).tolist()
    keys = "split_indices", "left_children", "right_children", "default_left"
    nodes = [
        Node(value * weight)
        if left == -1
        else Node(0.0, _index(feature), int(left), int(right), edge, None, bool(default_left))
        for feature, left, right, default_left, value, edge in zip(
            *(tree[key] for key in keys), conditions.tolist(), edges, strict=True
        )
    ]
    keys = "categories_nodes", "categories_segments", "categories_sizes", "categories"
    *sets, codes = (tree.get(key, ()) for key in keys)
    for at, start, size in zip(*sets, strict=True):
        if (node := nodes[at]).feature >= 0:  # the set goes right here, and left in a `Node`
            chosen = frozenset(map(int, codes[start : start + size]))
            nodes[at] = Node(
                0.0, node.feature, node.right, node.left, 0.0, chosen, not node.missing_left
            )
    return nodes


def _index(feature: int) -> int:
    if feature < 0:
        raise ValueError("a split has no feature")
    return int(feature)
