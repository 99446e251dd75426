"""The worst-case regime's tables and plot."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from training.study.models.catalogue import TITLES
from training.study.output.plots import save_plot, with_legend
from training.study.output.tables import means, save_table

CASE = ["model", "guard", "budget"]
COSTS = {
    "honest_cost": "Figures are true",
    "shaded_cost": "All shade them to look safer",
    "worst_cost": "Each change is the costliest found",
}


def write_worst_case(path: Path, results: pd.DataFrame) -> None:
    save_table(results, path / "worst_case.csv")
    pooled = means(results, CASE)
    save_table(pooled, path / "worst_case_means.csv")
    save_plot(_cost_against_budget(pooled), path / "worst-case.png")


def _cost_against_budget(pooled: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    colours = {name: f"C{at}" for at, name in enumerate(pooled["model"].unique())}
    for axes, (name, title) in zip(figure.subplots(1, 3, sharey=True), COSTS.items(), strict=True):
        for (model, guard), line in pooled[pooled["figure"] == name].groupby(["model", "guard"]):
            label = f"{TITLES[str(model)]}, {'with' if guard else 'without'} the guard"
            style = "o-" if guard else "o--"
            axes.plot(line["budget"], line["mean"], style, color=colours[model], label=label)
        axes.set(title=title, xticks=pooled["budget"].unique())
    figure.supxlabel("Budget, in rank-scaled units")
    figure.supylabel("Cost per application")
    return with_legend(figure)
