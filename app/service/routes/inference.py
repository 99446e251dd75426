"""The Open Inference Protocol's routes. The one model is called `scarf`, and is the champion."""

import asyncio
import importlib.metadata

import orjson

from app import limits
from app.deciding.submission import Submission, read_submission
from app.errors import MalformedBodyError, NotFoundError, RequestError
from app.service import strict_json
from app.service.endpoint import Call, Endpoint, header_values
from app.service.inference import shapes
from app.service.inference.inputs import read_applications
from app.service.inference.outputs import outputs_of
from app.service.replies import Reply, json_reply
from app.service.routes import decide
from model_store import Version
from scarf_core.schema import nearest_name

MODEL = "scarf"


async def server_metadata(_: Call) -> Reply:
    """Open Inference Protocol: the server"""
    release = importlib.metadata.version("scarf-decisions")
    return json_reply({"name": MODEL, "version": release, "extensions": ["binary_tensor_data"]})


async def server_live(_: Call) -> Reply:
    """Open Inference Protocol: whether the process answers"""
    return json_reply({"live": True})


async def server_ready(call: Call) -> Reply:
    """Open Inference Protocol: whether decisions can be given"""
    call.parts.watch.require()
    await call.parts.ledger_writable.ask()
    return json_reply({"live": True, "ready": True})


async def model_ready(call: Call) -> Reply:
    """Open Inference Protocol: whether the model can decide"""
    _addressed(call)
    await server_ready(call)
    return json_reply({"name": MODEL, "ready": True})


async def model_metadata(call: Call) -> Reply:
    """Open Inference Protocol: the champion's inputs and outputs"""
    version = _addressed(call)
    inputs = [
        {"name": f.name, "datatype": "FP64" if f.kind == "number" else "BYTES", "shape": [-1, 1]}
        for f in version.model.schema.inputs
    ]
    outputs = [output.metadata(name) for name, output in outputs_of(version.model).items()]
    about = {
        "name": MODEL,
        "versions": [version.name],
        "platform": f"scarf_{version.model.family.kind}",
    }
    return json_reply(about | {"inputs": inputs, "outputs": outputs})


async def infer(call: Call) -> Reply:
    """Open Inference Protocol: decide

    Each row is decided and recorded as in `/decide/batch`.
    """
    version = _addressed(call)
    request, submission = await asyncio.to_thread(_read, call, version)
    settled = await call.parts.desk.decide(submission)

    def reply() -> Reply:
        decisions = [orjson.loads(decision) for decision in settled.replies]
        # A repeat, or a call that met a promotion, was decided by another version.
        name = decisions[0]["model_version"] if decisions else version.name
        outputs = outputs_of(
            (version if name == version.name else call.parts.store.load(name)).model
        )
        wanted = dict.fromkeys(output.name for output in request.outputs or ()) or outputs
        tensors = [outputs[own].tensor(own, decisions) for own in wanted if own in outputs]
        about = {"model_name": MODEL, "model_version": name, "id": request.id or ""}
        return json_reply(about | {"outputs": tensors})

    return await asyncio.to_thread(reply)


def _addressed(call: Call) -> Version:
    version = call.parts.watch.require().version
    if call.path_value("model") != MODEL:
        raise NotFoundError(f"There is no such model. This server's is {MODEL!r}.", "model")
    if call.scope["path_params"].get("version", version.name) != version.name:
        raise NotFoundError(f"Only the champion is served, which is {version.name}.", "version")
    return version


def _read(call: Call, version: Version) -> tuple[shapes.InferenceRequest, Submission]:
    length = len(call.body)
    for given in header_values(call.scope, b"inference-header-content-length"):
        if not (given.isdigit() and len(given) < 10 and int(given) <= len(call.body)):
            raise MalformedBodyError("Inference-Header-Content-Length does not fit the body.")
        length = int(given)
    request = strict_json.parse_as(shapes.InferenceRequest, call.body[:length])
    known = outputs_of(version.model)
    for output in request.outputs or ():
        if output.name not in known:
            raise RequestError(
                f"There is no output {output.name[:100]!r}. "
                f"Did you mean {nearest_name(output.name, known)!r}?",
                "outputs",
            )
    features = list(version.model.schema.positions)
    applications = read_applications(request.inputs, call.body[length:], features)
    return request, read_submission({"applications": applications}, True, decide.key_of(call))


_NOT_READY = {503: "Not ready."}
_NOT_SERVED = _NOT_READY | {404: "That model or version is not the one served."}
ENDPOINTS = (
    Endpoint("GET", "/v2", server_metadata, "decide", shapes.ServerMetadata),
    Endpoint("GET", "/v2/health/live", server_live, "decide", shapes.ServerHealth),
    Endpoint(
        "GET", "/v2/health/ready", server_ready, "decide", shapes.ServerHealth, problems=_NOT_READY
    ),
    *(
        endpoint
        for path in ("/v2/models/{model}", "/v2/models/{model}/versions/{version}")
        for endpoint in (
            Endpoint(
                "GET", path, model_metadata, "decide", shapes.ModelMetadata, problems=_NOT_SERVED
            ),
            Endpoint(
                "GET",
                f"{path}/ready",
                model_ready,
                "decide",
                shapes.ModelReady,
                problems=_NOT_SERVED,
            ),
            Endpoint(
                "POST",
                f"{path}/infer",
                infer,
                role="decide",
                request=shapes.InferenceRequest,
                reply=shapes.InferenceResponse,
                max_body=limits.BATCH_BYTES,
                problems=_NOT_SERVED | decide.PROBLEMS,
                parameters=(decide.KEY_PARAMETER,),
            ),
        )
    ),
)
