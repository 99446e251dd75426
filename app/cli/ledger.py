"""`scarf ledger`"""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from app.ledger import timestamps
from model_store.state import actor
from scarf_core.errors import ScarfError, SettingsError

if TYPE_CHECKING:
    from app.ledger.decisions import Ledger
    from app.ledger.ownership import Intent, Link

_PATIENCE_SECONDS = 600  # a command may scan the whole ledger, and no applicant is waiting


@contextmanager
def open_ledger(
    store: Path, intent: "Intent" = "use", link: "Link | None" = None
) -> Iterator["Ledger"]:
    from app.ledger.database import Database
    from app.ledger.decisions import Ledger
    from app.settings import read_settings

    settings = read_settings().model_copy(update={"ledger_timeout_seconds": _PATIENCE_SECONDS})
    with closing(Database.configured(store, settings, intent, link)) as database:
        if database.is_absent:
            raise SettingsError(
                f"The store {store} has no ledger: `scarf serve` has never run on it. "
                "Name the service's store with --store, or its database with SCARF_DATABASE_URL."
            )
        yield Ledger(database)


def _moment(text: str) -> int:
    try:
        return timestamps.from_text(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


MadeBy = Annotated[str | None, typer.Option("--version", help="Only this version's decisions.")]
Since = Annotated[
    int | None, typer.Option(parser=_moment, metavar="TIME", help="From this UTC date or time.")
]
Until = Annotated[
    int | None, typer.Option(parser=_moment, metavar="TIME", help="Before this UTC date or time.")
]


def export(
    out: Annotated[
        Path | None,
        typer.Option(help="A .jsonl, .csv or .parquet file. Otherwise JSON lines are printed."),
    ] = None,
    version: MadeBy = None,
    since: Since = None,
    until: Until = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write decisions in order, each with its request, reply, verdicts and outcome."""
    from app.cli.ledger_export import write_records
    from app.loans.export import export_pages
    from app.loans.versions import DecidingVersions
    from app.settings import read_settings
    from model_store import ModelStore

    horizon_days = read_settings().outcome_horizon_days
    versions = DecidingVersions(ModelStore(store), timestamps.now(), horizon_days)
    with open_ledger(store) as ledger:
        records = ledger.records(version, since, until)
        written = write_records(export_pages(ledger.database, records, versions), out)
    print(f"Exported {written:,} decision(s).", file=sys.stderr)


def replay(
    against: Annotated[
        str | None, typer.Option(metavar="VERSION", help="A challenger to decide them with.")
    ] = None,
    version: MadeBy = None,
    since: Since = None,
    until: Until = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Decide recorded applications again. Fails if a decision's own version now differs."""
    from app.loans.replay import replay as decide_again
    from model_store import ModelStore

    with open_ledger(store) as ledger:
        result = decide_again(ledger.records(version, since, until), ModelStore(store), against)
    if as_json:
        print(json.dumps(result.describe()))
    else:
        print(
            f"{result.same:,} the same, {result.different:,} different, "
            f"{result.unreadable:,} unreadable, {result.erased:,} erased."
        )
        for (was, now), count in sorted(result.moves.items()):
            print(f"  {was} -> {now}: {count:,}")
        if result.reasons_not_compared:
            print(
                f"The reasons of {result.reasons_not_compared:,} were not compared, "
                "since an earlier release found them by another method."
            )
    if result.version_missing:
        raise ScarfError(
            f"{result.version_missing:,} decision(s) were made by a version that this store does "
            "not hold whole, though another may have its name. Restore it from a backup."
        )
    if against is None and (result.different or result.unreadable):
        raise ScarfError("Some decisions do not replay to their recorded answer. See --json.")


def erase(
    application_id: Annotated[
        list[str] | None, typer.Option(help="Every decision on this application. Repeatable.")
    ] = None,
    decision_id: Annotated[list[str] | None, typer.Option(help="One decision. Repeatable.")] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Erase one applicant's personal data for good, keeping only that a decision was made."""
    from app.ledger import retention

    if not application_id and not decision_id:
        raise SettingsError("Say whose data to erase, with --application-id or --decision-id.")
    with open_ledger(store) as ledger:
        erased = retention.erase(ledger.database, application_id or [], decision_id or [], actor())
        is_known = any(ledger.find(given.lower()) for given in decision_id or [])
    print(json.dumps({"erased": erased}) if as_json else f"Erased {erased:,} decision(s).")
    if erased or is_known:
        return
    if not application_id:
        raise ScarfError("No decision has that id. Check it, and the store.")
    # Erasure removes the id itself, so a repeat cannot be told from a wrong id.
    print(
        "No decision holds that id. Unless it was erased before, check it, and the store.",
        file=sys.stderr,
    )


def purge(
    older_than_days: Annotated[
        int, typer.Option(min=1, max=36_500, help="The retention period, in days.")
    ],
    yes: Annotated[
        bool, typer.Option("--yes", help="Delete them. Without this, they are only counted.")
    ] = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Delete decisions past a retention period for good, with their verdicts and outcomes."""
    from app.cli.console import warn
    from app.ledger import retention

    before = timestamps.now() - older_than_days * timestamps.DAY
    with open_ledger(store) as ledger:
        warn(retention.clock_warnings(ledger.database, before))
        count = (retention.purge if yes else retention.count_older)(ledger.database, before)
    if as_json:
        print(json.dumps({"older": count, "purged": count if yes else 0}))
    elif yes:
        print(f"Purged {count:,} decision(s).")
    else:
        print(f"{count:,} decision(s) are older than that. Add --yes to delete them.")


def migrate(store: StoreOption = DEFAULT_STORE) -> None:
    """Create or upgrade the ledger's tables, for a service whose own role may not."""
    from app.ledger.tables import REVISION

    with open_ledger(store, "claim") as ledger:
        ledger.database.prepare()
    print(f"The ledger has format {REVISION}.")


def attach(
    schema: Annotated[
        str | None, typer.Option(metavar="NAME", help="A PostgreSQL schema, made if it is new.")
    ] = None,
    sqlite: Annotated[bool, typer.Option("--sqlite", help="The file in the store.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Take the ledger even from another store.")
    ] = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Make the ledger at SCARF_DATABASE_URL the store's own, in place of any other.

    No decision is moved. Stop the service first.
    """
    from app.cli.models import store_in_use
    from app.ledger.ownership import SCHEMA_NAME, Link, read_link, write_link
    from app.settings import read_settings

    store_in_use(store)
    if sqlite and schema is None:
        write_link(store, Link(database="sqlite"))
        print(f"The store {store} now keeps its ledger in SQLite.")
        return
    if sqlite or read_settings().database_url is None:
        raise SettingsError("Either set SCARF_DATABASE_URL, or give --sqlite with no --schema.")
    if schema is not None and not re.fullmatch(SCHEMA_NAME, schema):
        raise SettingsError("--schema takes up to 63 letters, digits, - or _.")
    if schema is None and (before := read_link(store)):
        schema = before.postgres_schema
    link = Link(database="postgresql", postgres_schema=schema)
    with open_ledger(store, "take" if force else "attach", link) as ledger:
        ledger.database.prepare()
    where = f"the schema {schema}" if schema else "the default schema"
    print(f"The store {store} now keeps its ledger in PostgreSQL, in {where}.")


COMMANDS: dict[str, Callable[..., None]] = {
    "export": export,
    "replay": replay,
    "erase": erase,
    "purge": purge,
    "migrate": migrate,
    "attach": attach,
}
