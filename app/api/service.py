"""What one worker process holds: its products, and what they share."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from app.access.session_files import SessionFiles
from app.access.tokens import Access
from app.api.budget import Budget
from app.errors import UnavailableError, or_none
from app.monitoring.counts import Counts
from app.monitoring.logs import JsonLog
from app.monitoring.metrics import Metrics, render
from app.product.lineup import ALONE, Stores, settings_of
from app.product.product import Product
from app.settings import Settings

if TYPE_CHECKING:
    from app.access.provider import Provider


def prefix_of(product: Product | None) -> str:
    """What stands before the path of each of its routes."""
    return f"/products/{product.name}" if product and product.name else ""


class Service:
    """`counts` are by product, and shared with the other workers. `log` gets a line for each call.

    With several products, calls to none of them are counted under the name `ALONE`.
    """

    def __init__(
        self,
        stores: Stores,
        settings: Settings,
        on_loopback: bool,
        counts: Mapping[str, Counts] | None = None,
        log: JsonLog | None = None,
    ) -> None:
        self.settings, self.log = settings, log
        self.access, self.budget = Access(settings, on_loopback), Budget()
        self.budgets = {name: Budget(self.budget) for name in stores} | {ALONE: self.budget}
        self.metrics = {name: Metrics((counts or {}).get(name)) for name in self.budgets}
        self.products = {
            name: Product(name, folder, settings_of(name, settings), self.metrics[name])
            for name, folder in stores.items()
        }
        self.sessions = SessionFiles(stores.values(), 60 * settings.session_idle_minutes)
        self.provider: Provider | None = None
        if settings.oidc_issuer:
            from app.access import provider  # whose libraries most services do without

            self.provider = provider.Provider(settings)
        self._scraping: asyncio.Task[bytes] | None = None
        self.alone = self.products.get(ALONE)
        self.by_decide_path = {
            f"{prefix_of(product)}/decide".encode(): product for product in self.products.values()
        }

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            self.sessions.prepare()
            stack.callback(self.sessions.close)
            if self.provider:
                stack.push_async_callback(self.provider.close)
            for product in self.products.values():
                await stack.enter_async_context(product.running())
            yield

    async def warm(self) -> None:
        for product in self.products.values():
            await product.watcher.warm.wait()

    async def require_ready(self) -> None:
        """One ready product is enough, and no other's hung ledger delays the answer."""
        asked = [
            asyncio.ensure_future(or_none(product.health.require_ready(), "checking readiness"))
            for product in self.products.values()
        ]
        try:
            for answer in asyncio.as_completed(asked):
                if await answer:
                    return
        finally:
            for question in asked:
                question.cancel()
        raise UnavailableError("No product is ready. Each one's /health/ready says why.")

    async def scrape(self) -> bytes:
        """Callers share the one under way. They need no token, and must not take up the threads."""
        if self._scraping is None or self._scraping.done():
            self._scraping = asyncio.create_task(self._scrape())
        return await asyncio.shield(self._scraping)

    async def _scrape(self) -> bytes:
        found = await asyncio.gather(*(p.health.gauges() for p in self.products.values()))
        gauges = dict(zip(self.products, found, strict=True))
        return await asyncio.to_thread(render, self.metrics, gauges)
