"""A matrix has no names, so its caller may still follow an earlier champion's order of columns."""

from functools import lru_cache

from app.errors import RequestError
from model_store import ModelStore, Version
from model_store.errors import StoreError
from model_store.state import Change, State


def require_one_order(store: ModelStore, state: State, served: Version) -> None:
    """For a path with no version. A matrix of another width is refused by its shape anyway."""
    order = tuple(served.model.schema.sent)
    for change in state.history:
        if change.version in (None, served.name) or change.action not in ("promote", "rollback"):
            continue
        try:
            other = _order_after(store, change)
        except StoreError:
            raise _refusal(served, f"{change.version}'s order cannot be read") from None
        if len(other) == len(order) and other != order:
            raise _refusal(served, f"{change.version} took them in another order")


@lru_cache(maxsize=4096)
def _order_after(store: ModelStore, change: Change) -> tuple[str, ...]:
    """Kept by the change and not by the name, since a restored store can give a name twice."""
    return tuple(store.outline(change.version).schema.sent)


def _refusal(served: Version, cause: str) -> RequestError:
    return RequestError(
        f"A matrix does not name its columns, and {cause}. Follow the order in {served.name}'s "
        f"metadata and put /versions/{served.name} before /infer in the path, or send one input "
        "for each feature, by name.",
        "inputs",
    )
