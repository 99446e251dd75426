"""Which version made a decision."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any

import orjson

from app.loans.features import AmountReader, amount_reader
from app.loans.maturity import horizon_of, maturity_cutoff
from app.loans.status import Status, loan_status
from model_store import ModelStore
from model_store.errors import StoreError
from model_store.version import Outline, Version
from scarf_core.rules.formulas import Formulas
from scarf_core.schema import Schema


def find_version(store: ModelStore, name: str, checksum: str | None) -> Outline | None:
    """None if the store has lost it, or has given its name to another version."""
    with suppress(StoreError):
        # Release 1.0 recorded no checksum.
        version = _read_outline(store, name, checksum or store.checksum(name))
        if checksum in version.summary.ledger_marks:
            return version
    return None


def load_version(store: ModelStore, name: str, checksum: str | None) -> Version | None:
    """As `find_version`, but with the whole model, which is too large to keep."""
    with suppress(StoreError):
        if checksum in (version := store.load(name)).summary.ledger_marks:
            return version
    return None


def version_or_champion(store: ModelStore, name: str, checksum: str | None) -> Outline:
    """Outcomes outlive a retired version's folder, and the champion then stands in for it."""
    return find_version(store, name, checksum) or store.outline()


def horizons_in_use(store: ModelStore, chosen_days: float | None) -> set[float]:
    if chosen_days is not None:
        return {chosen_days}
    found = (horizon_of(version.summary, None) for version in readable_versions(store))
    return {days for days in found if days is not None}


def readable_versions(store: ModelStore) -> list[Outline]:
    found = []
    for name in store.names():
        with suppress(StoreError):
            found.append(_read_outline(store, name, store.checksum(name)))
    return found


def _borrowed_amount(store: ModelStore, schema: Schema) -> tuple[Schema, str | None]:
    """The newest version's amount that this schema's applications hold, and who can read it."""
    for other in (version.schema for version in reversed(readable_versions(store))):
        if amount := other.amount:
            if amount in schema.positions:
                return schema, amount
            behind = Formulas(other).inputs.get(amount, {amount}) - other.formulas.keys()
            if behind.issubset(schema.columns):
                return other, amount
    return schema, None


@lru_cache(maxsize=256)
def _read_outline(store: ModelStore, name: str, checksum: str) -> Outline:
    """Versions never change. A miss raises and is not cached, so a restored version is found."""
    if store.checksum(name) == checksum == (version := store.outline(name)).summary.checksum:
        return version
    raise StoreError(f"The store holds another version as {name}.")


@dataclass(frozen=True, eq=False)
class DecidingVersion:
    """How one version's decisions are read. `status` is `loan_status` for its schema.

    `stored` is None if the store has lost it. The schema and the horizon are then the champion's.
    `borrowed_amount` is the column that another version names, if this one names no amount.
    """

    name: str
    stored: Outline | None
    is_binary: bool
    schema: Schema | None
    amount: AmountReader | None
    borrowed_amount: str | None
    horizon_days: float | None
    cutoff: int | None
    status: Callable[[str, str | None, str | None, bool | None], Status]


@dataclass
class DecidingVersions:
    """For one pass over the ledger, in which every row is read as of the time `now`.

    A horizon or an amount's column that the user chose applies in place of each version's.
    """

    store: ModelStore
    now: int
    chosen_days: float | None
    amount: str | None = None
    _met: dict[tuple[str, str | None], DecidingVersion] = field(default_factory=dict)

    def of(self, name: str, checksum: str | None, reply: str) -> DecidingVersion:
        if (version := self._met.get((name, checksum))) is None:
            version = self._met[name, checksum] = self._meet(name, checksum, reply)
        return version

    def _meet(self, name: str, checksum: str | None, reply: str) -> DecidingVersion:
        stored = find_version(self.store, name, checksum)
        # A version that release 1.0 also served has rows with and without its checksum.
        for mark in stored.summary.ledger_marks if stored else ():
            if known := self._met.get((name, mark)):
                return known
        schema, days = None, self.chosen_days
        with suppress(StoreError):
            version = version_or_champion(self.store, name, checksum)
            schema, days = version.schema, horizon_of(version.summary, days)
        reading, borrowed = schema, None
        if schema and not (self.amount or schema.amount):
            with suppress(StoreError):
                reading, borrowed = _borrowed_amount(self.store, schema)
        return DecidingVersion(
            name,
            stored,
            stored.schema.is_binary if stored else _looks_binary(orjson.loads(reply)),
            schema,
            amount_reader(reading, self.amount or borrowed),
            borrowed,
            days,
            None if days is None else maturity_cutoff(self.now, days),
            cache(partial(loan_status, schema)),  # few cases, asked about for every row
        )


def _looks_binary(reply: dict[str, Any]) -> bool:
    return reply["decision"] in ("approve", "decline", "refer") and "probabilities" not in reply
