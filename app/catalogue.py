"""A store's versions and history, as the command line and the admin routes report them."""

from dataclasses import asdict
from typing import Any

from model_store import ModelStore
from model_store.errors import DamagedVersionError
from model_store.state import State


def describe_state(state: State) -> dict[str, Any]:
    return {
        "champion": state.champion,
        "previous": state.previous[-1] if state.previous else None,
        "halted": state.halted,
    }


def describe_store(store: ModelStore) -> dict[str, Any]:
    """A damaged version is listed with its `problem`, and hides no other."""
    state = store.state()
    versions = []
    for name in store.names():
        try:
            entry = store.summary(name).describe()
        except DamagedVersionError as error:
            entry = {"version": name, "problem": str(error)}
        versions.append(entry | {"champion": name == state.champion})
    history = [asdict(change) for change in state.history]
    return describe_state(state) | {"versions": versions, "history": history}
