"""The report's plots, each as the address of an image."""

from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from scarf_pages.plots import BLUE, GREY, ORANGE, image_address, new_figure


def reliability(bins: list[dict[str, Any]], binary: bool) -> str | None:
    if not bins:
        return None
    predicted = np.array([row["predicted"] for row in bins])
    observed, low, high = (
        np.array([row["observed"][part] for row in bins]) for part in ("estimate", "low", "high")
    )
    top = min(1.0, 1.08 * max(high.max(), predicted.max()))
    with new_figure(4.2, 3.7) as figure:
        axes = figure.subplots()
        axes.plot([0, top], [0, top], "--", color=GREY, linewidth=1, label="Perfect calibration")
        axes.vlines(predicted, low, high, color=BLUE, linewidth=1.2)
        axes.plot(
            predicted, observed, "o", color=BLUE, markersize=4, label="Bin, with 95% interval"
        )
        axes.set(
            xlim=(0, top),
            ylim=(0, top),
            xlabel="Predicted default rate" if binary else "Probability of the likeliest class",
            ylabel="Observed default rate" if binary else "How often it was right",
        )
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, None if top < 0.2 else 0))
        axes.legend(loc="lower right")
        return image_address(figure)


def trade_off(found: dict[str, Any], measure: str, title: str) -> str:
    """The risk or the cost. Each has an image of its own, so that a phone can stack them."""
    with new_figure(4.4, 3.4) as figure:
        axes = figure.subplots()
        for points, line, colour, label in (
            ([found["served"]], "o", ORANGE, "Served policy"),
            (found["curve"], "-", BLUE, "The same, referring fewer or more"),
            (found["unlimited"], "--", GREY, "With no limits"),
        ):
            if points:
                x, y = np.array([(p["referral_rate"], p[measure]) for p in points], float).T
                layer = 3 if line == "o" else 2
                axes.plot(x, y, line, color=colour, label=label, zorder=layer, clip_on=False)
        axes.set(xlim=(0, 1), xlabel="Referral rate", ylabel=title)
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        if measure == "risk":
            axes.set_ylim(0, 1.05 * max(axes.get_ylim()[1], 0.01))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside upper center", ncols=2)
        return image_address(figure)


def risk_shape(shape: dict[str, Any], lowest_risk: float, highest_risk: float) -> str:
    """Every shape has the same scale and margins, so that they can be compared."""
    values, last = shape["values"], len(shape["values"]) - 1
    ticks = range(last + 1) if last < 4 else (0, last // 2, last)
    with new_figure(2.3, 1.6, layout=None) as figure:
        axes = figure.add_axes((0.19, 0.16, 0.71, 0.8))
        axes.plot(shape["risks"], "o-", color=BLUE, markersize=3, linewidth=1.4)
        axes.set_xticks(ticks, [_short(values[at]) for at in ticks])
        margin = 0.06 * (highest_risk - lowest_risk) + 0.001
        axes.set_ylim(max(lowest_risk - margin, 0), highest_risk + margin)
        axes.locator_params("y", nbins=5, steps=[1, 2, 5, 10])
        axes.yaxis.set_major_formatter(lambda risk, _: f"{100 * risk:.3g}%")
        return image_address(figure)


def _short(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
