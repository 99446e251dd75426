"""The packed forest against ONNX Runtime and scikit-learn, on one forest and one core."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

from benchmarks import datasets
from scarf_core.families.forest import join_trees
from training.families.forest.growing import pack_estimator

TREES, FITTED_ROWS, BATCH, SINGLES = 500, 18_000, 10_000, 1000


def onnx_session(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def best_seconds(run: Callable[[], object]) -> float:
    return min(timeit.repeat(run, number=1, repeat=7))


def compare(rows: Any, labels: Any, leaf_size: int) -> None:
    peer = RandomForestClassifier(TREES, min_samples_leaf=leaf_size, n_jobs=-1, random_state=0)
    peer.fit(rows[:FITTED_ROWS], labels[:FITTED_ROWS]).set_params(n_jobs=1)
    width = rows.shape[1]
    trees = [pack_estimator(tree, np.arange(width), width, 2) for tree in peer.estimators_]
    forest = join_trees(trees, width, np.zeros((width, 0)))
    fresh = rows[FITTED_ROWS : FITTED_ROWS + BATCH]
    narrow = fresh.astype(np.float32)
    session = onnx_session(to_onnx(peer, narrow[:1], options={"zipmap": False}).SerializeToString())

    gap = np.abs(forest.predict(fresh).raw - peer.predict_proba(fresh)).max()
    # A different row each call, so that neither engine keeps its path in cache.
    ours = best_seconds(lambda: [forest.predict(fresh[i : i + 1]) for i in range(SINGLES)])
    onnx = best_seconds(
        lambda: [session.run(None, {"X": narrow[i : i + 1]}) for i in range(SINGLES)]
    )
    ours_batch = best_seconds(lambda: forest.predict(fresh))
    peer_batch = best_seconds(lambda: peer.predict_proba(narrow))
    print(
        f"leaf size {leaf_size}: largest difference {gap:.1e}\n"
        f"  one row: {ours / SINGLES * 1e6:.0f} us, ONNX Runtime {onnx / SINGLES * 1e6:.0f} us, "
        f"{onnx / ours:.1f}x\n"
        f"  {BATCH:,} rows: {ours_batch * 1e3:.0f} ms, scikit-learn {peer_batch * 1e3:.0f} ms, "
        f"{peer_batch / ours_batch:.1f}x",
        flush=True,
    )


if __name__ == "__main__":
    table = datasets.load("taiwan")
    for size in (20, 1):
        compare(table.rows, table.labels, size)
