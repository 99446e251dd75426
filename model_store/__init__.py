"""Immutable model versions on disk, and which one is champion."""

from model_store.store import ModelStore
from model_store.version import Version

__all__ = ["ModelStore", "Version"]
