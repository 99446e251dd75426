"""Liveness, readiness and metrics, which need no token."""

import asyncio

from app.errors import UnavailableError
from app.monitoring.metrics import CONTENT_TYPE, window_gauges
from app.service import shapes
from app.service.endpoint import Call, Endpoint
from app.service.replies import Reply, json_reply


async def live(_: Call) -> Reply:
    """Whether the process answers"""
    return json_reply({"status": "alive"})


async def ready(call: Call) -> Reply:
    """Whether a champion is loaded and the ledger can be written"""
    watch = call.parts.watch
    name = watch.require().version.name
    await call.parts.ledger_writable.ask()
    return json_reply(
        {"status": "ready", "model_version": name, "halted": watch.halted, "warning": watch.warning}
    )


async def metrics(call: Call) -> Reply:
    """Prometheus metrics, summed over all workers"""
    try:
        recent = await call.parts.recent_counts.ask()
    except UnavailableError:
        recent = None
    text = await asyncio.to_thread(call.parts.metrics.render, window_gauges(recent))
    return Reply(text, content_type=CONTENT_TYPE)


ENDPOINTS = (
    Endpoint("GET", "/health/live", live, None, shapes.Alive),
    Endpoint("GET", "/health/ready", ready, None, shapes.Ready, problems={503: "Not ready."}),
    Endpoint("GET", "/metrics", metrics, None, None),
)
