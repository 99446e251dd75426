"""`scarf recalibrate`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.models import store_to_change
from app.cli.options import (
    COST_FLAGS,
    CUTOFF_FLAGS,
    DEFAULT_STORE,
    LATER_FILE_FLAGS,
    LIMIT_FLAGS,
    JsonOption,
    PromoteOption,
    StoreOption,
    book_flags,
    with_flags,
)
from model_store.objections import Objection
from model_store.state import actor
from scarf_core.errors import SettingsError
from scarf_core.formats import share

if TYPE_CHECKING:
    from app.recalibration.evidence import Evidence
    from scarf_core.schema import Schema


@with_flags(
    COST_FLAGS, LIMIT_FLAGS, CUTOFF_FLAGS, LATER_FILE_FLAGS, book_flags("loss_given_default")
)
def recalibrate(
    data: Annotated[
        Path | None,
        typer.Argument(help="Applications with outcomes. Without it, recorded outcomes are used."),
    ] = None,
    sample: Annotated[
        str,
        typer.Option(
            help="approved_only, or all_applicants if no decision selected the file's rows."
        ),
    ] = "approved_only",
    outcome_horizon_days: Annotated[
        float | None,
        typer.Option(help="How many days old a loan must be for its outcome to count."),
    ] = None,
    as_of: Annotated[
        str | None,
        typer.Option(
            metavar="DATE", help="The day of the file's export, if after its latest date."
        ),
    ] = None,
    rules: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A TOML file with the new rules and required columns."),
    ] = None,
    version: Annotated[
        str | None, typer.Option(help="The version to recalibrate, if not the champion.")
    ] = None,
    promote: PromoteOption = False,
    as_json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
    **flags: Any,
) -> None:
    """Refit calibration and policy on outcomes, as a child version.

    Costs, limits, cut-offs and rules that are not given stay as the parent has them.
    """
    models = store_to_change(store)
    champion = models.state().champion  # first, since a rollback may come while the rest loads

    from app.bodies import validate
    from app.cli.console import print_result, warn
    from app.cli.summary import credit_policy, guarantee, next_step, savings
    from app.recalibration import job
    from app.recalibration.schemas import Recalibration
    from app.settings import read_settings
    from training.cost_flags import given_costs

    request = {
        "sample": sample.replace("-", "_"),
        "outcome_horizon_days": outcome_horizon_days,
        "as_of": as_of,
        "costs": given_costs(flags),
        "limits": {name: flags[name] for name in LIMIT_FLAGS if flags[name] is not None},
        "cutoffs": {name: flags[name] for name in CUTOFF_FLAGS if flags[name] is not None},
        "loss_given_default": flags["loss_given_default"],
        "promote": promote,
        **(_credit_policy(rules, models.outline(version).schema) if rules else {}),
    }
    read_rows = None if data is None else lambda schema: _from_file(data, schema, flags)
    asked = validate(Recalibration, request)
    result = job.run(models, read_settings(), asked, read_rows, actor(), champion, version)
    warn(result["warnings"])
    child = models.load(result["version"])
    objections = [Objection(**objection) for objection in result["objections"]]
    lines = [*_comparison(result), *savings(child.summary.test, child.model)]
    lines += [*credit_policy(child), "", "Guarantee", *guarantee(child.summary.certificate)]
    print_result(result, [*lines, "", next_step(child.name, objections, models)], as_json)
    if promote and not (result["promoted"] or result["proposal_id"]):
        raise typer.Exit(1)


def _credit_policy(path: Path, schema: "Schema") -> dict[str, Any]:
    """The file may be the one that training was given. Its other settings are not used."""
    from training.config import load_config

    given = load_config(path, {}).given
    for name, formula in given.get("derived", {}).items():
        if "".join(formula.split()) != "".join(schema.formulas.get(name, "").split()):
            raise SettingsError(
                f"{path} defines {name!r} otherwise than the version does, and a recalibration "
                "cannot change a derived field. Train again, or take it out of the file."
            )
    asked = {"rules": [asdict(rule) for rule in given["rules"]]} if "rules" in given else {}
    asked |= {"required": list(given["required"])} if "required" in given else {}
    if not asked:
        raise SettingsError(
            f"{path} has neither [[rules]] nor required. To remove every rule, write rules = []."
        )
    return asked


def _from_file(path: Path, schema: "Schema", flags: dict[str, Any]) -> "Evidence":
    from app.cli.console import warn
    from app.recalibration.evidence import Evidence
    from training.data.files.source import Layout
    from training.data.labelled import is_from_the_ledger, read_beside, read_labelled
    from training.data.named_labels import NamedLabels

    layout, named = Layout.of(flags), NamedLabels.of(flags["good"], flags["bad"])
    if is_from_the_ledger(path, schema, layout):
        raise SettingsError(
            f"{path.name} is an export of the ledger, and does not say which loans were approved "
            "under the brake. Leave the file out, and the ledger's own outcomes are used."
        )
    found = read_labelled(path, schema, flags["decimal"], layout, named)
    days, borrowers, losses, more = read_beside(
        path, schema, flags["decimal"], layout, flags["date"]
    )
    warn([*found.warnings, *more])
    return Evidence(path.name, found.rows, found.labels, {}, days, borrowers, losses).booked()


def _comparison(result: dict[str, Any]) -> Iterator[str]:
    comparison = result["comparison"]
    rows = (f"{count:,} {use.replace('_', ' ')}" for use, count in result["rows"].items() if count)
    yield f"Version {result['version']}, a child of {result['parent']}. Rows: {', '.join(rows)}."
    yield f"\nOn the {comparison['rows']:,} held-out rows, at the new version's costs"
    for side in (comparison["parent"], comparison["child"]):
        shares = ", ".join(f"{action} {share(part)}" for action, part in side["shares"].items())
        yield f"  {side['version']}: cost per application {side['cost']:,.3f}; {shares}"
    yield f"  {comparison['changed_decisions']:,} decisions would change."
