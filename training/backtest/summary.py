"""A backtest in words, for the terminal and for the folder."""

import io
import textwrap
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table

from scarf_core.certification.limits import LIMITS
from scarf_core.formats import percent, share
from training.backtest.findings import Backtest, ObservedRate, PeriodReport, PeriodResult

WIDTH = 100
NOTHING = "-"


def summarise(found: Backtest) -> str:
    claims = (
        f"at most {percent(limit)} {LIMITS[name].claim}" for name, limit in found.limits.items()
    )
    head = f"Backtest of {found.source}, at a stress of {found.stress:g}: {', and '.join(claims)}."
    rest = [*_remarks(found), f"{_record(found)} {advice(found)}", *found.assumptions]
    return "\n\n".join([_filled(head), _table(found), *map(_filled, rest)])


def advice(found: Backtest) -> str:
    if found.suggested_stress is None:
        if any(report.asked and report.asked.approvals for report in found.periods):
            return "No stress would have kept every period within the limit."
        return (
            "No period approved a loan, so history suggests no stress. Try a looser limit, or "
            "fewer periods, which leaves more loans to learn from."
        )
    pairs = [
        (report, report.asked, report.suggested)
        for report in found.periods
        if report.asked and report.suggested
    ]
    asked = sum(before.approved_share for _, before, _ in pairs) / len(pairs)
    suggested = sum(after.approved_share for _, _, after in pairs) / len(pairs)
    text = f"History would have needed --stress {found.suggested_stress:g}"
    if found.suggested_stress == found.stress:
        text += ", as was used."
    else:
        approved, before = share(suggested, 0), share(asked, 0)
        text += f", which approves {approved} of an average period in place of {before}."
    if found.suggested_stress < found.stress:
        text += " That alone is no reason to lower yours."
    if idle := [report.period for report, _, after in pairs if not after.approvals]:
        text += f" With it, nothing is approved in {', '.join(idle)}."
    return text


def _record(found: Backtest) -> str:
    verdicts = [report.asked.verdict for report in found.periods if report.asked]
    if not (tried := len(verdicts) - verdicts.count("no_approvals")):
        return ""
    limits = "limit" if len(found.limits) == 1 else "limits"
    return f"The {limits} held in {verdicts.count('held')} of {tried} period(s) with approvals."


def _remarks(found: Backtest) -> Iterator[str]:
    outcomes = {report.period: report.asked for report in found.periods if report.asked}
    if {"over", "broken"} & {outcome.verdict for outcome in outcomes.values()}:
        yield "'over' is above the limit by what chance could explain, and 'broken' is by more."
    for report in found.periods:
        if report.skipped:
            yield f"{report.period} was skipped. {report.skipped}"
    latest: dict[str, str] = {}  # of each kind, since periods tend to repeat them
    for period, outcome in outcomes.items():
        latest |= {doubt.kind: f"{period}: {doubt}" for doubt in outcome.certificate.doubts}
        for name, result in outcome.certificate.limits.items():
            if result.advice:
                latest[name] = f"{period}: {name} was {result.status}. {result.advice}"
    yield from latest.values()


def _table(found: Backtest) -> str:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in ("Period", "Trained on", "Judged", "Certificate", "Approved"):
        table.add_column(title, justify="left" if title in ("Period", "Certificate") else "right")
    for name in found.rate_limits:
        table.add_column(f"{LIMITS[name].title} (95%)")
    table.add_column("Limit")
    table.add_column("Stress needed")
    for report in found.periods:
        table.add_row(report.period, f"{report.trained_on:,}", *_cells(report, found.rate_limits))
    text = io.StringIO()
    Console(file=text, width=3 * WIDTH, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _cells(report: PeriodReport, names: list[str]) -> list[str]:
    if report.asked is None:
        return [NOTHING, "skipped"]
    certificate = report.asked.certificate
    doubts = "".join(f"\ndoubt: {doubt.kind}" for doubt in certificate.open_doubts)
    return [
        f"{report.loans:,}",
        certificate.status + doubts,
        share(report.asked.approved_share),
        *(_rate(report.asked.rates.get(name)) for name in names),
        NOTHING if report.asked.verdict == "no_approvals" else report.asked.verdict,
        _needed(report.needed),
    ]


def _rate(seen: ObservedRate | None) -> str:
    return (
        f"{share(seen.estimate, 2)} ({share(seen.low)} to {share(seen.high)})" if seen else NOTHING
    )


def _needed(needed: PeriodResult | None) -> str:
    if needed is None:
        return NOTHING
    return f"{needed.certificate.stress:g}" + ("" if needed.approvals else ", approving none")


def _filled(text: str) -> str:
    """A flag stays on one line with its value, so that it can be copied."""
    text = text.strip().replace("--stress ", "--stress\0")
    lines = textwrap.fill(text, WIDTH, break_on_hyphens=False, break_long_words=False)
    return lines.replace("\0", " ")
