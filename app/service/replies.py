"""Replies, and the one shape that every error takes (RFC 9457)."""

from http import HTTPStatus
from typing import Any, NamedTuple

import orjson

from app import errors
from app.faults import log_fault
from app.ledger.errors import LedgerUnavailableError
from app.service.access import ForbiddenError, UnknownCallerError
from model_store.errors import (
    DamagedVersionError,
    RefusedChangeError,
    StoreError,
    UnknownVersionError,
)
from scarf_core.errors import ScarfError

Headers = tuple[tuple[bytes, bytes], ...]
PROBLEM_TYPE = "application/problem+json"

_STATUSES: dict[type, int] = {
    errors.MalformedBodyError: 400,
    UnknownCallerError: 401,
    ForbiddenError: 403,
    errors.NotFoundError: 404,
    UnknownVersionError: 404,
    DamagedVersionError: 409,
    RefusedChangeError: 409,
    errors.BusyError: 409,
    errors.ErasedError: 410,
    errors.TooLargeError: 413,
    ScarfError: 422,
    errors.UnavailableError: 503,
    StoreError: 503,
}
_HEADERS: dict[int, Headers] = {
    401: ((b"www-authenticate", b"Bearer"),),
    503: ((b"retry-after", b"1"),),
}


class Reply(NamedTuple):
    body: bytes
    status: int = 200
    content_type: bytes = b"application/json"
    headers: Headers = ()


def status_headers(status: int) -> Headers:
    return _HEADERS.get(status, ())


def json_reply(document: Any, status: int = 200) -> Reply:
    return Reply(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY), status)


def problem(status: int, detail: str, headers: Headers = (), **members: Any) -> Reply:
    title = HTTPStatus(status).phrase
    document = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    document |= {name: value for name, value in members.items() if value is not None}
    headers += status_headers(status)
    return Reply(orjson.dumps(document), status, PROBLEM_TYPE.encode(), headers)


def naming_request(reply: Reply, request_id: str, path: str) -> Reply:
    """Adds the id to a problem document, wherever that was made."""
    if reply.content_type != PROBLEM_TYPE.encode():
        return reply
    document = orjson.loads(reply.body) | {"request_id": request_id}
    if path.startswith("/v2"):  # where clients of the Open Inference Protocol look for it
        document["error"] = document["detail"]
    return reply._replace(body=orjson.dumps(document))


def problem_for(error: Exception, request_id: str | None = None) -> Reply:
    """The status is that of the error's nearest listed class."""
    status = next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), None)
    if status is None:
        log_fault("answering a call", error, request_id)
        return problem(500, "The service met a fault. Its log has the details.")
    if isinstance(error, LedgerUnavailableError):  # whose cause may name hosts and users
        return problem(status, "The ledger cannot be used. Try again shortly.")
    if isinstance(error, errors.RequestError):
        return problem(status, str(error), field=error.field, index=error.index)
    return problem(status, str(error))
