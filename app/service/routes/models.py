"""The champion, the versions and the stop switch. Each change is recorded with who and when."""

import asyncio

from app.catalogue import describe_state, describe_store
from app.service import shapes
from app.service.endpoint import Call, Endpoint
from app.service.replies import Reply, json_reply
from model_store.state import State

_NO_STORE = {503: "The store cannot be read or written."}


async def show_champion(call: Call) -> Reply:
    """The champion's version, features, costs and certificate"""
    watch = call.parts.watch
    return json_reply(watch.require().version.describe() | {"halted": watch.halted})


async def list_versions(call: Call) -> Reply:
    """Every version, and who changed the champion or the stop switch"""
    return json_reply(await asyncio.to_thread(describe_store, call.parts.store))


async def promote(call: Call) -> Reply:
    """Make a version the champion

    Every worker follows within two seconds. Only the command line can force an infeasible one.
    """
    name = call.path_value("version")
    return await _swap(call, await asyncio.to_thread(call.parts.store.promote, name, call.caller))


async def roll_back(call: Call) -> Reply:
    """Restore the previous champion"""
    return await _swap(call, await asyncio.to_thread(call.parts.store.rollback, call.caller))


async def halt(call: Call) -> Reply:
    """Refer every application"""
    return await _switch(call, halted=True)


async def resume(call: Call) -> Reply:
    """Decide automatically again"""
    return await _switch(call, halted=False)


async def _swap(call: Call, state: State) -> Reply:
    await call.parts.watch.read_state()
    await call.parts.watch.load_champion()
    return json_reply(describe_state(state))


async def _switch(call: Call, halted: bool) -> Reply:
    state = await asyncio.to_thread(call.parts.store.set_halted, halted, call.caller)
    await call.parts.watch.read_state()
    return json_reply(describe_state(state))


_REFUSED = _NO_STORE | {
    404: "There is no such version.",
    409: "The version is damaged or infeasible, or there is none to go back to.",
}
ENDPOINTS = (
    Endpoint(
        "GET",
        "/model",
        show_champion,
        "decide",
        shapes.ChampionModel,
        problems={503: "No model is loaded."},
    ),
    Endpoint("GET", "/models", list_versions, "admin", shapes.Catalogue, problems=_NO_STORE),
    Endpoint(
        "POST", "/models/{version}/promote", promote, "admin", shapes.LiveState, problems=_REFUSED
    ),
    Endpoint("POST", "/models/rollback", roll_back, "admin", shapes.LiveState, problems=_REFUSED),
    Endpoint("POST", "/halt", halt, "admin", shapes.LiveState, problems=_NO_STORE),
    Endpoint("POST", "/resume", resume, "admin", shapes.LiveState, problems=_NO_STORE),
)
