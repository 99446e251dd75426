"""`scarf halt` and `scarf resume`: the stop switch."""

from pathlib import Path

from app.cli.options import DEFAULT_STORE, StoreOption
from model_store.actor import actor
from scarf_core.errors import SettingsError


def halt(store: StoreOption = DEFAULT_STORE) -> None:
    """Refer every application to a person, until `scarf resume`."""
    _set_halted(store, True)
    print("Halted: every application is referred until you run `scarf resume`.")


def resume(store: StoreOption = DEFAULT_STORE) -> None:
    """Decide automatically again."""
    _set_halted(store, False)
    print("Resumed: applications are decided automatically.")


def _set_halted(store: Path, halted: bool) -> None:
    from model_store import ModelStore

    models = ModelStore(store)
    # In an emergency, a mistyped folder must not look like success.
    if not models.names() and not models.state().history:
        raise SettingsError(
            f"The store {store} has no model, so nothing was changed. "
            "Name the service's store with --store or SCARF_STORE."
        )
    models.set_halted(halted, actor())
