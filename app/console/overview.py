"""What an admin watches, and the stop switch."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

from starlette.responses import Response

from app.api.routers import models, monitoring
from app.console.chart import PERIODS, mix_chart
from app.console.queue import MOST_COUNTED
from app.console.visit import HOME, Visit, redirect
from app.errors import UnavailableError, log_fault
from app.review.schemas import QueueQuery
from scarf_core.drift.detection import LEAST_ROWS

Result = TypeVar("Result")


async def show_overview(visit: Visit) -> Response:
    """A part that fails is left out, since the stop switch is needed most when something has."""
    state, desk = visit.state, visit.state.desk

    def from_ledger() -> dict[str, Any]:
        everything = QueueQuery(limit=1)
        return {
            "oldest": next(iter(desk.queue(everything, visit.is_admin).referrals), None),
            "waiting": desk.count(everything, MOST_COUNTED + 1),
            "chart": mix_chart(state.ledger.database, visit.asked("period")),
        }

    await state.watcher.read_state()  # another worker may just have thrown the switch
    snapshot, ledger = await asyncio.gather(
        _or_none(monitoring.monitor(visit.name, state)),
        _or_none(state.on_ledger_thread(from_ledger)),
    )
    champion, history = state.watcher.champion, state.watcher.switch.state.history
    return await visit.show(
        "overview",
        version=champion.version if champion else None,
        switched=next((own for own in reversed(history) if own.action in ("halt", "resume")), None),
        snapshot=snapshot,
        ledger=ledger,
        periods=PERIODS,
        most=MOST_COUNTED,
        least_rows=LEAST_ROWS,
    )


async def confirm_halt(visit: Visit) -> Response:
    return await visit.show("switch", action="halt")


async def confirm_resume(visit: Visit) -> Response:
    return await visit.show("switch", action="resume")


async def halt(visit: Visit) -> Response:
    await models.halt(visit.name, visit.state)
    return redirect(f"{HOME}/overview")


async def resume(visit: Visit) -> Response:
    await models.resume(visit.name, visit.state)
    return redirect(f"{HOME}/overview")


async def _or_none(part: Awaitable[Result]) -> Result | None:
    try:
        return await part
    except Exception as error:
        if not isinstance(error, UnavailableError):
            log_fault("showing the overview", error)
        return None
