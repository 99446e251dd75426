"""The study's pictures."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from model_store.drafts import drafted_file
from training.study.design import ALPHAS
from training.study.models.catalogue import MODELS, REFERENCE, TITLES
from training.study.output.summary import COST_TITLES, LEVEL
from training.study.output.tables import FOUR, REGIME_TITLES, ordered

ACROSS = 4
LINEAR_WITHIN = 5  # per cent; beyond it the axis is logarithmic
WORST_CASE_COSTS = {
    "honest_cost": "Figures are true",
    "shaded_cost": "All shade them to look safer",
    "worst_cost": "Each change is the costliest found",
}


def differences(compared: pd.DataFrame, title: str) -> Figure:
    """How much dearer than SCARF each model is, for one set of costs and one limit."""
    models = ordered(compared["model"], TITLES)
    figure, panels = _panels(compared, f"{title}: cost over SCARF's (filled if significant)")
    for axes, rows in panels:
        for _, row in rows[rows["scarf_cost"] > 0].iterrows():
            middle, low, high = (
                100 * row[k] / row["scarf_cost"] for k in ("difference", "low", "high")
            )
            place, colour = models.index(row["model"]), "C3" if middle > 0 else "C0"
            axes.plot([low, high], [place, place], color=colour)
            fill = colour if row["holm_p"] < LEVEL else "white"
            axes.plot(middle, place, "o", color=colour, markerfacecolor=fill)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_xscale("symlog", linthresh=LINEAR_WITHIN)
        ticks = (-100, -20, -5, 0, 5, 20, 100)
        axes.set_xticks(ticks, [f"{tick}%" for tick in ticks], fontsize=8)
        axes.minorticks_off()
        axes.set_yticks(range(len(models)), [TITLES[name] for name in models])
        axes.set_ylim(len(models) - 0.5, -0.5)
    figure.supxlabel(f"With 95% intervals. The scale is logarithmic beyond {LINEAR_WITHIN}%.")
    return figure


def risk_coverage(curves: pd.DataFrame) -> Figure:
    title = "Error among the most confident rows, with no gate (dotted: the limits)"
    figure, panels = _panels(curves, title)
    for axes, rows in panels:
        _lines(axes, rows, "coverage")
        for alpha in ALPHAS:
            axes.axhline(alpha, color="grey", linestyle=":", linewidth=0.8)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.supxlabel("Coverage")
    figure.supylabel("Kept-error")
    return _with_legend(figure)


def by_limit(means: pd.DataFrame) -> Figure:
    """The certified operating points, over the paper's four regimes if all were run."""
    regimes = ordered(means["regime"], REGIME_TITLES)
    regime = FOUR if FOUR in regimes else regimes[0]
    limited = means[(means["regime"] == regime) & (means["limit"] != "none")]
    limited = limited.assign(alpha=limited["limit"].astype(float))
    bases = ordered(limited["costs"], COST_TITLES)
    figure = Figure(figsize=(13, 0.6 + 3 * len(bases)), layout="constrained")
    figure.suptitle(f"At each kept-error limit: {REGIME_TITLES[regime]}")
    for row, basis in zip(figure.subplots(len(bases), 3, squeeze=False), bases, strict=True):
        for axes, name in zip(row, ("cost", "coverage", "kept_error"), strict=True):
            chosen = limited[(limited["costs"] == basis) & (limited["figure"] == name)]
            _lines(axes, chosen, "alpha", marker="o", markersize=3)
            axes.set(title=f"{COST_TITLES[basis]}: {name.replace('_', '-')}", xticks=ALPHAS)
        row[-1].plot(ALPHAS, ALPHAS, color="grey", linestyle=":")
    figure.supxlabel("Limit")
    return _with_legend(figure)


def cost_against_budget(pooled: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    colours = {name: f"C{at}" for at, name in enumerate(pooled["model"].unique())}
    panels = figure.subplots(1, 3, sharey=True)
    for axes, (name, title) in zip(panels, WORST_CASE_COSTS.items(), strict=True):
        for (model, guard), line in pooled[pooled["figure"] == name].groupby(["model", "guard"]):
            label = f"{TITLES[str(model)]}, {'with' if guard else 'without'} the guard"
            style = "o-" if guard else "o--"
            axes.plot(line["budget"], line["mean"], style, color=colours[model], label=label)
        axes.set(title=title, xticks=pooled["budget"].unique())
    figure.supxlabel("Budget, in rank-scaled units")
    figure.supylabel("Cost per application")
    return _with_legend(figure)


def _panels(rows: pd.DataFrame, title: str) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    """A panel for each regime, with that regime's rows."""
    regimes = ordered(rows["regime"], REGIME_TITLES)
    down = math.ceil(len(regimes) / ACROSS)
    across = math.ceil(len(regimes) / down)
    figure = Figure(figsize=(max(8, 2 + 2.8 * across), 0.8 + 3 * down), layout="constrained")
    figure.suptitle(title)
    grid = np.ravel(figure.subplots(down, across, sharey=True, squeeze=False))
    for axes in grid[len(regimes) :]:
        axes.remove()
    for axes, name in zip(grid, regimes, strict=False):
        axes.set_title(REGIME_TITLES[name])
    return figure, zip(grid, (rows[rows["regime"] == name] for name in regimes), strict=False)


def _lines(axes: Axes, means: pd.DataFrame, across: str, **style: Any) -> None:
    """A line for each model, and SCARF's interval."""
    for place, name in enumerate(MODELS):
        line = means[means["model"] == name].sort_values(across)
        if line.empty:
            continue
        look: dict[str, Any] = {"color": f"C{place - 1}", "linewidth": 1}
        if name == REFERENCE:
            look = {"color": "black", "linewidth": 2, "zorder": 3}
            axes.fill_between(line[across], line["low"], line["high"], color="0.88")
        axes.plot(line[across], line["mean"], label=TITLES[name], **look, **style)


def _with_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def save_plot(figure: Figure, path: Path) -> None:
    with drafted_file(path) as file:
        figure.savefig(file, format="png")
