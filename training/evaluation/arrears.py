"""The history of first arrears among the table's loans that a model would approve."""

from typing import Any

import numpy as np

from scarf_core.arrays import Floats, Hashes, Ints
from scarf_core.assessment import assess
from scarf_core.decision import apply_policy
from scarf_core.drift.arrears import ArrearsCounts, Reports, count_arrears
from scarf_core.features.fingerprints import model_part, row_hashes
from scarf_core.model import Model
from scarf_core.schema import BAD, GOOD, Schema
from training.data.files.typed import typed_source
from training.data.loan_table import EveryLoan, LoanTable
from training.data.row_coder import RowCoder
from training.families.assembly import Calibrated


def arrears_history(
    model: Model, table: LoanTable, calibrated: Calibrated, fitted: Hashes
) -> tuple[ArrearsCounts | None, dict[str, Any] | None]:
    """The counts, and what they cover. `fitted` hashes the rows that the model learnt from."""
    if table.servicing is None or table.every_loan is None:
        return None, None
    reports = table.servicing.reports
    serviced, loan = np.unique(reports.loan, return_inverse=True)
    rows, unread = coded_loans(table.every_loan, serviced, model.schema)
    risks = _risks_if_approved(model, rows, calibrated, fitted)
    risks[unread] = np.nan
    kept = ~np.isnan(risks[loan])
    counts = count_arrears(Reports._make(part[kept] for part in reports._replace(risk=risks[loan])))
    coverage = {
        "loans": len(table.every_loan.places.lines),
        "serviced": len(serviced),
        "approved": int(np.sum(~np.isnan(risks))),
        "rows_left_out": table.servicing.left_out,
    }
    return counts if len(counts.month) else None, coverage


def coded_loans(
    every: EveryLoan, chosen: Ints, schema: Schema, faults_are_gaps: bool = False
) -> tuple[Floats, list[int]]:
    columns = [every.columns[name] for name in schema.sent]
    cells = [column.distinct.take(column.index[chosen]) for column in columns]
    source = typed_source(schema.sent, [cells])._replace(separator=every.separator)
    rows, problems = RowCoder(source, schema, every.decimal).code(
        next(source.batches), faults_are_gaps
    )
    return rows, list(problems)


def _risks_if_approved(model: Model, rows: Floats, tuned: Calibrated, fitted: Hashes) -> Floats:
    """NaN for the rest. A fitting row takes its cross-fitted score, or else is left out.

    The model remembers which of those defaulted, so its own scores would flatter the history.
    """
    hashes, known = (row_hashes(model_part(model.schema, some)) for some in (rows, tuned.rows))
    order = np.argsort(known)
    twin = order[np.searchsorted(known[order], hashes).clip(max=len(known) - 1)]
    is_tuning = known[twin] == hashes
    prediction = model.family.predict(model.encoder.encode(rows)[0])
    for part, cross_fitted in zip(prediction, tuned.prediction, strict=True):
        part[is_tuning] = cross_fitted[twin[is_tuning]]
    scores = assess(model, rows, prediction)
    approved = apply_policy(model.layer.policy, scores).actions == GOOD
    approved &= is_tuning | ~np.isin(hashes, fitted)
    return np.where(approved, scores.expected.probabilities[:, BAD], np.nan)
