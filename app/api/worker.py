"""One worker: its parts, and the HTTP server in front of them."""

import asyncio
import logging
import os
import resource
import socket
from collections.abc import Callable
from functools import partial
from typing import cast

import uvicorn
import uvloop

from app import limits
from app.api.application import build_application
from app.api.connections import Connection, Connections
from app.api.service import Service

RESERVED_DESCRIPTORS = 192  # for imports, and whatever else is not a caller's
PRODUCT_DESCRIPTORS = 64  # for its store, its ledger and a recalibration
log = logging.getLogger("scarf")


class Worker:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._connections = Connections(_room_for(service), service.budget)
        config = uvicorn.Config(
            build_application(service),
            http=cast(type[Connection], partial(Connection, self._connections, service)),
            backlog=limits.BACKLOG,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=limits.IDLE_SECONDS,
            timeout_graceful_shutdown=limits.DRAIN_SECONDS,
        )
        self._server = uvicorn.Server(config)

    def run(
        self, listener: socket.socket, on_warm: Callable[[], None], warm_first: bool = False
    ) -> None:
        """Until `stop`. With `warm_first`, it leaves all callers to other workers as it warms."""
        try:
            uvloop.run(self._serve(listener, on_warm, warm_first))
        finally:
            if self._service.log:  # a worker may end by its signal, with no exit handlers
                self._service.log.drain()

    def stop(self) -> None:
        self._server.should_exit = True

    async def _serve(
        self, listener: socket.socket, on_warm: Callable[[], None], warm_first: bool
    ) -> None:
        async def announce() -> None:
            await self._service.warm()
            log.info("Worker %d has started.", os.getpid())
            on_warm()

        async with self._service.running():
            announcing = asyncio.create_task(announce())
            sweeping = asyncio.create_task(self._connections.keep_sweeping())
            if warm_first:
                await announcing
            await self._server.serve([listener])
            announcing.cancel()
            sweeping.cancel()


def _room_for(service: Service) -> int:
    """Raises the limit on descriptors as far as is needed and allowed, and says how many fit."""
    connections = service.settings.max_connections
    reserved = RESERVED_DESCRIPTORS + PRODUCT_DESCRIPTORS * len(service.products)
    needed = connections + reserved
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    if allowed < needed:
        connections = max(allowed - reserved, allowed // 2)
        log.warning("With %d descriptors, a worker keeps %d connections.", allowed, connections)
    return connections
