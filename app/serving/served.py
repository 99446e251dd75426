"""A version that is loaded and warm."""

from dataclasses import dataclass
from functools import cached_property

from app.loans.features import AmountReader, amount_reader
from model_store import Version
from scarf_core.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Served:
    version: Version
    scorer: Scorer

    @cached_property
    def amount(self) -> AmountReader | None:
        return amount_reader(self.version.model.schema)
