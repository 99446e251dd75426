"""What a seal commits to. Stored seals rest on all of this, so none of it may change."""

import hashlib
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from app.ledger import tables
from app.ledger.paging import Query

SALT_BYTES = 16
BEFORE_ALL = -(2**63)  # of sequences
FIRST_LINK = "0" * 64
_LEAF = struct.Struct(">qq32s32s")


class Leaf(NamedTuple):
    """One row, and the `decision` that it belongs to.

    `personal` is keyed with a salt of its own. Once that is destroyed, no guess can be tested.
    """

    sequence: int
    decision: int
    lasting: bytes
    personal: bytes


class _ExactFloat(sa.TypeDecorator[str]):
    """As JSON, an infinity would pass for a null."""

    impl, cache_ok = sa.Double, True

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else repr(value)


class _ExactTruth(sa.TypeDecorator[Any]):
    """SQLite would store other values too, which Python and SQL do not read alike."""

    impl, cache_ok = sa.types.NullType, True

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return bool(value) if value in (0, 1) else value


_TRUTHS = "outdated", "correction", "closed", "charged_off"
_READ_AS = {"loss": _ExactFloat, "amount": _ExactFloat, **dict.fromkeys(_TRUTHS, _ExactTruth)}


class Layout:
    """A table's columns: its sequence, its decision's, those that last and the erasable ones.

    `added` is an erasable one that older seals lack, so it is hashed only where it has a value.
    """

    def __init__(
        self, table: sa.Table, decision: str, lasting: str, personal: str = "", added: str = ""
    ) -> None:
        self.table, self.noun = table, table.name.removesuffix("s")
        self.personal = [*personal.split(), *added.split()]
        self._has_added = bool(added)
        kept = ["sequence", decision, *lasting.split()]
        self._split = len(kept)
        columns = (table.c[name] for name in (*kept, *self.personal))
        self.query: Query = sa.select(
            *(sa.type_coerce(c, _READ_AS[c.name]) if c.name in _READ_AS else c for c in columns)
        )

    def leaf(self, row: Sequence[Any], salt: bytes) -> tuple[int, int, bytes, bytes]:
        # `repr` is for a value of the wrong type, which SQLite would store.
        lasting = orjson.dumps(row[: self._split], default=repr)
        end = -1 if self._has_added and row[-1] is None else None
        personal = orjson.dumps(row[self._split : end], default=repr)
        keyed = hashlib.blake2b(personal, key=salt, digest_size=32)
        return row[0], row[1], hashlib.sha256(lasting).digest(), keyed.digest()


LAYOUTS = {
    layout.table.name: layout
    for layout in (
        Layout(
            tables.decisions,
            "sequence",
            "decided_at decision_id model_version model_checksum decision position",
            "application_id customer_id request_key request_digest features reply erased_at"
            " erased_by",
        ),
        Layout(
            tables.outcomes,
            "decision_sequence",
            "recorded_at recorded_by outcome observed_at outdated correction",
            "loss",
        ),
        Layout(
            tables.verdicts,
            "decision_sequence",
            "recorded_at reviewer verdict",
            "application_id reasons note",
            added="amount",
        ),
        Layout(
            tables.events, "sequence", "at kind actor reason details origin verdict_sequence covers"
        ),
        Layout(
            tables.servicing,
            "decision_sequence",
            "recorded_at recorded_by as_of days_past_due closed charged_off correction",
            "loss",
        ),
        Layout(
            tables.notices, "decision_sequence", "issued_at issued_by verdict_number", "content"
        ),
    )
}


def pack_leaves(layout: Layout, rows: Sequence[Sequence[Any]], salts: bytes) -> bytes:
    pairs = zip(rows, salts_in(salts), strict=True)
    return b"".join([_LEAF.pack(*layout.leaf(row, salt)) for row, salt in pairs])


def leaves_in(packed: bytes) -> Iterator[Leaf]:
    return map(Leaf._make, _LEAF.iter_unpack(packed))


def salts_in(packed: bytes) -> list[bytes]:
    return [packed[at : at + SALT_BYTES] for at in range(0, len(packed), SALT_BYTES)]


def link(before: str, sequence: int, sealed_at: int, table: str, last: int, leaves: bytes) -> str:
    """A seal's digest, which depends on every seal before it. The salts are no part of it."""
    header = orjson.dumps([before, sequence, sealed_at, table, last], default=repr)
    return hashlib.sha256(header + leaves).hexdigest()
