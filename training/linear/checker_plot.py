"""Draws where a loss puts its minimiser, and where the theorem needs it."""

from pathlib import Path

from matplotlib.figure import Figure

from model_store.drafts import drafted_file
from scarf_core.errors import SettingsError
from training.linear.checker import LossCheck

SUFFIXES = (".png", ".svg", ".pdf")


def draw_check(check: LossCheck, title: str, path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise SettingsError(f"End the plot's name {path.name!r} in one of {', '.join(SUFFIXES)}.")
    premises = check.premises
    (_, below), _, (above, _) = premises.allowed
    top = 1.5 * max(abs(check.minimisers).max(), 2 * above, -2 * below)
    figure = Figure(figsize=(7, 4.2), dpi=110, layout="constrained")
    axes = figure.subplots()
    edges = (0, premises.c, 1 - premises.c, 1)
    for at, (low, high) in enumerate(premises.allowed):
        label = None if at else "Where it must lie"
        span = edges[at : at + 2]
        axes.fill_between(span, max(low, -top), min(high, top), color="#dce9f5", label=label)
    for shown, colour, marker, label in (
        (check.holds, "#17558c", ".", "Condition holds"),
        (~check.holds, "#c8401e", "x", "Condition fails"),
    ):
        if shown.any():
            points = check.etas[shown], check.minimisers[shown]
            axes.plot(*points, marker, color=colour, markersize=3, label=label)
    axes.set_yscale("symlog", linthresh=above, linscale=1)
    ticks = [-top / 1.5, below, 0, above, top / 1.5]
    axes.set_yticks(ticks, [f"{tick:.3g}" for tick in ticks])
    axes.minorticks_off()
    axes.set(xlim=(0, 1), ylim=(-top, top), title=title, xlabel="η, the chance of the label +1")
    axes.set_ylabel("Minimising margin (log scale beyond the band)")
    axes.legend(loc="center left", frameon=False)
    with drafted_file(path) as file:
        figure.savefig(file, format=path.suffix[1:])
