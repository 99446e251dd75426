"""The deciding routes. They check bodies by hand, since a request model would cost too much."""

import asyncio
import re

from app import limits
from app.deciding.submission import Submission, read_submission
from app.errors import RequestError
from app.service import shapes, strict_json
from app.service.endpoint import Call, Endpoint, header_values
from app.service.replies import Reply

_KEY = re.compile(rb"[ -~]{1,%d}" % limits.KEY_CHARACTERS)
_REPEATED = ((b"idempotent-replayed", b"true"),)
KEY_PARAMETER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with the same key and body gets the first reply, and adds no record.",
    "schema": {
        "type": "string",
        "pattern": "^[ -~]*[!-~][ -~]*$",
        "maxLength": limits.KEY_CHARACTERS,
    },
}
PROBLEMS = {
    410: "The reply to this Idempotency-Key was erased.",
    422: "A field is unknown or of the wrong kind, or the key was used with another body.",
    503: "No model, no ledger, no capacity or a fault. No decision is given.",
}


async def decide(call: Call) -> Reply:
    """Decide one application

    The decision is in the ledger before this reply is sent. Unfamiliar input is referred.
    """
    call.parts.desk.require_room()
    settled = await call.parts.desk.decide(_read(call, is_batch=False))
    return Reply(settled.replies[0].encode(), headers=_REPEATED if settled.is_repeat else ())


async def decide_batch(call: Call) -> Reply:
    """Decide many applications

    One version decides them all, in order. One malformed application fails the whole batch.
    """
    if len(call.body) <= limits.APPLICATION_BYTES:
        submission = _read(call, is_batch=True)
    else:
        submission = await asyncio.to_thread(_read, call, is_batch=True)
    settled = await call.parts.desk.decide(submission)
    body = f'{{"decisions":[{",".join(settled.replies)}]}}'
    return Reply(body.encode(), headers=_REPEATED if settled.is_repeat else ())


def key_of(call: Call) -> bytes | None:
    keys = header_values(call.scope, b"idempotency-key")
    if keys and (len(keys) > 1 or not _KEY.fullmatch(keys[0])):
        raise RequestError(
            f"Send one Idempotency-Key of 1 to {limits.KEY_CHARACTERS} ASCII characters, "
            "such as a UUID.",
            "Idempotency-Key",
        )
    return keys[0] if keys else None


def _read(call: Call, is_batch: bool) -> Submission:
    return read_submission(strict_json.parse(call.body), is_batch, key_of(call))


ENDPOINTS = tuple(
    Endpoint(
        "POST",
        path,
        handler,
        role="decide",
        request=request,
        reply=reply,
        max_body=max_body,
        problems=PROBLEMS,
        parameters=(KEY_PARAMETER,),
    )
    for path, handler, request, reply, max_body in (
        ("/decide", decide, shapes.Application, shapes.Decision, limits.APPLICATION_BYTES),
        ("/decide/batch", decide_batch, shapes.Batch, shapes.Decisions, limits.BATCH_BYTES),
    )
)
