"""Prepares, once, the models, bodies and environment that the servers need."""

import json
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import sklearn
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

from benchmarks import datasets
from model_store import ModelStore
from training.data.split import split_rows
from training.pipeline import train
from training.settings import Settings

BATCH = 500
MLSERVER = ("mlserver==1.7.1", "mlserver-sklearn==1.7.1", f"scikit-learn=={sklearn.__version__}")


def prepare(folder: Path) -> None:
    """The default Taiwan model, and a scikit-learn forest with as many trees and nodes."""
    if (folder / "ready").exists():
        return
    table, store = datasets.load("taiwan"), ModelStore(folder / "models")
    forest = store.publish(train(table, Settings()), by="benchmark").model.family.forest
    split = split_rows(table.labels, None, 0, certifying=False)
    trees = len(forest.roots)
    peer = RandomForestClassifier(
        trees, max_leaf_nodes=(len(forest.nodes) // trees + 1) // 2, n_jobs=-1, random_state=0
    )
    peer.fit(table.rows[split.fitting], table.labels[split.fitting]).set_params(n_jobs=1)
    joblib.dump(peer, folder / "forest.joblib")
    converted = to_onnx(peer, table.rows[:1].astype(np.float32), options={"zipmap": False})
    (folder / "forest.onnx").write_bytes(converted.SerializeToString())
    _write_bodies(folder, list(table.schema.positions), table.rows[split.test].astype(int).tolist())
    (folder / "ready").touch()


def mlserver_command(folder: Path) -> Path:
    """Installed in an environment of its own, so that its pins stay out of the project's."""
    command = folder / "mlserver/bin/mlserver"
    if not command.exists():
        # An old pip cannot resolve MLServer's dependencies.
        create = [sys.executable, "-m", "venv", "--upgrade-deps", folder / "mlserver"]
        subprocess.run(create, check=True)
        subprocess.run([folder / "mlserver/bin/pip", "install", "--quiet", *MLSERVER], check=True)
    return command


def _write_bodies(folder: Path, names: list[str], rows: list[list[int]]) -> None:
    (folder / "features.json").write_text(json.dumps(names))
    singles = [
        {"application_id": f"A-{number}", "features": dict(zip(names, row, strict=True))}
        for number, row in enumerate(rows)
    ]
    tensor = {"name": "x", "shape": [1, len(names)], "datatype": "FP32"}
    for name, bodies in {
        "single": singles,
        "batch": [{"applications": singles[at : at + BATCH]} for at in range(0, len(rows), BATCH)],
        "tensor": [
            {"inputs": [tensor | {"data": row}], "outputs": [{"name": "predict_proba"}]}
            for row in rows
        ],
    }.items():
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in bodies))
