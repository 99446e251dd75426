"""The entry point, which gathers the commands and keeps tracebacks away from users."""

import os
import sys
from typing import Annotated

import typer

from app.cli import (
    backtest,
    backup,
    benchmark,
    check_loss,
    compare,
    demo,
    inspect,
    ledger,
    models,
    monitor,
    outcomes,
    portfolio,
    recalibrate,
    report,
    score,
    serve,
    simulate,
    stop_switch,
    train,
    whatif,
)
from scarf_core.errors import ScarfError

INTERRUPTED, BROKEN_PIPE = 130, 141  # as a shell reports these signals


def main() -> None:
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
    for command in (
        demo.demo,
        simulate.simulate,
        inspect.inspect,
        train.train,
        backtest.backtest,
        benchmark.benchmark,
        check_loss.check_loss,
        score.score,
        compare.compare,
        report.report,
        whatif.whatif,
        serve.serve,
        recalibrate.recalibrate,
        monitor.monitor,
        portfolio.portfolio,
        demo.traffic,
        stop_switch.halt,
        stop_switch.resume,
        backup.backup,
    ):
        cli.command()(command)
    for name, purpose, commands in (
        ("models", "List, inspect, try, promote and roll back versions.", models.COMMANDS),
        ("outcomes", "Record what became of decisions.", outcomes.COMMANDS),
        ("ledger", "Export, replay, erase, purge and migrate the ledger.", ledger.COMMANDS),
    ):
        group = typer.Typer(help=purpose, no_args_is_help=True)
        for verb, action in commands.items():
            group.command(verb)(action)
        cli.add_typer(group, name=name)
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
