"""A snapshot of the monitor, for the terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from app.cli.models import challenge_in_words
from app.monitoring.bursts import HOLD_SECONDS
from app.monitoring.challenger import ChallengerView
from app.monitoring.gauges import most_changed
from app.monitoring.monitor import Snapshot
from scarf_core.drift.detection import LEAST_ROWS, Drift
from scarf_core.formats import share, share_and_interval
from scarf_core.spelling import printable

SHOWN_FEATURES = 8
_COLOURS = {"stale": "yellow", "doubted": "yellow", "breached": "bold red", "infeasible": "red"}


def show_snapshot(console: Console, snapshot: Snapshot, halted: bool) -> None:
    drift, guarantee = snapshot.drift, snapshot.certificate
    skipped = f" ({snapshot.skipped:,} more cannot be compared)" if snapshot.skipped else ""
    console.print(f"{snapshot.model_version} on the last {drift.rows:,} applications{skipped}")
    if halted:
        console.print("The stop switch is on: every application is referred.", style="red")
    if drift.rows < LEAST_ROWS:
        console.print(
            f"Drift is not measured, and no alarm can fire, until there are {LEAST_ROWS}."
        )
    evidence = (
        ", confirmed" if guarantee.confirmed else ", not confirmed" * (guarantee.state == "holding")
    )
    colour = "green" if guarantee.is_green else _COLOURS.get(guarantee.state)
    console.print(f"Certificate: {guarantee.state}{evidence}", style=colour)
    for line in _guarantee_lines(snapshot):
        console.print(f"  {line}")
    if drift.rows >= LEAST_ROWS or drift.firing:  # on fewer, the figures are noise
        for table in (_alarms(drift, snapshot.held_alarms), _features(drift)):
            console.print()
            console.print(table)


def show_challenger(console: Console, view: ChallengerView, champion: str) -> None:
    console.print()
    console.print(challenge_in_words(view.version, view.share), style="bold")
    if view.problem:
        console.print(view.problem, style="red")
    if compared := view.comparison:
        more = f" ({compared.unreadable:,} more cannot be read by both)" * bool(compared.unreadable)
        console.print(f"Both versions on the last {compared.applications:,} applications{more}")
        table = Table("", box=None, pad_edge=False)
        for action in next(iter(compared.decisions.values())):
            table.add_column(Text(f"{view.version} {printable(action)}"), justify="right")
        for action, counts in compared.decisions.items():
            cells = (f"{count:,}" for count in counts.values())
            table.add_row(Text(f"{champion} {printable(action)}"), *cells)
        console.print(table)
        console.print(f"`scarf compare {champion} {view.version}` adds the outcomes.")
    if view.monitor:
        console.print()
        show_snapshot(console, view.monitor, halted=False)


def _guarantee_lines(snapshot: Snapshot) -> Iterator[str]:
    predicted, observed = snapshot.predicted, snapshot.observed_bad_rate
    yield snapshot.certificate.reason
    if snapshot.certificate.remedy:
        yield snapshot.certificate.remedy
    yield from map(str, snapshot.certificate.doubts)
    for name, live in snapshot.certificate.limits.items():
        seen = "" if live.observed is None else f", observed {share(live.observed, 2)}"
        yield f"{name} {share(live.limit, 2)}: {live.state}{seen}"
    if predicted.cost is not None:
        risk = "" if predicted.bad_rate is None else f"bad rate {share(predicted.bad_rate, 2)}, "
        yield f"Predicted: {risk}cost {predicted.cost:,.3f} an application"
    if observed and observed.estimate is not None:
        seen = share_and_interval(observed.estimate, observed.low, observed.high, 2)
        yield f"Observed: bad rate {seen} in {observed.rows:,} outcomes"


def _alarms(drift: Drift, held: list[str]) -> Table:
    referred, usually_referred = drift.abstention_rate, drift.expected_abstention_rate
    figures = {
        "mahalanobis": f"mean moved {drift.mean_shift:.2f}, {share(drift.far_share)} far out",
        "psi": f"{drift.probability_psi:.2f} for the score",
        "abstention": f"{share(referred)}, usually {share(usually_referred)}",
    } | dict.fromkeys(held, f"in a burst within {HOLD_SECONDS} s")
    table = Table("Alarm", "State", "Measured", "Features", box=None, pad_edge=False)
    for kind, alarm in drift.alarms.items():
        state = Text("FIRING", "bold red") if alarm.firing else Text("quiet", "green")
        named = [printable(name) for name in alarm.features[:SHOWN_FEATURES]]
        if more := len(alarm.features) - len(named):
            named.append(f"and {more} more")
        table.add_row(kind, state, figures.get(kind, ""), Text(", ".join(named)))
    return table


def _features(drift: Drift) -> Table:
    table = Table("Most changed", "PSI", "Missing", "Usually", "Unseen", box=None, pad_edge=False)
    for name in most_changed(drift, SHOWN_FEATURES):
        figures = drift.features[name]
        shares = (figures.missing_rate, figures.expected_missing_rate, figures.unseen_rate)
        table.add_row(Text(printable(name)), f"{figures.psi:.2f}", *map(share, shares))
    return table
