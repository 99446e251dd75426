"""Which ledger is a store's own, so that no command and no service acts on another.

A SQLite ledger is a file in the store. A PostgreSQL ledger and its store share a random id, which
is in `ledger.json` and in the comment on the table of decisions.
"""

import re
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from app.errors import LedgerUnavailableError, WrongLedgerError
from model_store import ModelStore, files
from model_store.errors import StoreError

LEDGER_FILE, LINK_FILE = "ledger.sqlite3", "ledger.json"
SCHEMA_NAME = r"[A-Za-z0-9_-]{1,63}"
Intent = Literal["use", "claim", "attach", "take"]
_MARK = re.compile(r"SCARF ledger ([0-9a-f]{32})")
# Through JSON, since revision 0001 has no column of checksums.
_LATEST_VERSIONS = """SELECT DISTINCT model_version, to_jsonb(latest) ->> 'model_checksum'
    FROM (SELECT * FROM decisions ORDER BY sequence DESC LIMIT 100) AS latest"""
# Not by to_regclass, whose cache can miss a table that was made while this waited for the lock.
_COMMENT = """SELECT obj_description(oid, 'pg_class') FROM pg_class
    WHERE relname = 'decisions' AND pg_table_is_visible(oid)"""
_IS_BARRED = "SELECT NOT has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = :name"
_MAY_MARK = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'decisions'::regclass"


class Link(BaseModel):
    """Without `postgres_schema`, the ledger is in the database's default schema."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    database: Literal["sqlite", "postgresql"]
    postgres_schema: str | None = Field(default=None, pattern=f"^{SCHEMA_NAME}$")
    id: str | None = Field(default=None, pattern="^[0-9a-f]{32}$")


def read_link(store: Path) -> Link | None:
    try:
        return Link.model_validate_json((store / LINK_FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValidationError):
        raise WrongLedgerError(
            f"{store / LINK_FILE} cannot be read, so the store's ledger is not known. Restore the "
            "file from a backup, or remove it and run `scarf ledger attach`."
        ) from None


def write_link(store: Path, link: Link) -> None:
    try:
        store.mkdir(0o700, parents=True, exist_ok=True)
        files.replace_file(store / LINK_FILE, link.model_dump_json(indent=1).encode())
    except OSError as error:
        raise StoreError(f"The store {store} cannot be written: {error.strerror}.") from None


class Ownership:
    """A store's right to the PostgreSQL ledger of `link`.

    To `use` a ledger changes neither side. To `claim` one ties the two, if neither is tied yet. To
    `attach` one also parts the store from its old ledger, and to `take` one parts the ledger from
    its old store too.
    """

    def __init__(self, store: Path, link: Link, intent: Intent) -> None:
        self._store, self.link, self.intent = store, link, intent

    def check(self, connection: sa.Connection) -> bool:
        """Raises for a ledger that is not the store's. Says whether `claim` has work to do."""
        schema, stored = self.link.postgres_schema, read_link(self._store)
        if schema and connection.scalar(sa.text(_IS_BARRED), {"name": schema}):
            raise LedgerUnavailableError(f"its role lacks USAGE on the schema {schema}")
        mark, expected = _mark(connection), stored.id if stored else None
        if expected and mark == expected:
            return self.intent in ("attach", "take")
        versions = _latest_versions(connection)
        # With no version and no link there is no store, and only the URL names an untied ledger.
        is_used = mark or (versions and (stored or ModelStore(self._store).names()))
        is_foreign = (expected and mark) or (is_used and not self._holds_any(versions or []))
        if is_foreign and self.intent != "take":
            raise self._refusal("another store's ledger", " --force")
        if not is_foreign and not versions and self.intent in ("use", "claim"):
            # An empty ledger does for a store that has no other.
            on_sqlite = not stored and self.intent == "use" and (self._store / LEDGER_FILE).exists()
            if expected or on_sqlite or (stored and versions is None):
                raise self._refusal("no ledger of this store's", "")
        return self.intent != "use"

    def has_made_decisions(self, connection: sa.Connection) -> bool:
        return self._holds_any(_latest_versions(connection) or [])

    def create_schema(self, connection: sa.Connection) -> None:
        name = self.link.postgres_schema
        # IF NOT EXISTS would need the right to create one, even if it does exist.
        if name and connection.scalar(sa.text("SELECT current_schema()")) is None:
            connection.exec_driver_sql(f'CREATE SCHEMA "{name}"')

    def claim(self, connection: sa.Connection) -> None:
        """Under the ledger's lock. Only the tables' owner can mark them."""
        stored, mark = read_link(self._store), _mark(connection)
        expected = stored.id if stored else None
        # A folder with no version may be a slip of the hand, and must not lock the real store out.
        may_mark = ModelStore(self._store).names() and connection.scalar(sa.text(_MAY_MARK))
        if may_mark and self.intent == "claim":
            mark = mark or expected or secrets.token_hex(16)
        elif may_mark and (mark is None or mark != expected):
            mark = secrets.token_hex(16)
        elif not (self.link.postgres_schema or ModelStore(self._store).names()):
            return
        try:
            write_link(self._store, self.link.model_copy(update={"id": mark}))
        except StoreError:
            if self.intent != "claim" or self.link.postgres_schema:
                raise
            return  # a read-only store goes on being known by its versions
        if may_mark:
            connection.exec_driver_sql(f"COMMENT ON TABLE decisions IS 'SCARF ledger {mark}'")

    def _refusal(self, found: str, flag: str) -> WrongLedgerError:
        schema = self.link.postgres_schema
        where = f"the schema {schema}" if schema else "the default schema"
        return WrongLedgerError(
            f"At SCARF_DATABASE_URL, {where} holds {found}, so nothing was done for the store "
            f"{self._store}. Check --store and that variable. Only if it is to be this store's "
            f"ledger from now on, run `scarf ledger attach{flag}`."
        )

    def _holds_any(self, versions: list[tuple[str, str | None]]) -> bool:
        store = ModelStore(self._store)
        for name, checksum in versions:
            with suppress(StoreError):
                if checksum in store.summary(name).ledger_marks:
                    return True
        return False


def _mark(connection: sa.Connection) -> str | None:
    found = _MARK.fullmatch(connection.scalar(sa.text(_COMMENT)) or "")
    return found[1] if found else None


def _latest_versions(connection: sa.Connection) -> list[tuple[str, str | None]] | None:
    """None if there are no tables."""
    if not sa.inspect(connection).has_table("decisions"):
        return None
    return [(name, checksum) for name, checksum in connection.execute(sa.text(_LATEST_VERSIONS))]
