"""A floor, and FastAPI apps that a user might write. uvicorn builds them with `--factory`."""

import json
import os
import sqlite3
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from fastapi import FastAPI
from pydantic import create_model


def _application_shape() -> Any:
    names = json.loads((Path(os.environ["PEER_FOLDER"]) / "features.json").read_text())
    features = create_model("Features", **dict.fromkeys(names, (float | None, None)))
    return create_model("Application", application_id=(str | None, None), features=(features, ...))


def bare() -> Any:
    """It parses the body, and does nothing else."""

    async def app(scope, receive, send) -> None:
        if scope["type"] == "http":
            orjson.loads((await receive())["body"] or b"{}")
            headers = [(b"content-type", b"application/json"), (b"content-length", b"2")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": b"{}"})

    return app


def validate_only() -> FastAPI:
    app, shape = FastAPI(), _application_shape()

    @app.post("/decide")
    async def decide(application: shape) -> dict[str, str]:
        return {"decision": "refer"}

    return app


def validate_and_sync() -> FastAPI:
    """At its quickest: the commit runs on the event loop, and the table has no index."""
    app, shape = FastAPI(), _application_shape()
    ledger = sqlite3.connect(os.environ["PEER_LEDGER"], isolation_level=None)
    ledger.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE decisions (request TEXT)"
    )

    @app.post("/decide")
    async def decide(application: shape) -> dict[str, str]:
        ledger.execute("INSERT INTO decisions VALUES (?)", (application.model_dump_json(),))
        return {"decision": "refer"}

    return app


def onnx() -> FastAPI:
    import onnxruntime

    app, shape = FastAPI(), _application_shape()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(Path(os.environ["PEER_FOLDER"]) / "forest.onnx", options)

    @app.post("/decide")
    async def decide(application: shape) -> dict[str, float]:
        row = np.array([list(vars(application.features).values())], np.float32)
        return {"probability": float(session.run(["probabilities"], {"X": row})[0][0, 1])}

    return app
