"""`scarf halt` and `scarf resume`."""

from pathlib import Path

from app.cli.models import require_a_model
from app.cli.options import DEFAULT_STORE, StoreOption
from model_store.state import actor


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
    require_a_model(models)
    models.set_halted(halted, actor())
