"""The decision mix as stacked bars. Heights are shares of the chart's own."""

import math
from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

from app.ledger import mix, timestamps
from app.ledger.database import Database


class Period(NamedTuple):
    title: str
    step: int
    steps: int
    label: str  # the format of a bar's start


PERIODS = {
    "hour": Period("Last hour", timestamps.HOUR // 30, 30, "%H:%M"),
    "day": Period("Last 24 hours", timestamps.HOUR, 24, "%H:%M"),
    "month": Period("Last 30 days", timestamps.DAY, 30, "%d %b"),
}
_ORDER = {"approve": 0, "refer": 2, "decline": 3}  # a class's name comes between


class Piece(NamedTuple):
    action: str
    decisions: int
    base: float
    height: float


class Chart(NamedTuple):
    """`bars` are by their label, and `top` is the count at the chart's full height."""

    period: str
    bars: dict[str, list[Piece]]
    shares: dict[str, float]
    total: int
    top: int
    sample: int | None


def mix_chart(database: Database, name: str) -> Chart:
    """Without the name of a period, the shortest that holds the whole ledger."""
    now = timestamps.now()
    starts = {n: (now // span.step - span.steps + 1) * span.step for n, span in PERIODS.items()}
    if name not in PERIODS:
        oldest = mix.oldest_stamp(database) or now
        name = next((period for period, start in starts.items() if start <= oldest), "month")
    period = PERIODS[name]
    steps, weight = mix.decision_mix(database, starts[name], period.step, period.steps)
    whole = sum(steps, Counter[str]())
    actions = sorted(whole, key=lambda action: (_ORDER.get(action, 1), action))
    top = _round_above(weight * max(counts.total() for counts in steps))
    bars: dict[str, list[Piece]] = {}
    for place, counts in enumerate(steps):
        seconds = (starts[name] + place * period.step) // timestamps.SECOND
        label = datetime.fromtimestamp(seconds, UTC).strftime(period.label)
        bars[label], base = [], 0.0
        for action in filter(counts.get, actions):
            count = counts[action] * weight
            bars[label].append(Piece(action, round(count), base, count / top))
            base += count / top
    shares = {action: whole[action] / whole.total() for action in actions}
    sample = mix.SAMPLE if weight > 1 else None
    return Chart(name, bars, shares, round(whole.total() * weight), top, sample)


def _round_above(count: float) -> int:
    """An even number, so that the middle of the axis is whole too."""
    step = 2 * 10 ** max(0, math.floor(math.log10(max(count, 1) / 4)))
    return int(max(1, math.ceil(count / step)) * step)
