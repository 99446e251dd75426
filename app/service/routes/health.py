"""Liveness and readiness, which need no token."""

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


ENDPOINTS = (
    Endpoint("GET", "/health/live", live, None, shapes.Alive),
    Endpoint("GET", "/health/ready", ready, None, shapes.Ready, problems={503: "Not ready."}),
)
