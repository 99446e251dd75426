"""JSON as RFC 8259 has it, with no key given twice, and its check against a request model."""

import json
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError

from app import limits
from app.errors import MalformedBodyError, RequestError, TooLargeError

Shape = TypeVar("Shape", bound=BaseModel)


def parse(body: bytes) -> Any:
    if body.count(b"{") + body.count(b"[") > limits.JSON_BRACKETS:
        raise TooLargeError(
            f"The body opens over {limits.JSON_BRACKETS:,} lists and objects. Send less at once."
        )
    try:
        document = orjson.loads(body)
        rewritten = orjson.dumps(document)
    except orjson.JSONDecodeError as error:
        raise MalformedBodyError(
            f"The body is not strict JSON, at line {error.lineno}, column {error.colno}: "
            f"{error.msg}. Send UTF-8 JSON with finite numbers, and null for a missing value."
        ) from None
    except orjson.JSONEncodeError:
        raise MalformedBodyError("The body is nested too deeply. Send plain values.") from None
    # A repeated key loses its colon when rewritten. Only an escaped colon could hide the loss.
    if body.count(b":") != rewritten.count(b":") or b"\\u003" in body:
        json.loads(body, object_pairs_hook=_refuse_repeats, parse_int=len, parse_float=len)
    return document


def parse_as(shape: type[Shape], body: bytes) -> Shape:
    return check_shape(shape, parse(body))


def check_shape(shape: type[Shape], document: Any) -> Shape:
    """Reports the first mistake, without the value. A list past its `max_length` is a 413."""
    try:
        return shape.model_validate(document)
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
    path = [step if isinstance(step, int) else step[:100] for step in first["loc"]]
    field = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path).removeprefix(".")
    index = next((step for step in path if isinstance(step, int)), None)
    why = {
        "model_type": "Send a JSON object",
        "extra_forbidden": "There is no such field. Check its spelling",
    }.get(first["type"], first["msg"].removeprefix("Value error, "))
    kind = TooLargeError if first["type"] == "too_long" else RequestError
    raise kind(f"{field or 'The body'}: {why}.", field or None, index)


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            name = key[:100]
            raise MalformedBodyError(f"The key {name!r} appears twice. Send it once.", name)
        seen.add(key)
