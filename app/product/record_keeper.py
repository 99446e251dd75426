"""Copies the store's changes into the audit log, and seals the ledger, while a service runs."""

import asyncio
import random
import time
from concurrent.futures import ThreadPoolExecutor
from logging import Logger

from app.errors import LedgerUnavailableError, log_fault
from app.ledger.database import Database
from app.ledger.events import log_changes
from app.ledger.seals.sealing import Sealer, checkpoint
from app.serving.switch import StopSwitch
from model_store.state import State

POLL_SECONDS, SEAL_SECONDS = 0.5, 30


class RecordKeeper:
    """What fails is tried again, and never holds up a decision or a halt."""

    def __init__(self, database: Database, switch: StopSwitch, log: Logger) -> None:
        self._database, self._switch, self._log = database, switch, log
        self._sealer, self._thread = Sealer(database), ThreadPoolExecutor(1, "record")
        self._logged = State()
        self._problem = ""
        self._plan_seal()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if self._switch.state != self._logged or time.monotonic() > self._seal_at:
                await asyncio.wrap_future(self._thread.submit(self._try_keeping))

    def close(self) -> None:
        self._sealer.stopping.set()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _try_keeping(self) -> None:
        try:
            self._keep()
            self._problem = ""
        except Exception as error:
            known, self._problem = self._problem, repr(error)
            if self._problem != known and isinstance(error, LedgerUnavailableError):
                self._log.error("The audit log and the seals are waiting. %s", error)
            elif self._problem != known:
                log_fault("keeping the record", error)
            self._sealer.stopping.wait(4 * POLL_SECONDS)

    def _keep(self) -> None:
        if (state := self._switch.state) != self._logged:
            log_changes(self._database, state)
            self._logged = state
        if time.monotonic() > self._seal_at:
            self._plan_seal()
            if self._sealer.seal(gives_way=True) and (reached := checkpoint(self._database)):
                self._log.info("Sealed the ledger. Checkpoint: %s", reached.model_dump_json())

    def _plan_seal(self) -> None:
        """At random, so that workers seldom do the same work at once."""
        self._seal_at = time.monotonic() + SEAL_SECONDS * random.uniform(0.5, 1)
