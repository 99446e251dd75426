"""The entry point, which gathers the commands and keeps tracebacks away from users."""

import io
import os
import sys
from typing import Annotated, Any

import typer

from app.cli import (
    audit,
    backtest,
    backup,
    benchmark,
    brake,
    check_loss,
    compare,
    demo,
    inspect,
    ledger,
    models,
    monitor,
    offers,
    outcomes,
    portfolio,
    recalibrate,
    report,
    revise,
    score,
    serve,
    servicing,
    simulate,
    train,
    whatif,
)
from scarf_core.errors import ScarfError

INTERRUPTED, BROKEN_PIPE = 130, 141  # as a shell reports these signals
_DECIDE, _WATCH, _RECORDS = "Decide applications", "Watch the book", "Keep the records"
_JOBS: dict[str, list[Any]] = {
    "Try SCARF": [demo.demo, simulate.simulate, demo.traffic],
    "Build a model": [inspect.inspect, train.train, revise.revise, recalibrate.recalibrate],
    "Check a model": [report.report, backtest.backtest, whatif.whatif, compare.compare],
    _DECIDE: [serve.serve, score.score, models.halt, models.resume, brake.brake, offers.offers],
    _WATCH: [monitor.monitor, portfolio.portfolio],
    _RECORDS: [audit.audit, backup.backup],
    "Research from the papers": [benchmark.benchmark, check_loss.check_loss],
}
_GROUPS = (
    (_DECIDE, "models", "List, inspect, try, promote and roll back versions.", models.COMMANDS),
    (_WATCH, "outcomes", "Record what became of decisions.", outcomes.COMMANDS),
    (_WATCH, "servicing", "Record how loans are being paid.", servicing.COMMANDS),
    (
        _RECORDS,
        "ledger",
        "Export, replay, erase, purge, migrate, seal and verify the ledger.",
        ledger.COMMANDS | audit.COMMANDS,
    ),
)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does, in any locale
    try:
        try:
            build_cli()()
        finally:
            sys.stdout.flush()
    except ScarfError as error:
        print(f"Error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        # Python flushes once more on the way out, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BROKEN_PIPE)


def build_cli() -> typer.Typer:
    # Plain tracebacks show no local variables, which may hold applicants' values.
    cli = typer.Typer(name="scarf", no_args_is_help=True, pretty_exceptions_enable=False)
    cli.callback()(_scarf)
    for job, commands in _JOBS.items():
        for command in commands:
            cli.command(rich_help_panel=job)(command)
    for job, name, purpose, verbs in _GROUPS:
        group = typer.Typer(help=purpose, no_args_is_help=True)
        for verb, action in verbs.items():
            group.command(verb)(action)
        cli.add_typer(group, name=name, rich_help_panel=job)
    return cli


def _print_release(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"scarf {version('scarf-decisions')}")
        raise typer.Exit


def _scarf(
    release: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_release, is_eager=True, help="Print SCARF's version."
        ),
    ] = False,
) -> None:
    """Approve, decline or refer loan applications, within certified risk limits."""
