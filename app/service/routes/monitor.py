"""What the monitor sees, as JSON and as metrics."""

import asyncio
from typing import TypeVar

from app.errors import UnavailableError
from app.faults import log_fault
from app.monitoring.gauges import champion_gauges, monitor_gauges, window_gauges
from app.monitoring.metrics import CONTENT_TYPE
from app.monitoring.monitor import Snapshot
from app.monitoring.probe import Probe
from app.service.endpoint import Call, Endpoint
from app.service.replies import Reply

Result = TypeVar("Result")


async def monitor(call: Call) -> Reply:
    """Drift, missingness and the certificate's live state"""
    return Reply((await call.parts.snapshot.ask()).model_dump_json().encode())


async def metrics(call: Call) -> Reply:
    """Prometheus metrics, summed over all workers"""
    parts = call.parts
    recent, snapshot = await asyncio.gather(
        _if_it_answers(parts.recent_counts), _if_it_answers(parts.snapshot)
    )
    gauges = [*champion_gauges(parts.watch), *window_gauges(recent), *monitor_gauges(snapshot)]
    return Reply(await asyncio.to_thread(parts.metrics.render, gauges), content_type=CONTENT_TYPE)


async def _if_it_answers(probe: Probe[Result]) -> Result | None:
    try:
        return await probe.ask()
    except Exception as error:
        if not isinstance(error, UnavailableError):
            log_fault("monitoring", error)
        return None


ENDPOINTS = (
    Endpoint("GET", "/monitor", monitor, "admin", Snapshot, problems={503: "No model or ledger."}),
    Endpoint("GET", "/metrics", metrics, None, None),
)
