"""Immutable model versions on disk, and which one is champion."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["ModelStore", "Version"]

if TYPE_CHECKING:
    from model_store.store import ModelStore
    from model_store.version import Version
else:
    # Imported on first use, so that `scarf --help` does not wait for Numba.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(name)
        return getattr(import_module("model_store.store"), name)
