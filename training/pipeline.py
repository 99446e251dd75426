"""From a loan table to a version that is ready to be published."""

from dataclasses import asdict, replace

import numpy as np
from threadpoolctl import threadpool_limits

from model_store.version import Provenance, Summary, Version, library_versions
from scarf_core.costs import LARGEST_SUM, Costs
from scarf_core.decision import decide
from scarf_core.drift.reference import DriftReference
from scarf_core.errors import DataError, SettingsError
from scarf_core.features.fingerprints import row_hashes
from scarf_core.metrics.performance import measure
from scarf_core.reasons.reference import complete_groups
from training.data import LoanTable
from training.data.split import Split, split_rows
from training.evaluation.cautions import budget_warnings, cautions, without_copies
from training.evaluation.gather import validate
from training.families.assembly import calibrate, certified
from training.families.base import FittingRows, Progress, fit_family, robustness_for, silent
from training.settings import Settings


def train(table: LoanTable, settings: Settings, progress: Progress = silent) -> Version:
    """The same table and settings give the same model, on any number of cores."""
    settings = settings.with_preset()
    settings.limits.check_classes(len(table.schema.classes))
    # Fail before the slow part.
    complete_groups(table.schema, settings.reasons)
    robustness_for(table.schema, settings)
    table = without_copies(table)
    split = split_rows(table.labels, table.dates, settings.seed, bool(settings.limits.given))
    # Threaded BLAS sums in an order that depends on the core count.
    with threadpool_limits(1, "blas"):
        data = fitting_rows(table, split, settings)
        fitted = fit_family(data, settings, progress)
        progress("Calibrating and certifying", 0, 1)
        calibrated = calibrate(data, fitted, settings)
        held = table.take(split.certification)
        model, certificate = certified(calibrated, held.rows, held.labels, settings)
        test = table.take(split.test)
        decisions = decide(model, test.rows)
        performance = measure(model, decisions, test.labels)
        validation = validate(model, table, split, data, fitted.sensitivities, decisions, settings)
        progress("Calibrating and certifying", 1, 1)
    provenance = Provenance(
        source=table.source,
        data_sha256=table.sha256,
        seed=settings.seed,
        parts={name: len(rows) for name, rows in split._asdict().items()},
        settings=asdict(settings)
        | {
            "chosen": fitted.choices | {"calibration": model.layer.calibrator.method},
            "test_part": "random" if table.dates is None else "latest",
        },
        libraries=library_versions(),
        warnings=(
            *table.warnings,
            *budget_warnings(model, calibrated.tuning),
            *cautions(settings, certificate, performance),
        ),
    )
    return Version(
        Summary(certificate, performance, provenance),
        model,
        DriftReference.fit(model, calibrated.tuning),
        fitted_rows=np.unique(row_hashes(data.rows)),
        certification_rows=np.unique(row_hashes(held.rows)),
        validation=validation,
    )


def fitting_rows(table: LoanTable, split: Split, settings: Settings) -> FittingRows:
    fitting = table.take(split.fitting)
    if len(np.unique(fitting.labels)) < 2:
        raise DataError(
            "The rows left for fitting hold one class only, since the latest loans are kept for "
            "testing. Use a table with both outcomes among its earlier loans."
        )
    costs = costs_of(fitting, settings)
    return FittingRows.prepare(table.schema, fitting.rows, fitting.labels, costs)


def costs_of(table: LoanTable, settings: Settings) -> Costs:
    schema = table.schema
    costs = settings.costs_for(len(schema.classes))
    if schema.amount is None:
        if costs.per_loan:
            raise SettingsError("A cost with a share needs `amount`, the column it is a share of.")
        return costs
    amounts = table.rows[:, schema.positions[schema.amount]]
    usable = amounts[(amounts >= 0) & (amounts <= LARGEST_SUM)]
    if not len(usable):
        raise DataError(f"The amount column {schema.amount!r} holds no amount of 0 or more.")
    return replace(costs, typical_amount=float(np.median(usable)))
