"""What a route may ask for in its signature."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from pydantic import BaseModel
from starlette.types import Scope

from app.api.auth import Role
from app.api.middleware import call_of
from app.api.service import Service
from app.product.product import Product


@dataclass(frozen=True)
class Requires:
    """Admits a role, or else the `other`, and gives the caller's name for the record."""

    role: Role | None
    other: Role | None = None

    async def __call__(self, request: Request) -> str:
        return self.admit(request.scope)

    def admit(self, scope: Scope) -> str:
        return call_of(scope).admit(self.role, self.other)


@dataclass(frozen=True)
class Unparsed:
    """The bytes of a body that is published as `model`, for a route that checks them itself."""

    model: type[BaseModel]

    async def __call__(self, request: Request) -> bytes:
        return await request.body()


async def _product(request: Request) -> Product:
    return call_of(request.scope).product


async def _service(request: Request) -> Service:
    return call_of(request.scope).service


async def _is_admin(request: Request) -> bool:
    return "admin" in call_of(request.scope).caller.roles


CalledProduct = Annotated[Product, Depends(_product)]
WholeService = Annotated[Service, Depends(_service)]
IsAdmin = Annotated[bool, Depends(_is_admin)]
DecideRole = Annotated[str, Depends(Requires("decide"))]
OutcomesRole = Annotated[str, Depends(Requires("outcomes"))]
ReviewRole = Annotated[str, Depends(Requires("review"))]
AdminRole = Annotated[str, Depends(Requires("admin"))]
