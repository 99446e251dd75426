"""Packed trees against ONNX Runtime, scikit-learn and LightGBM, on the same trees and one core."""

import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

from benchmarks import datasets
from scarf_core.families.forest import join_trees
from training.families.boosted import boosting
from training.families.forest.growing import pack_estimator

TREES, FITTED_ROWS, BATCH, SINGLES = 500, 18_000, 10_000, 1000
Predict = Callable[[Any], object]


def onnx_session(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def race(
    name: str, ours: Predict, peer: Predict, rows: Any, at_once: int, its_rows: Any = None
) -> float:
    """The best of several turns. Each call has other rows, so that no path stays in cache."""
    rows = rows[: BATCH if at_once > 1 else SINGLES]

    def seconds(predict: Predict, given: Any) -> float:
        calls = [given[at : at + at_once] for at in range(0, len(given), at_once)]
        return timeit.timeit(lambda: list(map(predict, calls)), number=1) / len(calls)

    narrow = (rows if its_rows is None else its_rows[: len(rows)]).astype(np.float32, order="C")
    own, theirs = np.min([(seconds(ours, rows), seconds(peer, narrow)) for _ in range(7)], axis=0)
    print(
        f"  {at_once:6,} at once: {own * 1e3:.3f} ms, {name} {theirs * 1e3:.3f} ms, "
        f"{theirs / own:.1f}x",
        flush=True,
    )
    return float(theirs / own)


def compare_forest(rows: Any, labels: Any, leaf_size: int) -> None:
    peer = RandomForestClassifier(TREES, min_samples_leaf=leaf_size, n_jobs=-1, random_state=0)
    peer.fit(rows[:FITTED_ROWS], labels[:FITTED_ROWS]).set_params(n_jobs=1)
    width = rows.shape[1]
    trees = [pack_estimator(tree, np.arange(width), width, 2) for tree in peer.estimators_]
    forest = join_trees(trees, width, np.zeros((width, 0)))
    fresh = rows[FITTED_ROWS : FITTED_ROWS + BATCH]
    converted = to_onnx(peer, fresh[:1].astype(np.float32), options={"zipmap": False})
    session = onnx_session(converted.SerializeToString())
    gap = np.abs(forest.predict(fresh).raw - peer.predict_proba(fresh)).max()
    print(f"A forest with leaves of {leaf_size}: largest difference {gap:.1e}")
    race("ONNX Runtime", forest.predict, lambda own: session.run(None, {"X": own}), fresh, 1)
    race("scikit-learn", forest.predict, peer.predict_proba, fresh, BATCH)


def compare_boosted(rows: Any, labels: Any, leaves: int) -> None:
    """One booster, so that LightGBM pays for one call, where a version has five."""
    width, fresh = rows.shape[1], rows[FITTED_ROWS : FITTED_ROWS + BATCH]
    fitted = rows[:FITTED_ROWS].astype(np.float32), labels[:FITTED_ROWS]
    task = boosting.Task(*fitted, 2, np.zeros(width, int), 0)
    member = boosting.boost(task, np.arange(FITTED_ROWS) % 5 == 0, leaves)
    boosted = boosting.pack(task, [member], len(member.losses), width)
    peer = partial(member.booster.predict, num_threads=1)
    gap = np.abs(boosted.predict(fresh).raw[:, 1] - peer(fresh.astype(np.float32))).max()
    print(f"{len(member.losses)} boosted trees of {leaves} leaves: largest difference {gap:.1e}")
    for at_once in (1, BATCH):
        race("LightGBM", boosted.predict, peer, fresh, at_once)


if __name__ == "__main__":
    table = datasets.load("taiwan")
    for size in (20, 1):
        compare_forest(table.rows, table.labels, size)
    for size in (4, 12, 40):
        compare_boosted(table.rows, table.labels, size)
