"""The one shape that every error takes (RFC 9457), and the status of each."""

import random
from http import HTTPStatus
from typing import Any

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from app import errors
from app.api.schemas import Problem
from app.bodies import refusal_of
from model_store.errors import (
    DamagedVersionError,
    OwnProposalError,
    RefusedChangeError,
    StoreError,
    UnknownProposalError,
    UnknownVersionError,
)
from model_store.objections import ObjectedError
from scarf_core.errors import ScarfError

PROBLEM_TYPE = "application/problem+json"
_STATUSES: dict[type, int] = {
    errors.MalformedBodyError: 400,
    errors.UnknownCallerError: 401,
    errors.ForbiddenError: 403,
    errors.AuthorityError: 403,
    errors.RefusedSignInError: 403,
    OwnProposalError: 403,
    errors.NotFoundError: 404,
    UnknownProposalError: 404,
    UnknownVersionError: 404,
    DamagedVersionError: 409,
    RefusedChangeError: 409,
    errors.BusyError: 409,
    errors.StandingVerdictError: 409,
    errors.NoNoticeError: 409,
    errors.ErasedError: 410,
    errors.TooLargeError: 413,
    errors.CompressedBodyError: 415,
    ScarfError: 422,
    errors.TooManyGuessesError: 429,
    errors.UnavailableError: 503,
    StoreError: 503,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    415: {"Accept-Encoding": "identity"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}
_UNROUTED = {
    404: "There is no such route. /docs lists them.",
    405: "This route takes another method, which the Allow header names.",
}


def status_of(error: Exception) -> int:
    """That of the error's nearest listed class."""
    return next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)


def problem_response(error: Exception, request_id: str, path: str) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = refusal_of(first | {"loc": first["loc"][1:]})
    status = status_of(error)
    detail, headers = str(error), _HEADERS.get(status)
    if isinstance(error, HTTPException):
        status, headers = error.status_code, dict(error.headers or {})
        if headers.get("Allow") == "GET":
            headers["Allow"] = "GET, HEAD"
        detail = _UNROUTED.get(status, error.detail)
    elif isinstance(error, errors.LedgerUnavailableError):  # whose cause may name hosts and users
        detail = "The ledger cannot be used. Try again shortly."
    elif status == 500:
        errors.log_fault("answering a call", error, request_id)
        detail = "The service met a fault. Its log has the details."
    problem = Problem(
        type="about:blank",
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail,
        request_id=request_id,
        # Where clients of the Open Inference Protocol look for it.
        error=detail if _is_v2(path) else None,
    )
    if isinstance(error, errors.RequestError):
        problem.field, problem.index = error.field, error.index
    elif isinstance(error, ObjectedError):
        problem.objections = error.objections
    return Response(problem.model_dump_json(exclude_none=True), status, headers, problem_type(path))


def problem_type(path: str) -> str:
    """KServe's client reads an error's message only under exactly `application/json`."""
    return "application/json" if _is_v2(path) else PROBLEM_TYPE


def _is_v2(path: str) -> bool:
    return path.startswith("/v2")


def closing_reply(status: int, detail: str) -> bytes:
    """A whole HTTP reply, for a connection that ends before any route could answer."""
    title = HTTPStatus(status).phrase
    body = Problem(
        type="about:blank", title=title, status=status, detail=detail, request_id=new_request_id()
    ).model_dump_json(exclude_none=True)
    headers = {"Content-Type": PROBLEM_TYPE, "Content-Length": len(body), "Connection": "close"}
    lines = [f"{name}: {value}" for name, value in (headers | _HEADERS.get(status, {})).items()]
    return "\r\n".join([f"HTTP/1.1 {status} {title}", *lines, "", body]).encode()


def new_request_id() -> str:
    return random.randbytes(12).hex()  # no secret, and `os.urandom` would give up the GIL


def problems(meanings: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`: the statuses that its role and its body do not imply."""
    content = {PROBLEM_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": text, "content": content} for status, text in meanings.items()}
