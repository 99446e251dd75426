"""Faults that pass through the window too fast for anyone to see them there.

While traffic outruns the window, that of the last two minutes is cut into segments, and a sample
of each is examined. The ledger fixes both, so every process finds the same.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from app.ledger import monitor_queries
from app.ledger.database import Database
from app.ledger.timestamps import SECOND
from app.monitoring.window import Window
from model_store import Version
from scarf_core.drift.detection import Alarm, Drift

HOLD_SECONDS = 120  # an alert that waits a minute, and two scrapes of 30 s
# Traffic outruns the window when so many windows pass within so many seconds: a flood, or a
# steady rate at which scrapes every 10 s leave gaps. Slower alarms clear with the window.
FAST = ((3, 15), (12, HOLD_SECONDS))
MOST_SEGMENTS = 100
SAMPLE_ROWS = 250
SAMPLE_CHANCE = 1e-8  # stricter than the window's, since there are many, and an alarm is held
SETTLING_SECONDS = 10  # in which PostgreSQL may commit a row after its successors


class Bursts:
    def __init__(self, database: Database, window: Window, window_size: int) -> None:
        self._database, self._window, self._window_size = database, window, window_size
        self._known: dict[tuple[str, range], Drift] = {}

    def examine(self, version: Version, newest: int, now: int) -> list[Drift]:
        """What each recent segment up to the sequence `newest` shows, the latest first."""
        found: list[Drift] = []
        oldest = newest
        for segment, stamp in self._segments(newest, now):
            key, oldest = (version.summary.checksum, segment), segment.start
            drift = self._known.get(key)
            if drift is None:
                sample = _sample(segment, min(SAMPLE_ROWS, self._window_size))
                drift = self._window.examine_sample(version, sample, SAMPLE_CHANCE)
                if drift.rows == len(sample) or abs(now - stamp) > SETTLING_SECONDS * SECOND:
                    self._known[key] = drift
            found.append(drift)
        self._known = {key: drift for key, drift in self._known.items() if key[1].start >= oldest}
        return found

    def _segments(self, newest: int, now: int) -> Iterator[tuple[range, int]]:
        """Each with the stamp of its last decision. They grow with the rate, to bound the cost."""
        size = self._window_size
        while len(stamps := self._recent_ends(newest, size, now)) > MOST_SEGMENTS:
            size *= 2
        if size == self._window_size and not _is_fast(list(stamps.values())):
            return
        if newest % size > self._window_size:
            yield range(newest - newest % size + 1, newest + 1), now
        for last in reversed(stamps):
            yield range(last - size + 1, last + 1), stamps[last]

    def _recent_ends(self, newest: int, size: int, now: int) -> dict[int, int]:
        """The stamps at multiples of `size`, from the first that is recent, oldest first.

        A clock may be wrong, so any decision that follows a recent one counts as recent too.
        Stamps from the future are measured against the latest of them.
        """
        ends = range(newest - newest % size, 0, -size)[: 2 * MOST_SEGMENTS]
        stamps = monitor_queries.stamps_at(self._database, ends)
        times = list(stamps.values())

        def first_near(clock: int) -> int:
            near = (at for at, t in enumerate(times) if abs(t - clock) < HOLD_SECONDS * SECOND)
            return next(near, len(times))

        first = first_near(now)
        ahead = max([now, *times[max(first - 1, 0) :]])
        return dict(list(stamps.items())[min(first, first_near(ahead)) :])


def with_held(drift: Drift, segments: Iterable[Drift]) -> Drift:
    """The window's figures, with its alarms and those of the segments."""
    for segment in segments:
        for kind in segment.firing:
            named = dict.fromkeys((*drift.alarms[kind].features, *segment.alarms[kind].features))
            drift = replace(drift, alarms=drift.alarms | {kind: Alarm(True, tuple(named))})
    return drift


def _is_fast(stamps: Sequence[int]) -> bool:
    """Of stamps that lie a window apart. Where a clock goes back, traffic counts as fast."""
    return any(
        later - earlier <= seconds * SECOND
        for windows, seconds in FAST
        for earlier, later in zip(stamps, stamps[windows:], strict=False)
    )


def _sample(segment: range, rows: int) -> list[int]:
    """One from each of `rows` equal parts, at random, since callers may take turns."""
    edges = np.linspace(segment.start, segment.stop, rows + 1).round().astype(np.int64)
    drawn: list[int] = np.random.default_rng(segment.start).integers(edges[:-1], edges[1:]).tolist()
    return drawn
