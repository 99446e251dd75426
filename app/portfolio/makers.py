"""What the page needs to know of the versions that decided."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from model_store import ModelStore, Version
from model_store.errors import StoreError
from scarf_core.schema import Schema


@dataclass(frozen=True, eq=False)
class Maker:
    """One that is not `stored` borrows its schema from the champion, as its outcomes did."""

    name: str
    stored: bool
    is_binary: bool
    schema: Schema | None
    amount: str | None
    horizon_days: float | None
    rule_texts: dict[str, str]
    review_catches: float | None


class Makers:
    """Loads each version once, and keeps none of its model. The arguments win over its own."""

    def __init__(self, store: ModelStore, horizon_days: float | None, amount: str | None) -> None:
        self._store, self._horizon_days, self._amount = store, horizon_days, amount
        self._known: dict[tuple[str, str | None], Maker] = {}

    def of(self, name: str, checksum: str | None, reply: dict[str, Any]) -> Maker:
        if (maker := self._known.get((name, checksum))) is None:
            maker = self._known[name, checksum] = self._find(name, checksum, reply)
        return maker

    def _find(self, name: str, checksum: str | None, reply: dict[str, Any]) -> Maker:
        own = self._store.find(name, checksum)
        # Release 1.0 recorded no checksum, so one version can come under two keys.
        for mark in own.summary.ledger_marks if own else ():
            if known := self._known.get((name, mark)):
                return known
        version = own or self._champion
        schema = version.model.schema if version else None
        horizon = self._horizon_days
        if horizon is None and version:
            horizon = version.summary.certificate.horizon_days
        looks_binary = (
            reply["decision"] in ("approve", "decline", "refer") and "probabilities" not in reply
        )
        rules = own.model.layer.credit_policy.rules if own else ()
        return Maker(
            name,
            own is not None,
            own.model.schema.is_binary if own else looks_binary,
            schema,
            self._amount or (schema.amount if schema else None),
            horizon,
            {rule.code: rule.text for rule in rules},
            own.model.layer.costs.review_catches if own else None,
        )

    @cached_property
    def _champion(self) -> Version | None:
        with suppress(StoreError):
            return self._store.load()
        return None
