"""`scarf ledger`"""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import model_store  # which loads ModelStore, and so Numba, only on first use
from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption, WhyOption
from app.ledger import timestamps
from model_store.state import actor
from scarf_core.errors import ScarfError, SettingsError
from scarf_core.spelling import printable

if TYPE_CHECKING:
    from app.ledger.decisions import Ledger
    from app.ledger.ownership import Intent, Link
    from app.loans.retention import Kept

_PATIENCE_SECONDS = 600  # a command may scan the whole ledger, and no applicant is waiting
_KEPT: "dict[Kept, str]" = {
    "immature": "immature loan(s), which have not reached their horizon.",
    "open": "open referral(s). Give them a verdict, or set SCARF_REFERRAL_LAPSE_DAYS.",
    "doubtfully_dated": "doubtfully dated decision(s), which a wrong clock made look older.",
    "standing": "decision(s) with a recent verdict, or on which a kept application rests.",
}


@contextmanager
def open_ledger(
    store: Path, intent: "Intent" = "use", link: "Link | None" = None, creates: bool = False
) -> Iterator["Ledger"]:
    from app.ledger.database import Database
    from app.ledger.decisions import Ledger
    from app.settings import read_settings

    settings = read_settings().model_copy(update={"ledger_timeout_seconds": _PATIENCE_SECONDS})
    with closing(Database.configured(store, settings, intent, link)) as database:
        if database.is_absent and not (creates and model_store.ModelStore(store).names()):
            raise SettingsError(
                f"The store {store} has no ledger: `scarf serve` has never run on it. "
                "Name the service's store with --store, or its database with SCARF_DATABASE_URL."
            )
        yield Ledger(database)


@contextmanager
def open_record(store: Path) -> Iterator["Ledger"]:
    """With the store's changes in its audit log."""
    from app.ledger.events import log_store

    with open_ledger(store) as ledger:
        log_store(ledger.database, model_store.ModelStore(store))
        yield ledger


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
    flat: Annotated[
        bool,
        typer.Option("--flat", help="Write the booked loans as a table that `scarf train` reads."),
    ] = False,
    horizon_days: Annotated[
        float | None,
        typer.Option(min=0, max=36_500, metavar="N", help="The days that an outcome takes."),
    ] = None,
    version: MadeBy = None,
    since: Since = None,
    until: Until = None,
    reason: WhyOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write decisions in order, each with its request, reply, verdicts and outcome."""
    from app.cli.ledger_export import JSON_ENDINGS, write_records
    from app.ledger.events import NewEvent, log_event
    from app.loans.booking import superseded_approvals
    from app.loans.export import export_pages
    from app.loans.versions import DecidingVersions
    from app.settings import read_settings

    if flat and (out is None or out.suffix.lower() in JSON_ENDINGS):
        raise SettingsError("--flat writes a table. Give --out a .csv or .parquet file.")
    if horizon_days is None:
        horizon_days = read_settings().outcome_horizon_days
    versions = DecidingVersions(model_store.ModelStore(store), timestamps.now(), horizon_days)
    details = {"to": printable(out.name) if out else "standard output", "version": version}
    details |= {"since": timestamps.to_text(since), "until": timestamps.to_text(until)}
    with open_record(store) as ledger:
        log_event(ledger.database, NewEvent("export", actor(), reason, details))
        pages = export_pages(ledger.database, ledger.records(version, since, until), versions)
        if flat and out:
            from app.cli.flat_export import write_flat

            superseded = superseded_approvals(ledger.database)
            write_flat(pages, superseded, versions, versions.store.outline(version), out)
            return
        written = write_records(pages, out)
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

    with open_ledger(store) as ledger:
        result = decide_again(
            ledger.records(version, since, until), model_store.ModelStore(store), against
        )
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
    customer_id: Annotated[
        list[str] | None, typer.Option(help="Every application of this customer. Repeatable.")
    ] = None,
    application_id: Annotated[
        list[str] | None, typer.Option(help="Every decision on this application. Repeatable.")
    ] = None,
    decision_id: Annotated[list[str] | None, typer.Option(help="One decision. Repeatable.")] = None,
    reason: WhyOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Erase a person's data for good, keeping only that a decision was made, and its outcome."""
    from app.loans import retention

    if not (customer_id or application_id or decision_id):
        raise SettingsError(
            "Say whose data to erase, with --customer-id, --application-id or --decision-id."
        )
    with open_record(store) as ledger:
        is_known = any(ledger.find(given.lower()) for given in decision_id or [])
        erased = retention.erase(
            ledger.database,
            actor(),
            reason,
            customer_ids=customer_id or (),
            application_ids=application_id or (),
            decision_ids=decision_id or (),
        )
    print(json.dumps({"erased": erased}) if as_json else f"Erased {erased:,} decision(s).")
    if erased or is_known:
        return
    if not (customer_id or application_id):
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
    reason: WhyOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Delete decisions past a retention period for good, but for immature loans and open cases."""
    from app.cli.console import warn
    from app.loans import retention
    from app.loans.versions import DecidingVersions
    from app.settings import read_settings

    settings, now = read_settings(), timestamps.now()
    versions = DecidingVersions(model_store.ModelStore(store), now, settings.outcome_horizon_days)
    before, by = now - older_than_days * timestamps.DAY, actor() if yes else None
    with (open_record if yes else open_ledger)(store) as ledger:
        found = retention.purge(
            ledger.database, versions, before, settings.referral_lapse_days, by, reason
        )
    if found.stamped_ahead:
        ahead = f"{found.stamped_ahead:,} decision(s) are stamped in the future, and are kept."
        warn([f"{ahead} Check the clocks of this machine and of the replicas."])
    if as_json:
        kept = {why: found.kept[why] for why in _KEPT}
        print(json.dumps({"older": found.older, "purged": found.purged, "kept": kept}))
        return
    if yes:
        print(f"Purged {found.purged:,} decision(s).")
    else:
        print(
            f"{found.older:,} decision(s) are older than that. Add --yes to delete {found.due:,}."
        )
    for why, count in found.kept.items():
        print(f"Kept {count:,} {_KEPT[why]}")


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
