"""The protocol's routes. A model is a product, and is called `scarf` if it is the only one."""

import asyncio
import importlib.metadata
from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, Request, Response

from app import bodies
from app.api.dependencies import CalledProduct, Requires, Unparsed
from app.api.errors import problems
from app.api.middleware import call_of
from app.api.routers.decisions import DECIDING, idempotency_key, replay_headers
from app.api.routing import GuardedRoute
from app.api.v2 import schemas
from app.api.v2.matrix_order import require_one_order
from app.api.v2.tensors import has_matrix, outputs_of, read_applications
from app.errors import MalformedBodyError, NotFoundError, RequestError
from app.product.product import Product
from app.serving.submission import Submission, read_submission
from model_store import Version
from scarf_core.spelling import suggestion

MODEL = "scarf"
_NOT_READY = problems({503: "Not ready."})
_NOT_SERVED = _NOT_READY | problems({404: "That model or version is not the one served."})
_INFERRING = DECIDING | {"responses": _NOT_SERVED | DECIDING["responses"]}

router = APIRouter(route_class=GuardedRoute, dependencies=[Depends(Requires("decide"))])
probes = APIRouter(route_class=GuardedRoute)  # an orchestrator holds no token
server = APIRouter(route_class=GuardedRoute)  # about no one model


def _name(product: Product) -> str:
    return product.name or MODEL


async def _addressed(request: Request, product: CalledProduct) -> Version:
    if request.path_params["model"] not in (MODEL, product.name):
        raise NotFoundError(f"There is no such model. This one is {_name(product)!r}.", "model")
    version = product.watcher.require().version
    if request.path_params.get("version", version.name) != version.name:
        raise NotFoundError(f"Only the champion is served, which is {version.name}.", "version")
    return version


Addressed = Annotated[Version, Depends(_addressed)]


@server.get("/v2", dependencies=[Depends(Requires("decide"))])
async def server_metadata() -> schemas.ServerMetadata:
    """Open Inference Protocol: the server"""
    release = importlib.metadata.version("scarf-decisions")
    return schemas.ServerMetadata(name=MODEL, version=release, extensions=["binary_tensor_data"])


@server.get("/v2/health/live", response_model_exclude_unset=True)
async def server_live() -> schemas.ServerHealth:
    """Open Inference Protocol: whether the process answers"""
    return schemas.ServerHealth(live=True)


@server.get("/v2/health/ready", responses=_NOT_READY)
async def server_ready(request: Request) -> schemas.ServerHealth:
    """Open Inference Protocol: whether decisions can be given"""
    call = call_of(request.scope)
    await (call.addressed.health if call.addressed else call.service).require_ready()
    return schemas.ServerHealth(live=True, ready=True)


@probes.get("/v2/models/{model}/ready", responses=_NOT_SERVED)
@probes.get("/v2/models/{model}/versions/{version}/ready", responses=_NOT_SERVED)
async def model_ready(_: Addressed, product: CalledProduct) -> schemas.ModelReady:
    """Open Inference Protocol: whether the model can decide"""
    await product.health.require_ready()
    return schemas.ModelReady(name=_name(product), ready=True)


@router.get("/v2/models/{model}", responses=_NOT_SERVED)
@router.get("/v2/models/{model}/versions/{version}", responses=_NOT_SERVED)
async def model_metadata(served: Addressed, product: CalledProduct) -> schemas.ModelMetadata:
    """Open Inference Protocol: the champion's inputs and outputs"""

    def column(name: str, datatype: schemas.Datatype) -> schemas.TensorMetadata:
        return schemas.TensorMetadata(name=name, datatype=datatype, shape=[-1, 1])

    model = served.model
    return schemas.ModelMetadata(
        name=_name(product),
        versions=[served.name],
        platform=f"scarf_{model.family.kind}",
        inputs=[
            column(f.name, "FP64" if f.kind == "number" else "BYTES")
            for f in model.schema.sent.values()
        ],
        outputs=[column(name, output.datatype) for name, output in outputs_of(model).items()],
    )


@router.post("/v2/models/{model}/infer", **_INFERRING)
@router.post("/v2/models/{model}/versions/{version}/infer", **_INFERRING)
async def infer(
    request: Request,
    response: Response,
    served: Addressed,
    body: Annotated[bytes, Depends(Unparsed(schemas.InferenceRequest))],
    product: CalledProduct,
) -> schemas.InferenceResponse:
    """Open Inference Protocol: decide

    Each row is decided and recorded as in `/decide/batch`. If the path names a version, no
    challenger decides.
    """
    asked, submission = await asyncio.to_thread(_read, request, body, served, product)
    recorded = await product.batcher.decide(submission)
    response.headers.update(replay_headers(recorded) or {})

    def reply() -> schemas.InferenceResponse:
        decisions = [orjson.loads(decision) for decision in recorded.replies]
        # Another version decided a challenger's rows, a repeat, or a call that met a promotion.
        names = {decision["model_version"] for decision in decisions} or {served.name}
        challenger = product.watcher.challenger.loaded
        loaded = {one.name: one for one in (served, challenger.version if challenger else served)}
        first, *rest = (
            outputs_of((loaded.get(name) or product.store.load(name)).model)
            for name in sorted(names)
        )
        outputs = {name: first[name] for name in first if all(name in other for other in rest)}
        wanted = dict.fromkeys(output.name for output in asked.outputs or ()) or outputs
        tensors = [
            schemas.OutputTensor(
                name=name,
                datatype=outputs[name].datatype,
                shape=[len(decisions), 1],
                data=list(map(outputs[name].read, decisions)),
            )
            for name in wanted
            if name in outputs
        ]
        return schemas.InferenceResponse(
            model_name=_name(product),
            model_version="+".join(sorted(names)),
            id=asked.id or "",
            outputs=tensors,
        )

    return await asyncio.to_thread(reply)


def _read(
    request: Request, body: bytes, version: Version, product: Product
) -> tuple[schemas.InferenceRequest, Submission]:
    """The body is JSON, perhaps followed by binary tensors."""
    length = len(body)
    for given in request.headers.getlist("inference-header-content-length"):
        if not (given.isdecimal() and len(given) < 10 and int(given) <= len(body)):
            raise MalformedBodyError("Inference-Header-Content-Length does not fit the body.")
        length = int(given)
    asked = bodies.parse_as(schemas.InferenceRequest, body[:length])
    known = outputs_of(version.model)
    for output in asked.outputs or ():
        if output.name not in known:
            raise RequestError(
                f"There is no output {output.name[:100]!r}.{suggestion(output.name, known)}",
                "outputs",
            )
    features = list(version.model.schema.sent)
    applications = read_applications(asked.inputs, body[length:], features)
    if "version" not in request.path_params and has_matrix(asked.inputs, features):
        require_one_order(product.store, product.watcher.switch.state, version)
    submission = read_submission(
        {"applications": applications}, True, idempotency_key(request.scope["headers"])
    )
    submission.champion_only = "version" in request.path_params
    submission.has_gap_words = True  # Triton's and KServe's clients call `str` on each element
    return asked, submission
