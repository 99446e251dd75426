"""The products that a service is given, each with a store and a ledger of its own."""

import logging
import os
import re
from collections.abc import Hashable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path

from pydantic import SecretStr

import model_store
from app.errors import LedgerUnavailableError, WrongLedgerError
from app.ledger.database import Database
from app.ledger.ownership import LEDGER_FILE, LINK_FILE, Link, read_link, write_link
from app.settings import Settings
from model_store.errors import StoreError
from model_store.state import actor
from scarf_core.errors import SettingsError

ALONE = ""  # the name of the one product of a service that was given only a store
NAME = "[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
MOST_PRODUCTS = 100
_DEFAULT = Link(database="postgresql")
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


def settings_of(product: str, settings: Settings) -> Settings:
    """A product may have a database of its own, such as the one that it had as a service."""
    url = product and os.environ.get(f"SCARF_DATABASE_URL_{product.upper().replace('-', '_')}")
    return settings.model_copy(update={"database_url": SecretStr(url)}) if url else settings


def prepare_ledgers(stores: Stores, settings: Settings) -> None:
    """The launch stops if every product has the wrong ledger. One that is down does not stop it."""
    by_product = {name: settings_of(name, settings) for name in stores}
    if ALONE not in stores:
        _assign_ledgers(stores, by_product)
    faults = []
    for name, folder in stores.items():
        with closing(Database.configured(folder, by_product[name], "claim")) as database:
            try:
                database.prepare()
            except LedgerUnavailableError as error:
                if isinstance(error, WrongLedgerError) or (database.is_sqlite and name == ALONE):
                    faults.append(error)
                if len(faults) == len(stores):
                    raise faults[0] from None
                log_of(name).warning("%s The service is not ready until it can be used.", error)


def mark_second_approver(stores: Stores, settings: Settings) -> None:
    """Commands learn of the setting from the store, since their environment may lack it."""
    for name, folder in stores.items():
        try:
            model_store.ModelStore(folder).set_second_approver(settings.second_approver, actor())
        except StoreError as error:
            log_of(name).warning("Commands were not told whether changes need approval. %s", error)


def _assign_ledgers(stores: Stores, settings: Mapping[str, Settings]) -> None:
    """Ties each store to a ledger, so that workers and commands then find it by the store alone."""
    links: dict[str, Link] = {}
    for name, folder in stores.items():
        with suppress(WrongLedgerError):  # that product alone fails, when its ledger is used
            if link := read_link(folder):
                links[name] = link

    def place(name: str, link: Link | None) -> Hashable:
        if link and link.database == "postgresql":
            return settings[name].database_url, link.postgres_schema
        return _identity(stores[name] / LEDGER_FILE)

    taken = {place(name, link) for name, link in links.items()}
    new = {
        name: _first_ledger(name, folder, settings[name], place(name, _DEFAULT) not in taken)
        for name, folder in stores.items()
        if settings[name].database_url and not (folder / LINK_FILE).exists()
    }
    _require_apart({name: place(name, (links | new).get(name)) for name in stores}, "ledger")
    _require_apart({name: link.id for name, link in links.items() if link.id}, "ledger")
    for name, link in new.items():
        if link.database == "sqlite":
            write_link(stores[name], link)
            log_of(name).info("It keeps its SQLite ledger, which holds its decisions.")
            continue
        with closing(Database.configured(stores[name], settings[name], "claim", link)) as database:
            database.prepare()
        if link.postgres_schema:
            log_of(name).warning(
                "No decision of its store was found, so it starts a ledger in the schema %s.",
                link.postgres_schema,
            )


def _first_ledger(name: str, folder: Path, settings: Settings, is_default_free: bool) -> Link:
    """The one that already holds its decisions, or else a new schema."""
    with closing(Database.configured(folder, settings)) as default:
        if is_default_free and default.holds_decisions():
            return _DEFAULT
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
