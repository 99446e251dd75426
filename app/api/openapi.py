"""FastAPI's OpenAPI document, with what the routes' guards and the champion add to it."""

import importlib.metadata
import re
from collections.abc import Sequence
from typing import Any

from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from app import limits
from app.access.tokens import Access
from app.api.errors import PROBLEM_TYPE, problem_type, problems
from app.api.routing import GuardedRoute
from app.api.schemas import Problem
from app.api.version_schemas import EXAMPLE_ID, add_examples, narrow_to_version
from model_store import Version
from scarf_core.causes import CAUSES
from scarf_core.features.severity import PARTS

_NO_VERSION = (
    "This document describes no version, so its examples send no features. To have the "
    "champion's, ask for openapi.json with a token of the decide role."
)
_REFERENCE = "#/components/schemas/{model}"
_PATH_HINTS = {
    "decision_id": "As in the reply of POST /decide.",
    "proposal_id": "As GET /models lists it.",
    "version": "A version's name, as GET /models lists it.",
}


def build_document(
    routes: Sequence[GuardedRoute], access: Access, prefix: str, version: Version | None
) -> dict[str, Any]:
    serving = f"The champion is {version.name}." if version else _NO_VERSION
    document = get_openapi(
        title="SCARF",
        version=importlib.metadata.version("scarf-decisions"),
        description=f"Approves, declines or refers loan applications. {serving}",
        routes=routes,
        servers=[{"url": prefix}] if prefix else None,
        separate_input_output_schemas=False,
    )
    bodies = [route.body_model or Problem for route in routes]
    _, added = models_json_schema(
        [(body, "validation") for body in bodies], ref_template=_REFERENCE
    )
    schemas = added["$defs"] | document["components"]["schemas"]
    for replaced in ("HTTPValidationError", "ValidationError"):
        schemas.pop(replaced, None)
    _tighten(schemas)
    add_examples(schemas)
    if version is not None:
        narrow_to_version(schemas, version)
    bearer = {"bearer": {"type": "http", "scheme": "bearer"}}
    document["components"] = {"schemas": schemas, "securitySchemes": bearer}
    for route in routes:
        operation = document["paths"][route.path_format][route.method.lower()]
        _complete(operation, route, access, schemas)
        _add_parameter_examples(operation, route, version)
    return document


def _tighten(schemas: dict[str, Any]) -> None:
    """What the service always sends is more exact than what the classes allow."""
    receipt, occasional = schemas["Receipt"], ("ambiguous", "needs_correction")
    receipt["required"] = [name for name in receipt["properties"] if name not in occasional]
    schemas["Decision"]["required"] += ["grade", "terms", "offer"]
    for shape in (schemas["Decision"], schemas["Problem"]):
        for name in shape["properties"].keys() - shape["required"]:  # left out, and never null
            field = shape["properties"][name]
            field.pop("default", None)
            field |= field.pop("anyOf", [{}])[0]
    decision = schemas["Decision"]["properties"]
    for share in ("severity", "probability_of_default"):
        decision[share] |= {"minimum": 0, "maximum": 1}
    decision["referral_causes"]["items"]["enum"] = list(CAUSES)
    parts = {"properties": {name: {"type": "number"} for name in PARTS}, "required": list(PARTS)}
    schemas["SeverityParts"] = {"title": "SeverityParts", "type": "object"} | parts
    decision["severity_parts"] = {"$ref": _REFERENCE.format(model="SeverityParts")}


def _complete(
    operation: dict[str, Any], route: GuardedRoute, access: Access, schemas: dict[str, Any]
) -> None:
    role, implied = route.requires.role, {500: "An unexpected fault."}
    if access.needs_token(role):
        operation["security"] = [{"bearer": []}]
        implied |= {401: "No known token.", 403: f"The token lacks the {role} role."}
    if role:
        implied[429] = "Too many wrong tokens came from this address."
    if route.dependant.query_params or route.body_model:
        implied[422] = "A field is unknown or of the wrong kind."
    if route.body_model:
        implied |= {
            400: "The body is not strict JSON.",
            413: f"The body is over {limits.in_words(route.max_bytes)}, or has too many items.",
            415: "The body is compressed.",
            503: "The service is at capacity.",
        }
        name = route.body_model.__name__
        content = {"schema": {"$ref": _REFERENCE.format(model=name)}}
        if examples := schemas[name].get("examples"):
            content["example"] = examples[0]
        operation["requestBody"] = {
            "required": bool(schemas[name].get("required")),
            "content": {"application/json": content},
        }
    if 422 not in route.responses:  # FastAPI's own is no problem document
        operation["responses"].pop("422", None)
    responses = {str(status): problem for status, problem in problems(implied).items()}
    operation["responses"] = dict(sorted((responses | operation["responses"]).items()))
    for response in operation["responses"].values():
        if problem := response.get("content", {}).get(PROBLEM_TYPE):
            response["content"] = {problem_type(route.path): problem}
    operation["parameters"] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        | ({"description": _PATH_HINTS[name]} if name in _PATH_HINTS else {})
        for name in re.findall(r"{(\w+)}", route.path_format)
    ] + [given for given in operation.get("parameters", ()) if given["in"] != "path"]
    operation["summary"], _, operation["description"] = route.description.partition("\n\n")
    operation["operationId"] = route.name + "_of_version" * ("/versions/" in route.path)
    operation["tags"] = [role or "open", *filter(None, [route.requires.other])]


def _add_parameter_examples(
    operation: dict[str, Any], route: GuardedRoute, version: Version | None
) -> None:
    """Only those that are sure to work. The champion cannot be its own challenger."""
    examples = {"model": "scarf", "application_id": EXAMPLE_ID}
    if version and not route.path.endswith("/challenge"):
        examples["version"] = version.name
    for parameter in operation["parameters"]:
        if parameter["name"] in examples:
            parameter["example"] = examples[parameter["name"]]
