"""Opens the service's ledger for a command."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from scarf_core.errors import SettingsError

if TYPE_CHECKING:
    from app.ledger.decisions import Ledger

_PATIENCE_SECONDS = 600  # a command may scan the whole ledger, and no applicant is waiting


@contextmanager
def open_ledger(store: Path) -> Iterator["Ledger"]:
    from app.ledger.database import LEDGER_FILE, Database
    from app.ledger.decisions import Ledger
    from app.settings import read_settings

    settings = read_settings().model_copy(update={"ledger_timeout_seconds": _PATIENCE_SECONDS})
    if settings.database_url is None and not (store / LEDGER_FILE).exists():
        raise SettingsError(
            f"The store {store} has no ledger: `scarf serve` has never run on it. "
            "Name the service's store with --store, or its database with SCARF_DATABASE_URL."
        )
    with closing(Database.configured(store, settings)) as database:
        yield Ledger(database)
