"""Writes a study's tables, plots and summary."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from model_store.drafts import drafted_file
from scarf_core.schema import BAD, GOOD
from training.data import LoanTable
from training.study.design import Design
from training.study.models.catalogue import ABLATIONS, MODELS
from training.study.output import plots, tables
from training.study.output.summary import headline, summarise


class Study(NamedTuple):
    """Tidy tables, with a row for each model and seed and whatever else their columns name."""

    results: pd.DataFrame
    curves: pd.DataFrame
    choices: pd.DataFrame


def write_study(path: Path, study: Study, notes: Sequence[str], classes: Sequence[str]) -> str:
    """Returns the main table of costs."""
    results = tables.numeric(study.results)
    extended = tables.with_mean_of_four(results)
    means, compared = tables.means(extended, [*tables.CASE, "model"]), tables.comparisons(extended)
    curves = tables.means(study.curves, ["regime", "model", "coverage"])
    for name, table in {
        "results": results,
        "means": means,
        "comparisons": compared,
        "risk_coverage": curves,
        "tuning": study.choices,
    }.items():
        tables.save_table(table, path / f"{name}.csv")
    with drafted_file(path / "summary.md") as file:
        file.write(summarise(notes, classes, means, compared).encode())
    _draw(path, means, compared, curves)
    return headline(means, compared)


def write_worst_case(path: Path, results: pd.DataFrame) -> None:
    tables.save_table(results, path / "worst_case.csv")
    pooled = tables.means(results, ["model", "guard", "budget"])
    tables.save_table(pooled, path / "worst_case_means.csv")
    plots.save_plot(plots.cost_against_budget(pooled), path / "worst-case.png")


def describe(table: LoanTable, design: Design) -> list[str]:
    """What was run, for the head of the summary."""
    costs = design.settings.costs_for(len(table.schema.classes))
    mistakes = "; ".join(", ".join(map(str, row)) for row in costs.matrix) + " (truth by action)"
    if table.schema.is_binary:
        mistakes = (
            f"{costs.matrix[BAD][GOOD]} for a bad approval, {costs.matrix[GOOD][BAD]} for a good "
            "decline"
        )
    caps = (("fitting", design.subsample), ("certification or test", design.held_rows))
    return [
        f"Data: {table.source}, {len(table.labels):,} rows, SHA-256 {table.sha256}.",
        f"Seeds: {', '.join(map(str, design.seeds))}. Trees: {design.settings.trees}.",
        *(f"At most {rows:,} {part} rows." for part, rows in caps if rows),
        f"Own costs: {mistakes}, and {costs.review} for a review, which {costs.review_quality}.",
        *(["The worst-case regime is in worst-case.png."] if design.worst_case_models else []),
    ]


def _draw(path: Path, means: pd.DataFrame, compared: pd.DataFrame, curves: pd.DataFrame) -> None:
    plots.save_plot(plots.risk_coverage(curves), path / "risk-coverage.png")
    plots.save_plot(plots.by_limit(means), path / "limits.png")
    plain = compared.query("costs == 'own' and limit == 'none'")
    for name, group in (("models", list(MODELS)), ("ablations", list(ABLATIONS))):
        rows, file = plain[plain["model"].isin(group)], path / f"{name}.png"
        file.unlink(missing_ok=True)  # an earlier run may have had more models
        if len(rows):
            plots.save_plot(plots.differences(rows, "Own costs, no limit"), file)
