"""A version that is loaded and warm."""

from dataclasses import dataclass

from model_store import Version
from scarf_core.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Served:
    version: Version
    scorer: Scorer
