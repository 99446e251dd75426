"""The OpenAPI document, made from the endpoints that are served and the champion that is loaded."""

import importlib.metadata
import inspect
import re
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from app import limits
from app.service.access import Access
from app.service.endpoint import Endpoint
from app.service.model_shapes import narrow_to_version
from app.service.replies import PROBLEM_TYPE
from app.service.shapes import Problem
from model_store import Version

_SHAPES = "#/components/schemas/{model}"
_PATH_EXAMPLES = {"model": "scarf", "version": "v1"}


class _WithoutDefaults(GenerateJsonSchema):
    """A default only marks a field as optional here, and is no value that the service sends."""

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])


def build_document(
    endpoints: Sequence[Endpoint], access: Access, version: Version | None
) -> dict[str, Any]:
    used = [shape for e in endpoints for shape in (e.request, e.reply, Problem) if shape]
    _, definitions = models_json_schema(
        [(shape, "validation") for shape in dict.fromkeys(used)],
        ref_template=_SHAPES,
        schema_generator=_WithoutDefaults,
    )
    shapes = definitions["$defs"]
    if version is not None:
        narrow_to_version(shapes, version)
    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        operation = _operation(endpoint, access.needs_token(endpoint.role), shapes)
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation
    serving = f"The champion is {version.name}." if version else "No model is loaded yet."
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "SCARF",
            "version": importlib.metadata.version("scarf-decisions"),
            "description": f"Approves, declines or refers loan applications. {serving}",
        },
        "paths": paths,
        "components": {
            "schemas": shapes,
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, needs_token: bool, shapes: dict[str, Any]) -> dict[str, Any]:
    summary, _, description = (inspect.getdoc(endpoint.handler) or "").partition("\n\n")
    problems = {500: "An unexpected fault."}
    if needs_token:
        problems |= {401: "No known token.", 403: f"The token lacks the {endpoint.role} role."}
    if endpoint.max_body:
        problems |= {
            400: "The body is not strict JSON.",
            413: f"The body is over {limits.in_words(endpoint.max_body)}, or has too many items.",
            422: "A field is unknown or of the wrong kind.",
            503: "The service is at capacity.",
        }
    text = {"text/plain": {"schema": {"type": "string"}}}
    responses = {
        str(endpoint.status): {
            "description": HTTPStatus(endpoint.status).phrase,
            "content": _content(endpoint.reply) if endpoint.reply else text,
        }
    }
    for status, meaning in sorted({**problems, **endpoint.problems}.items()):
        responses[str(status)] = {
            "description": meaning,
            "content": _content(Problem, PROBLEM_TYPE),
        }
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        | ({"example": _PATH_EXAMPLES[name]} if name in _PATH_EXAMPLES else {})
        for name in re.findall(r"{(\w+)}", endpoint.path)
    ]
    operation = {
        "operationId": endpoint.handler.__name__ + "_of_version" * ("/versions/" in endpoint.path),
        "summary": summary,
        "description": description,
        "tags": [endpoint.role or "open"],
        "parameters": [*in_path, *endpoint.parameters],
        "responses": responses,
        "security": [{"bearer": []}] if needs_token else [],
    }
    if endpoint.request:
        content = _content(endpoint.request)
        for example in shapes[endpoint.request.__name__].get("examples", ()):
            content["application/json"]["example"] = example
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def _content(shape: type[BaseModel], media_type: str = "application/json") -> dict[str, Any]:
    return {media_type: {"schema": {"$ref": _SHAPES.format(model=shape.__name__)}}}
