"""The routes of a service with several products that are about them all."""

import asyncio

from fastapi import APIRouter

from app.api import schemas
from app.api.dependencies import DecideRole, WholeService
from app.api.errors import problems
from app.api.routing import GuardedRoute
from app.api.service import prefix_of
from app.errors import or_none
from app.product.product import Product

router = APIRouter(route_class=GuardedRoute)


@router.get("/products")
async def list_products(_: DecideRole, service: WholeService) -> schemas.Products:
    """The products, each with its path, champion and readiness"""
    return schemas.Products(products=await asyncio.gather(*map(_entry, service.products.values())))


@router.get("/health/ready", responses=problems({503: "No product is ready."}))
async def ready(service: WholeService) -> schemas.Alive:
    """Whether any product can decide"""
    await service.require_ready()
    return schemas.Alive(status="ready")


async def _entry(product: Product) -> schemas.ProductEntry:
    is_ready = bool(await or_none(product.health.require_ready(), "checking readiness"))
    champion = product.watcher.champion
    return schemas.ProductEntry(
        name=product.name,
        path=prefix_of(product),
        champion=champion.version.name if champion else None,
        halted=product.watcher.halted,
        ready=is_ready,
    )
