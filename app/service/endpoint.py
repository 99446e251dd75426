"""A route as data. From one `Endpoint` come its guards, its metrics and its documentation."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel
from starlette.types import Scope

from app.service.access import Role
from app.service.parts import Parts
from app.service.replies import Reply


@dataclass(slots=True)
class Call:
    """A request that has passed its route's token check and body limit."""

    parts: Parts
    scope: Scope
    caller: str
    body: bytes

    def path_value(self, name: str) -> str:
        return str(self.scope["path_params"][name])


@dataclass(frozen=True)
class Endpoint:
    """The handler's docstring documents the route, and it refuses by raising a `ScarfError`.

    `role` None is open to all. The body is read only if `max_body` is set. `request` and `reply`
    are published, not enforced: a handler checks its body, usually with `strict_json.parse_as`.
    `problems` gives the meaning of each error status that the role and the limit do not imply.
    """

    method: Literal["GET", "POST"]
    path: str
    handler: Callable[[Call], Awaitable[Reply]]
    role: Role | None
    reply: type[BaseModel] | None
    request: type[BaseModel] | None = None
    max_body: int = 0
    status: int = 200
    problems: Mapping[int, str] = field(default_factory=dict)
    parameters: tuple[dict[str, Any], ...] = ()


def header_values(scope: Scope, name: bytes) -> list[bytes]:
    return [value for key, value in scope["headers"] if key == name]
