"""`scarf recalibrate`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from app.cli.policy_options import (
    Confidence,
    CostBadApproval,
    CostGoodDecline,
    CostReview,
    MaxBadRate,
    MaxError,
    MaxGoodDeclineRate,
    MaxReferralRate,
)
from app.cli.table_options import Decimal, Sheet
from model_store.actor import actor

if TYPE_CHECKING:
    from app.recalibration.evidence import Evidence
    from scarf_core.schema import Schema


def recalibrate(
    data: Annotated[
        Path | None,
        typer.Argument(help="Applications with outcomes. Without it, recorded outcomes are used."),
    ] = None,
    sample: Annotated[
        str, typer.Option(help="approved_only, or all_applicants if the file has no selection.")
    ] = "approved_only",
    outcome_horizon_days: Annotated[
        float | None, typer.Option(help="How old a decision must be for its outcome to count.")
    ] = None,
    cost_bad_approval: CostBadApproval = None,
    cost_good_decline: CostGoodDecline = None,
    cost_review: CostReview = None,
    max_error: MaxError = None,
    max_bad_rate: MaxBadRate = None,
    max_good_decline_rate: MaxGoodDeclineRate = None,
    max_referral_rate: MaxReferralRate = None,
    confidence: Confidence = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    version: Annotated[str | None, typer.Option(help="The parent, if not the champion.")] = None,
    promote: Annotated[bool, typer.Option("--promote", help="Make it the champion.")] = False,
    as_json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Refit calibration and policy on outcomes, as a child version.

    Costs and limits that are not given stay as the parent has them.
    """
    from app.cli.progress import plain_console, warn
    from app.cli.summary import guarantee, standing, warn_if_infeasible
    from app.recalibration import job
    from app.recalibration.shapes import Recalibration
    from app.service.strict_json import check_shape
    from app.settings import read_settings
    from model_store import ModelStore

    def given(**values: float | None) -> dict[str, float]:
        return {name: value for name, value in values.items() if value is not None}

    request = {
        "sample": sample.replace("-", "_"),
        "outcome_horizon_days": outcome_horizon_days,
        "costs": given(
            bad_approval=cost_bad_approval, good_decline=cost_good_decline, review=cost_review
        ),
        "limits": given(
            max_error=max_error,
            max_bad_rate=max_bad_rate,
            max_good_decline_rate=max_good_decline_rate,
            max_referral_rate=max_referral_rate,
            confidence=confidence,
        ),
        "promote": promote,
    }
    models = ModelStore(store)
    read_rows = None if data is None else lambda schema: _from_file(data, schema, decimal, sheet)
    asked = check_shape(Recalibration, request)
    result = job.run(models, read_settings(), asked, read_rows, actor(), version)
    child = models.summary(result["version"])
    warn_if_infeasible(child)
    warn(result["warnings"])
    if as_json:
        print(json.dumps(result, allow_nan=False))
        return
    lines = [*_comparison(result), "", "Guarantee", *guarantee(child.certificate)]
    plain_console().print("\n".join([*lines, "", standing(child, models)]))


def _from_file(path: Path, schema: "Schema", decimal: str | None, sheet: str | None) -> "Evidence":
    from app.cli.progress import warn
    from app.ledger.outcomes import NOT_BOOKED
    from app.recalibration.evidence import booked
    from training.labelled import read_labelled

    rows, labels, warnings = read_labelled(
        path, schema, (NOT_BOOKED, *schema.classes), decimal, sheet
    )
    warn(warnings)
    return booked(path.name, rows, labels - 1)


def _comparison(result: dict[str, Any]) -> Iterator[str]:
    comparison = result["comparison"]
    rows = (f"{count:,} {use.replace('_', ' ')}" for use, count in result["rows"].items() if count)
    yield f"Version {result['version']}, a child of {result['parent']}. Rows: {', '.join(rows)}."
    yield f"\nOn the {comparison['rows']:,} held-out rows, at the new version's costs"
    for side in (comparison["parent"], comparison["child"]):
        shares = ", ".join(f"{action} {share:.1%}" for action, share in side["shares"].items())
        yield f"  {side['version']}: cost per application {side['cost']:,.3f}; {shares}"
    yield f"  {comparison['changed_decisions']:,} decisions would change."
