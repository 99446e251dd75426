"""What a route may ask for in its signature."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from pydantic import BaseModel

from app.access.callers import Caller
from app.api.middleware import call_of
from app.api.service import Service
from app.product.product import Product
from app.settings import Role


@dataclass(frozen=True)
class Requires:
    """Has the route's guard admit a role, or else the `other`. It gives the caller's name."""

    role: Role | None
    other: Role | None = None

    async def __call__(self, request: Request) -> str:
        return call_of(request.scope).caller.name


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


async def _caller(request: Request) -> Caller:
    return call_of(request.scope).caller


async def _is_admin(request: Request) -> bool:
    return call_of(request.scope).caller.is_admin


CalledProduct = Annotated[Product, Depends(_product)]
WholeService = Annotated[Service, Depends(_service)]
WhoCalls = Annotated[Caller, Depends(_caller)]
IsAdmin = Annotated[bool, Depends(_is_admin)]
DecideRole = Annotated[str, Depends(Requires("decide"))]
OutcomesRole = Annotated[str, Depends(Requires("outcomes"))]
ReviewRole = Annotated[str, Depends(Requires("review"))]
DecideOrReviewRole = Annotated[str, Depends(Requires("decide", "review"))]
AdminRole = Annotated[str, Depends(Requires("admin"))]
