"""The versions, the challenger and the proposals, and an admin's changes to them."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from starlette.responses import Response

from app import promotion
from app.api.errors import status_of
from app.console.forms import whole_number
from app.console.visit import Visit, redirect
from app.errors import or_none
from app.ledger.event_words import in_words
from app.ledger.events import latest_events, log_store
from model_store import ModelStore
from model_store.errors import DamagedVersionError, RefusedChangeError
from model_store.findings import TrackRecord
from model_store.objections import Acceptance, Objection
from model_store.proposals import ProposedError, all_proposals
from model_store.traffic import Calls
from model_store.version import Summary
from scarf_core.errors import SettingsError

PAGE_VERSIONS, PAGE_EVENTS = 10, 30
CLOSED_PROPOSALS = 3


class Listed(NamedTuple):
    """A version with its objections, or with the `problem` that keeps it from being read."""

    name: str
    summary: Summary | None = None
    record: TrackRecord | None = None
    objections: tuple[Objection, ...] = ()
    problem: str | None = None

    @classmethod
    def of(cls, store: ModelStore, name: str, calls: Calls | None = ()) -> "Listed":
        try:
            summary, found = store.summary(name), store.objections(name, calls)
            return cls(name, summary, store.track_record(summary), tuple(found))
        except DamagedVersionError as error:
            return cls(name, problem=str(error))


async def show_models(visit: Visit, problem: str | None = None, status: int = 200) -> Response:
    """The store's part is shown without the ledger, since a rollback may be needed then."""
    product, store, skipped = visit.product, visit.product.store, whole_number(visit.asked("skip"))

    def from_store() -> dict[str, Any]:
        state, names = store.state(), store.names()[::-1]
        proposals = all_proposals(state).values()
        return {
            "state": state,
            "versions": [Listed.of(store, name) for name in names[skipped:][:PAGE_VERSIONS]],
            "skip": skipped + PAGE_VERSIONS if names[skipped + PAGE_VERSIONS :] else None,
            "proposals": [proposal for proposal in proposals if not proposal.closed],
            "closed": [proposal for proposal in proposals if proposal.closed][
                : -CLOSED_PROPOSALS - 1 : -1
            ],
        }

    def from_ledger() -> list[dict[str, Any]]:
        log_store(database := product.ledger.database, store)
        before, has_verdicts = whole_number(visit.asked("before")), bool(visit.asked("verdicts"))
        found = latest_events(database, PAGE_EVENTS + 1, before, has_verdicts)
        return [event | {"words": in_words(event)} for event in found]

    await product.watcher.read_state()
    found, snapshot, events = await asyncio.gather(
        asyncio.to_thread(from_store),
        or_none(product.health.overview(), "showing the models"),
        or_none(product.on_ledger_thread(from_ledger), "showing the models"),
    )
    shown = {"snapshot": snapshot, "events": events, "most": PAGE_EVENTS, "problem": problem}
    return await visit.show("models", status, **found, **shown)


async def show_version(visit: Visit, problem: str | None = None, status: int = 200) -> Response:
    product, name = visit.product, visit.request.path_params["version"]

    def gather() -> dict[str, Any]:
        calls: Calls | None = ()
        with suppress(DamagedVersionError):
            calls = promotion.recent_calls(product.store, product.settings, name)
        return {"state": product.store.state(), "version": Listed.of(product.store, name, calls)}

    return await visit.show("version", status, problem=problem, **await asyncio.to_thread(gather))


async def change_version(visit: Visit) -> Response:
    """The form names the champion that its page showed, so that none is replaced unseen."""
    product, form, name = visit.product, visit.form, visit.request.path_params["version"]

    async def change() -> None:
        acceptance = Acceptance(form.getlist("accept"), form.get("reason", "").strip() or None)
        match form.get("action"):
            case "promote":
                await product.promote(name, visit.name, acceptance, form.get("champion", ""))
            case "rollback":
                await product.roll_back(visit.name, acceptance, name)
            case "challenge":
                await product.challenge(name, visit.name, _share(form.get("share", "")), acceptance)
            case "end_challenge":
                await product.end_challenge(visit.name, name)
            case _:
                raise SettingsError("Choose what to do with this version.")

    return await _attempt(visit, change(), show_version)


async def settle_proposal(visit: Visit) -> Response:
    product, number = visit.product, visit.request.path_params["proposal_id"]
    if visit.form.get("action") == "approve":
        return await _attempt(visit, product.approve(number, visit.name), show_models)
    return await _attempt(visit, product.reject(number, visit.name, None), show_models)


async def _attempt(
    visit: Visit, change: Awaitable[object], page: Callable[[Visit, str, int], Awaitable[Response]]
) -> Response:
    try:
        with suppress(ProposedError):  # the list then shows the proposal
            await change
    except (RefusedChangeError, DamagedVersionError, SettingsError) as error:
        return await page(visit, str(error), status_of(error))
    return redirect(f"{visit.home}/models")


def _share(percent: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(percent) / 100) <= 1:
            return round(share, 9)
    raise SettingsError("Give the challenger's share as a percentage, from 0 to 100.")
