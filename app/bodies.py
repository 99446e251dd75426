"""Request bodies: JSON as RFC 8259 has it, with no key twice, and the models that check it."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, WithJsonSchema

from app import limits
from app.errors import MalformedBodyError, RequestError, TooLargeError
from scarf_core.schema import MAX_TEXT_LENGTH

Body = TypeVar("Body", bound=BaseModel)
ID_PATTERN = r"^[^\x00-\x1f\x7f]*$"
_GZIP = b"\x1f\x8b"


def parse(body: bytes) -> Any:
    if body.startswith(_GZIP):
        raise MalformedBodyError("The body is compressed with gzip. Send it uncompressed.")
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


def parse_as(model: type[Body], body: bytes) -> Body:
    return validate(model, parse(body))


def validate(model: type[Body], document: Any) -> Body:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise refusal_of(error.errors(include_input=False, include_url=False)[0]) from None


def refusal_of(mistake: Mapping[str, Any]) -> RequestError:
    """One of pydantic's errors, without the value. A list past its `max_length` is a 413."""
    path = [step if isinstance(step, int) else step[:100] for step in mistake["loc"]]
    field = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path).removeprefix(".")
    index = next((step for step in path if isinstance(step, int)), None)
    why = {
        "model_type": "Send a JSON object",
        "extra_forbidden": "There is no such field. Check its spelling",
    }.get(mistake["type"], mistake["msg"].removeprefix("Value error, "))
    kind = TooLargeError if mistake["type"] == "too_long" else RequestError
    return kind(f"{field or 'The body'}: {why}.", field or None, index)


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            name = key[:100]
            raise MalformedBodyError(f"The key {name!r} appears twice. Send it once.", name)
        seen.add(key)


def _label(value: object) -> str | float | bool:
    if isinstance(value, int | float) or (isinstance(value, str) and len(value) <= MAX_TEXT_LENGTH):
        return value
    raise ValueError("expected a label as the training table spelt it, or 'not_booked'")


Label = Annotated[
    str | float | bool,
    PlainValidator(_label),
    WithJsonSchema({"type": ["string", "number", "boolean"], "maxLength": MAX_TEXT_LENGTH}),
]


class RequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Features(BaseModel):
    """No model is loaded, so the features are not known yet."""

    model_config = ConfigDict(extra="allow")
