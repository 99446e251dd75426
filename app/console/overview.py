"""What an admin watches, and the stop switch."""

import asyncio
from typing import Any

from starlette.responses import Response

from app.console.chart import PERIODS, mix_chart
from app.console.queue import MOST_COUNTED
from app.console.visit import Visit, redirect
from app.errors import or_none
from app.review.schemas import QueueQuery
from scarf_core.drift.detection import LEAST_ROWS


async def show_overview(visit: Visit) -> Response:
    """A part that fails is left out, since the stop switch is needed most when something has."""
    product, review = visit.product, visit.product.review

    def from_ledger() -> dict[str, Any]:
        everything = QueueQuery(limit=1)
        return {
            "oldest": next(iter(review.queue(everything, visit.is_admin).referrals), None),
            "waiting": review.count(everything, MOST_COUNTED + 1),
            "chart": mix_chart(product.ledger.database, visit.asked("period")),
        }

    await product.watcher.read_state()  # another worker may just have thrown the switch
    snapshot, ledger = await asyncio.gather(
        or_none(product.health.overview(), "showing the overview"),
        or_none(product.on_ledger_thread(from_ledger), "showing the overview"),
    )
    champion, history = product.watcher.champion, product.watcher.switch.state.history
    return await visit.show(
        "overview",
        version=champion.version if champion else None,
        switched=next(
            (change for change in reversed(history) if change.action in ("halt", "resume")), None
        ),
        snapshot=snapshot,
        ledger=ledger,
        periods=PERIODS,
        most=MOST_COUNTED,
        least_rows=LEAST_ROWS,
    )


async def confirm_switch(action: str, visit: Visit) -> Response:
    return await visit.show("switch", action=action)


async def throw_switch(action: str, visit: Visit) -> Response:
    await visit.product.set_halted(action == "halt", visit.name, visit.form.get("reason"))
    return redirect(f"{visit.home}/overview")
