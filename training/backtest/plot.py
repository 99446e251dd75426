"""The backtest's picture. It shows numbers and fixed labels only, so it needs no other font."""

from typing import BinaryIO

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from scarf_core.certification.limits import LIMITS
from scarf_core.formats import percent, share
from scarf_pages.plots import BLUE, GREY, INK, LOOK, ORANGE
from training.backtest.findings import Backtest, PeriodReport, PeriodResult

APART = 0.17  # of a period's place, between its middle and each of two marks
# A place, what happened, and whether it is hindsight.
Series = list[tuple[float, PeriodResult, bool]]


def draw(found: Backtest, file: BinaryIO) -> None:
    compared = found.suggested_stress not in (None, found.stress)
    series: Series = []
    for at, report in enumerate(found.periods):
        if report.asked:
            series.append((at - APART * compared, report.asked, False))
        if report.suggested and compared:
            series.append((at + APART, report.suggested, True))
    heights = [2.4] * len(found.rate_limits) + [1.4]
    size = (max(8.0, 1.5 + 1.0 * len(found.periods)), 2.0 + sum(heights))
    with style.context(["default", LOOK, {"axes.grid.axis": "y", "axes.titlelocation": "left"}]):
        figure = Figure(size)
        figure.set_layout_engine("constrained", w_pad=0.12, h_pad=0.1)
        *panels, last = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        for axes, name in zip(panels, found.rate_limits, strict=True):
            _rates(axes, series, name, found.limits.get(name))
        _shares(last, series)
        last.set_xticks(range(len(found.periods)), map(_label, found.periods))
        last.set_xlim(-0.6, len(found.periods) - 0.4)
        figure.suptitle(_title(found), x=0.015, ha="left", size=13, weight="bold")
        figure.legend(handles=_keys(found, compared), loc="outside lower center", ncols=3)
        figure.savefig(file, format="png", dpi=150)


def _rates(axes: Axes, series: Series, name: str, limit: float | None) -> None:
    top = limit or 0.01
    for place, outcome, hindsight in series:
        if seen := outcome.rates.get(name):
            colour = ORANGE if seen.is_over else GREY if hindsight else BLUE
            axes.vlines(place, seen.low, seen.high, color=colour, linewidth=1.6)
            axes.plot(place, seen.estimate, "o", color=colour, mfc="white" if hindsight else colour)
            top = max(top, seen.high)
    if limit:
        axes.axhline(limit, color=INK, linestyle="--", linewidth=1, zorder=1)
        beside = axes.get_yaxis_transform()
        axes.text(1.005, limit, f"Limit\n{percent(limit)}", transform=beside, va="center", c=INK)
    axes.set_title(f"{LIMITS[name].title}, with its 95% interval", size=10, color=INK)
    axes.set_ylim(0, 1.08 * top)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(axis="x", length=0)


def _shares(axes: Axes, series: Series) -> None:
    for place, outcome, hindsight in series:
        approved = outcome.approved_share
        fill, edge = ("white", GREY) if hindsight else (BLUE, BLUE)
        bar = axes.bar(place, approved, 1.7 * APART, color=fill, edgecolor=edge)
        axes.bar_label(bar, [share(approved, 0)], padding=2, color=INK, size=8)
    axes.set_title("Share approved", size=10, color=INK)
    axes.set(ylim=(0, 1.15), yticks=(0, 0.5, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(axis="x", length=0, pad=6)


def _label(report: PeriodReport) -> str:
    if report.asked is None:
        return f"{report.period}\nskipped"
    certificate = report.asked.certificate
    lines = [report.period, certificate.status]
    if report.needed:
        lines.append(f"needed {report.needed.certificate.stress:g}")
    if certificate.open_doubts and not certificate.passed:
        lines.append("in doubt")
    return "\n".join(lines)


def _title(found: Backtest) -> str:
    if found.suggested_stress is None:
        return "History suggests no stress"
    return f"History would have needed a stress of {found.suggested_stress:g}"


def _keys(found: Backtest, compared: bool) -> list[Line2D]:
    keys = [(f"At a stress of {found.stress:g}", BLUE, BLUE), ("Over the limit", ORANGE, ORANGE)]
    if compared:
        keys.append((f"At {found.suggested_stress:g}, in hindsight: no guarantee", GREY, "white"))
    return [
        Line2D([], [], marker="o", linestyle="", color=edge, mfc=fill, label=label)
        for label, edge, fill in keys
    ]
