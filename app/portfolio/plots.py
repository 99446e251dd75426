"""The page's plots. As in the report, they hold no user's text: legends are in the HTML."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from app.portfolio import months
from app.portfolio.ageing import Ageing
from app.portfolio.curves import Curves
from app.portfolio.months import AxisMonth
from app.portfolio.rolls import CURRENT, roll_rate
from app.portfolio.totals import LoanTotals
from app.portfolio.vintages import Vintages
from scarf_pages.plots import BLUE, GREY, INK, ORANGE, image_address, new_figure

RED, AMBER, PALE, PURPLE = "#ab2222", "#e0a030", "#c5ccd4", "#7b4ea3"
COLOURS = (
    *(BLUE, ORANGE, "#17693f", PURPLE, "#1b9aaa", "#d670ad", "#7a5230"),
    *("#8db600", INK, "#8fb8e6", GREY, AMBER, RED, PALE),
)
BAD_RUN, IMMATURE = "#fcecec", "#eceff3"
SHOWN_AGES = 24  # months on book, or more if a young vintage is older


class ChartImages(NamedTuple):
    """A second drawing for phones, where the wide one's labels would be too small to read."""

    wide: str
    narrow: str


class PlotSeries(NamedTuple):
    name: str
    colour: str
    values: Sequence[float]


def coloured(named: Iterable[tuple[str, Sequence[float]]], first: int = 0) -> list[PlotSeries]:
    pairs = zip(named, cycle(COLOURS[first:]))
    return [PlotSeries(name, colour, values) for (name, values), colour in pairs]


def stacked(
    periods: list[AxisMonth], series: list[PlotSeries], as_shares: bool = False
) -> ChartImages:
    heights = np.array([one.values for one in series], float)
    if as_shares:
        heights /= np.maximum(heights.sum(axis=0), 1)

    def draw(axes: Any) -> None:
        for one, height, top in zip(series, heights, heights.cumsum(axis=0), strict=True):
            axes.bar(range(len(periods)), height, bottom=top - height, color=one.colour)
        if as_shares:
            axes.set_ylim(0, 1)
        else:
            axes.locator_params("y", integer=True)
        axes.yaxis.set_major_formatter(_percent if as_shares else _compact)

    return _chart(periods, draw, 2.1)


def lines(periods: list[AxisMonth], series: list[PlotSeries]) -> ChartImages:
    def draw(axes: Any) -> None:
        for one in series:
            axes.plot(one.values, "o-", color=one.colour, markersize=2.5, lw=1.3, clip_on=False)
        axes.set_ylim(0, 1)
        axes.yaxis.set_major_formatter(_percent)

    return _chart(periods, draw, 2.3)


def defaults(periods: list[AxisMonth], vintages: Vintages) -> ChartImages:
    found = [loans.comparison for loans in vintages.by_month]

    def draw(axes: Any) -> None:
        _shade(axes, vintages)
        predicted = np.array([rates and rates.known_prediction for rates in found], float)
        axes.plot(predicted, ".-", color=ORANGE, linewidth=1.5, markersize=4)
        for at, rates in enumerate(found):
            if rates and not rates.is_floor:
                axes.vlines(at, rates.observed.low, rates.observed.high, color=BLUE, linewidth=1.2)
                axes.plot(at, rates.observed.estimate, "o", color=BLUE, markersize=5, clip_on=False)
            elif rates and vintages.whole.known:
                axes.plot(at, rates.observed.estimate, "^", color=BLUE, mfc="white", clip_on=False)
        # The interval of a month with a few loans must not flatten the others.
        highest = max(max(r.predicted, r.observed.estimate or 0) for r in found if r)
        axes.set_ylim(0, min(axes.get_ylim()[1], max(2 * highest, 0.01)))
        axes.yaxis.set_major_formatter(_percent)

    return _chart(periods, draw, 2.9)


def losses(periods: list[AxisMonth], vintages: Vintages) -> ChartImages:
    has_amounts = vintages.whole.lent > 0

    def height(loans: LoanTotals) -> float:
        return (loans.loss_rate or 0) if has_amounts else loans.lost

    def draw(axes: Any) -> None:
        _shade(axes, vintages)
        fills = ["white" if loans.loss_is_floor else BLUE for loans in vintages.by_month]
        heights = [height(loans) or np.nan for loans in vintages.by_month]
        axes.bar(range(len(periods)), heights, 0.7, color=fills, edgecolor=BLUE)
        axes.yaxis.set_major_formatter(_percent if has_amounts else _compact)

    return _chart(periods, draw, 2.3)


def first_arrears(aged: Ageing, braked: set[int], warned_since: str | None) -> ChartImages:
    """The share of current loans that fell behind, by calendar month."""
    periods, moves = months.periods(aged.rolls.moves), aged.rolls.moves

    def draw(axes: Any) -> None:
        for at, (month, _) in enumerate(periods):
            if month in braked:
                axes.axvspan(at - 0.5, at + 0.5, color=PURPLE, alpha=0.15, linewidth=0, zorder=0)
            if month in moves and (rolled := roll_rate(moves[month], CURRENT)).rows:
                is_warned = warned_since and months.iso_month(month) >= warned_since
                axes.bar(at, rolled.estimate, 0.7, color=RED if is_warned else BLUE)
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(_percent)

    return _chart(periods, draw, 2.3)


def vintage_curves(curves: Curves, young: set[int], colour: str) -> ChartImages:
    ages = {month: curve.age for month, curve in curves.by_vintage.items()}
    shown = max([min(max(ages.values()), SHOWN_AGES), *(ages.get(month, 0) for month in young)]) + 1

    def draw(axes: Any) -> None:
        for month, curve in curves.by_vintage.items():
            shares, is_young = curve.shares[:shown], month in young
            look = {"color": colour, "zorder": 3} if is_young else {"color": PALE}
            axes.plot(shares[: curve.floor_from], linewidth=1.1, **look)
            if curve.floor_from:
                floor = shares[curve.floor_from :]
                axes.plot(np.arange(len(floor)) + curve.floor_from, floor, ":", **look)
            if is_young:
                axes.plot(curve.age, curve.latest, "o", markersize=4, clip_on=False, **look)
        if curves.reference is not None:
            axes.plot(curves.reference[:shown], "--", color="black", linewidth=1.8, zorder=4)
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(_percent)

    return _chart([AxisMonth(age, str(age)) for age in range(shown)], draw, 2.9)


def _shade(axes: Any, vintages: Vintages) -> None:
    for at, loans in enumerate(vintages.by_month):
        if loans.young or vintages.is_in_bad_run(at):
            colour = BAD_RUN if vintages.is_in_bad_run(at) else IMMATURE
            axes.axvspan(at - 0.5, at + 0.5, color=colour, linewidth=0.5, zorder=0)


def _chart(periods: list[AxisMonth], draw: Callable[[Any], None], height: float) -> ChartImages:
    def drawn(width: float, most_ticks: int) -> str:
        with new_figure(width, height) as figure:
            axes = figure.subplots()
            draw(axes)
            places = range(0, len(periods), math.ceil(len(periods) / most_ticks))
            names = [periods[at].label for at in places]
            axes.set_xticks(places, ["…" if " to " in n else n.replace(" ", "\n") for n in names])
            margin = max(0.6, (7 - len(periods)) / 2)
            axes.set_xlim(-margin, len(periods) - 1 + margin)
            axes.grid(False, axis="x")
            return image_address(figure)

    return ChartImages(drawn(8.8, 13), drawn(3.7, 6))


def _percent(value: float, _: object) -> str:
    return f"{100 * value:.4g}%"


def _compact(value: float, _: object) -> str:
    return f"{value / 1e6:,.4g}m" if value >= 1e6 else f"{value:,.0f}"
