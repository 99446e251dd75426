"""The products that a service is given, each with a store and a ledger of its own."""

import logging
import re
from collections.abc import Hashable, Iterable, Mapping
from contextlib import closing
from pathlib import Path

from app.errors import LedgerUnavailableError, WrongLedgerError
from app.ledger.database import Database
from app.ledger.ownership import LEDGER_FILE, Link, read_link, write_link
from app.settings import Settings
from scarf_core.errors import SettingsError

ALONE = ""  # the name of the one product of a service that was given only a store
NAME = "[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
MOST_PRODUCTS = 100
Stores = Mapping[str, Path]  # by product


def log_of(product: str) -> logging.Logger:
    """Its lines name the product."""
    return logging.getLogger(f"scarf.{product}" if product else "scarf")


def read_products(entries: Iterable[str]) -> Stores:
    """From entries such as `cards=stores/cards`."""
    stores: dict[str, Path] = {}
    for entry in entries:
        name, _, folder = map(str.strip, entry.partition("="))
        if not (re.fullmatch(NAME, name) and folder):
            raise SettingsError(
                f"{entry[:100]!r} does not give a product. Write NAME=FOLDER, such as "
                "cards=stores/cards, where a name has up to 40 letters, digits, - or _."
            )
        if name.lower() in map(str.lower, stores):
            raise SettingsError(f"Two products have the name {name}. Give each its own.")
        if len(stores) == MOST_PRODUCTS:
            raise SettingsError(f"One service takes at most {MOST_PRODUCTS} products.")
        stores[name] = Path(folder).expanduser()
    _require_apart({name: _identity(folder) for name, folder in stores.items()}, "store")
    return stores


def prepare_ledgers(stores: Stores, settings: Settings) -> None:
    """A wrong setting stops the launch. A ledger that is only out of order does not."""
    if ALONE not in stores:
        _assign_ledgers(stores, settings)
    for name, folder in stores.items():
        with closing(Database.configured(folder, settings, "claim")) as database:
            try:
                database.prepare()
            except LedgerUnavailableError as error:
                if isinstance(error, WrongLedgerError) or (database.is_sqlite and name == ALONE):
                    raise
                log_of(name).warning("%s It is not ready until it can be.", error)


def _assign_ledgers(stores: Stores, settings: Settings) -> None:
    """Ties each store to a ledger, so that workers and commands then find it by the store alone."""
    tied = {name: link for name, folder in stores.items() if (link := read_link(folder))}
    is_default_free = all(
        link.database == "sqlite" or link.postgres_schema for link in tied.values()
    )
    new = {
        name: _first_ledger(name, folder, settings, is_default_free)
        for name, folder in stores.items()
        if name not in tied and settings.database_url
    }

    def place(name: str) -> Hashable:
        link = (tied | new).get(name)
        if link and link.database == "postgresql":
            return "schema", link.postgres_schema
        return _identity(stores[name] / LEDGER_FILE)

    _require_apart({name: place(name) for name in stores}, "ledger")
    for name, link in new.items():
        if link.database == "sqlite":
            write_link(stores[name], link)
            log_of(name).info("It keeps its SQLite ledger, which holds its decisions.")
        else:
            with closing(Database.configured(stores[name], settings, "claim", link)) as database:
                database.prepare()


def _first_ledger(name: str, folder: Path, settings: Settings, is_default_free: bool) -> Link:
    """The one that already holds its decisions, or else a new schema."""
    with closing(Database.configured(folder, settings)) as default:
        if is_default_free and default.holds_decisions():
            return Link(database="postgresql")
    on_sqlite = Link(database="sqlite")
    with closing(Database.configured(folder, settings, link=on_sqlite)) as local:
        if local.holds_decisions():
            return on_sqlite
    return Link(database="postgresql", postgres_schema=f"scarf_{name.lower()}")


def _identity(path: Path) -> Hashable:
    """Equal for any two ways to one file or folder."""
    return (
        (found.st_dev, found.st_ino) if path.exists() and (found := path.stat()) else path.resolve()
    )


def _require_apart(places: Mapping[str, Hashable], what: str) -> None:
    holders: dict[Hashable, str] = {}
    for name, place in places.items():
        if (first := holders.setdefault(place, name)) != name:
            how = " `scarf ledger attach --schema NAME` gives a copied store one." * (
                what == "ledger"
            )
            raise SettingsError(
                f"The products {first} and {name} have one {what}. Give each its own.{how}"
            )
