"""What an admin watches, the stop switch and the brake."""

import asyncio
from typing import Any

from starlette.responses import Response

from app.api.errors import status_of
from app.console.chart import PERIODS, mix_chart
from app.console.forms import whole_number
from app.console.queue import MOST_COUNTED
from app.console.visit import Visit, redirect
from app.errors import or_none
from app.review.schemas import QueueQuery
from model_store.errors import RefusedChangeError
from model_store.proposals import ProposedError, open_proposals
from model_store.state import Change, State
from scarf_core.drift.detection import LEAST_ROWS
from scarf_core.errors import SettingsError
from scarf_core.policy.ladder import BEYOND_THE_LADDER, STRESSES

RECENT_FAILURE_SECONDS = 600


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
    serving, snapshot, ledger = await asyncio.gather(
        or_none(product.health.require_ready(), "showing the overview"),
        or_none(product.health.overview(), "showing the overview"),
        or_none(product.on_ledger_thread(from_ledger), "showing the overview"),
    )
    champion, state = product.watcher.champion, product.watcher.switch.state
    failure = product.metrics.last_failure()
    failure = failure if failure and failure.seconds_ago < RECENT_FAILURE_SECONDS else None
    return await visit.show(
        "overview",
        version=champion.version if champion else None,
        switched=_last_switch(state),
        proposals=open_proposals(state),
        failure=failure,
        is_failing=not serving or bool(failure and not failure.has_recovered),
        is_ready=bool(serving),
        snapshot=snapshot,
        ledger=ledger,
        periods=PERIODS,
        most=MOST_COUNTED,
        least_rows=LEAST_ROWS,
    )


async def confirm_switch(action: str, visit: Visit, problem: str | None = None) -> Response:
    await visit.product.watcher.read_state()
    state = visit.product.watcher.switch.state
    shown = {"state": state, "switched": _last_switch(state), "problem": problem}
    return await visit.show("switch", 409 if problem else 200, action=action, **shown)


async def throw_switch(action: str, visit: Visit) -> Response:
    seen = _seen(visit)
    try:
        await visit.product.set_halted(action == "halt", visit.name, visit.form.get("reason"), seen)
    except ProposedError:
        return redirect(f"{visit.home}/models")
    except RefusedChangeError as error:
        return await confirm_switch(action, visit, str(error))
    return redirect(f"{visit.home}/overview")


async def show_brake(visit: Visit, problem: str | None = None, status: int = 200) -> Response:
    product = visit.product
    snapshot = await or_none(product.health.overview(), "showing the brake")
    await product.watcher.read_state()
    shown = {
        "snapshot": snapshot,
        "state": product.watcher.switch.state,
        "beyond": BEYOND_THE_LADDER,
    }
    return await visit.show("brake", status, problem=problem, **shown)


async def set_brake(visit: Visit) -> Response:
    chosen = visit.form.get("stress")
    stresses = {f"{stress:g}": stress for stress in (*STRESSES, BEYOND_THE_LADDER)}
    try:
        if chosen != "off" and chosen not in stresses:
            raise SettingsError("Choose a setting for the brake.")
        asked = stresses.get(chosen), visit.name, visit.form.get("reason"), _seen(visit)
        await visit.product.set_brake(*asked)
    except ProposedError:
        return redirect(f"{visit.home}/models")
    except (RefusedChangeError, SettingsError) as error:
        return await show_brake(visit, str(error), status_of(error))
    return redirect(f"{visit.home}/brake")


def _seen(visit: Visit) -> int:
    """How much history the form's page showed, so that it lifts no halt or brake unseen."""
    return whole_number(visit.form.get("seen", ""))


def _last_switch(state: State) -> Change | None:
    return next(
        (change for change in reversed(state.history) if change.action in ("halt", "resume")), None
    )
