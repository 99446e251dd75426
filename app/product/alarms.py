"""Looks at the champion's alarms while a service runs, so that they need no scrape to be logged."""

import asyncio
import random
from collections.abc import Callable
from contextlib import closing

from app.errors import or_none
from app.ledger.database import Database
from app.monitoring.alarm_log import AlarmLog
from app.serving.champion import ChampionWatcher
from app.serving.thread import JobThread
from model_store import Version
from scarf_core.drift.detection import Drift

LOOK_SECONDS = 10.0  # traffic that passes a window sooner counts as fast, and its alarms are held


async def follow_alarms(
    database: Database, watcher: ChampionWatcher, drift_of: Callable[[Version], Drift]
) -> None:
    alarms = AlarmLog(database)

    def look() -> None:
        version = watcher.require().version
        alarms.note(version.name, drift_of(version))

    with closing(JobThread("alarms")) as thread:
        while True:
            # At random, so that products and workers seldom look at once.
            await asyncio.sleep(LOOK_SECONDS * random.uniform(0.8, 1))
            await or_none(thread.run(look), "monitoring")
