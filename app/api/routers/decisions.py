"""The deciding routes. They check their bodies by hand, which is quicker than a request model."""

import asyncio
import re
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from app import bodies, limits
from app.api import schemas
from app.api.dependencies import Requires, Unparsed
from app.api.errors import problems
from app.api.middleware import Headers, call_of
from app.api.routing import GuardedRoute
from app.errors import RequestError
from app.serving.decider import Recorded
from app.serving.idempotency import unquoted
from app.serving.submission import Submission, read_submission
from scarf_client import Decision

_KEY = re.compile(rb"[ -~]{0,%d}" % limits.KEY_CHARACTERS)
_KEY_PARAMETER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with the same key and body gets the first reply, and adds no record.",
    "schema": {
        "type": "string",
        "pattern": "^[ -~]*[!-~][ -~]*$",
        "maxLength": limits.KEY_CHARACTERS,
    },
}
DECIDING: dict[str, Any] = {
    "openapi_extra": {"parameters": [_KEY_PARAMETER]},
    "responses": problems(
        {
            410: "The reply to this Idempotency-Key was erased.",
            422: "A field is unknown or of the wrong kind, or the key was used with another body.",
            503: "No model, no ledger, no capacity or a fault. No decision is given.",
        }
    ),
}

router = APIRouter(route_class=GuardedRoute, dependencies=[Depends(Requires("decide"))])


@router.post("/decide", response_model=Decision, **DECIDING)
async def decide(
    request: Request, body: Annotated[bytes, Depends(Unparsed(schemas.Application))]
) -> Response:
    """Decide one application

    The decision is in the ledger before this reply is sent. Unfamiliar input is referred.
    """
    batcher = call_of(request.scope).product.batcher
    batcher.require_room()
    recorded = await batcher.decide(read(request.scope["headers"], body, is_batch=False))
    return _reply(recorded.replies[0], recorded)


@router.post("/decide/batch", response_model=schemas.Decisions, **DECIDING)
async def decide_batch(
    request: Request, body: Annotated[bytes, Depends(Unparsed(schemas.Batch))]
) -> Response:
    """Decide many applications

    They are decided in order, each by the champion or its challenger. One malformed application
    fails the whole batch.
    """
    if len(body) <= limits.APPLICATION_BYTES:
        submission = read(request.scope["headers"], body, is_batch=True)
    else:
        submission = await asyncio.to_thread(read, request.scope["headers"], body, is_batch=True)
    recorded = await call_of(request.scope).product.batcher.decide(submission)
    return _reply(f'{{"decisions":[{",".join(recorded.replies)}]}}', recorded)


def idempotency_key(headers: Headers) -> bytes | None:
    keys = [value for name, value in headers if name == b"idempotency-key"]
    if keys and (len(keys) > 1 or not keys[0] or not _KEY.fullmatch(unquoted(keys[0]))):
        raise RequestError(
            f"Send one Idempotency-Key of 1 to {limits.KEY_CHARACTERS} ASCII characters, "
            "such as a UUID.",
            "Idempotency-Key",
        )
    return keys[0] if keys else None


def replay_headers(recorded: Recorded) -> dict[str, str] | None:
    return {"Idempotent-Replayed": "true"} if recorded.is_repeat else None


def read(headers: Headers, body: bytes, is_batch: bool) -> Submission:
    return read_submission(bodies.parse(body), is_batch, idempotency_key(headers))


def _reply(content: str, recorded: Recorded) -> Response:
    return Response(content, 200, replay_headers(recorded), "application/json")
