"""Delivers one product's events, each at least once. Every worker runs one, and they take turns."""

import asyncio
from contextlib import closing
from functools import partial
from logging import Logger
from typing import TYPE_CHECKING

from app.errors import LedgerUnavailableError, log_fault
from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.events import log_store
from app.ledger.outbox import Lease, Outbox
from app.serving.thread import JobThread
from app.settings import Settings
from app.webhooks.messages import FIELDS, message_id, payload
from model_store import ModelStore

if TYPE_CHECKING:
    from app.webhooks.endpoint import Endpoint, Failure

POLL_SECONDS, LEASE_SECONDS = 1.0, 6.0
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 60.0
MOST_REFUSALS, DEFERRAL_SECONDS = 6, 300.0


def _read_endpoint(settings: Settings) -> "Endpoint | None":
    """None for a service without webhooks, which then loads none of their libraries."""
    if not (settings.webhook_url or settings.webhook_secret):
        return None
    from app.webhooks.endpoint import Endpoint

    return Endpoint(settings)


def check_webhook(settings: Settings, log: Logger) -> None:
    """Raises for unusable settings. Plain HTTP is allowed, since a service mesh may encrypt it."""
    if (endpoint := _read_endpoint(settings)) and endpoint.is_exposed:
        log.warning("SCARF_WEBHOOK_URL is not https, so the network can read ids and verdicts.")


class Sender:
    """It waits for the receiver on the event loop, and for the ledger on a thread of its own."""

    def __init__(
        self, product: str, database: Database, store: ModelStore, settings: Settings, log: Logger
    ) -> None:
        self._endpoint = _read_endpoint(settings)
        self._product, self._database, self._store, self._log = product, database, store, log
        self._outbox, self._thread = Outbox(database, list(FIELDS)), JobThread("webhooks")
        # In whole seconds, as the store's times are. The ledger may be down until much later.
        self._since: int | None = timestamps.now() // timestamps.SECOND * timestamps.SECOND
        self._problem = ""

    async def run(self) -> None:
        """It returns at once for a service without webhooks."""
        with closing(self._thread):
            while self._endpoint:
                try:
                    while lease := await self._thread.run(self._take):
                        failure = await self._attempt(self._endpoint, lease)
                        await self._thread.run(partial(self._settle, lease, failure))
                except LedgerUnavailableError as error:
                    self._complain(str(error))
                except Exception as error:
                    if self._complain(f"Sending one raised {type(error).__name__}."):
                        log_fault("sending a webhook", error)
                await asyncio.sleep(POLL_SECONDS)

    def _take(self) -> Lease | None:
        if self._since is not None:
            log_store(self._database, self._store)  # so that old halts come before the cursor
            self._outbox.start(self._since)
            self._since = None
        return self._outbox.take(LEASE_SECONDS)

    async def _attempt(self, endpoint: "Endpoint", lease: Lease) -> "Failure | None":
        """The lease is short and renewed, so that a killed worker soon loses it."""
        name = message_id(lease.cursor_id, self._product, lease.event)
        call = asyncio.create_task(endpoint.post(name, payload(self._product, lease.event)))
        try:
            while not (await asyncio.wait([call], timeout=LEASE_SECONDS / 3))[0]:
                await self._thread.run(partial(self._outbox.renew, lease, LEASE_SECONDS))
            return call.result()
        finally:
            call.cancel()

    def _settle(self, lease: Lease, failure: "Failure | None") -> None:
        if failure is None:
            self._outbox.delivered(lease)
            if self._problem:
                self._log.info("A webhook was delivered again.")
            self._problem = ""
        elif lease.is_deferred or lease.refusals + failure.is_refusal >= MOST_REFUSALS:
            self._outbox.defer(lease, DEFERRAL_SECONDS, FIRST_PAUSE_SECONDS)
            self._complain(f"Event {lease.event['sequence']} is deferred ({failure.cause}).")
        else:
            pause = min(FIRST_PAUSE_SECONDS * 2 ** min(lease.failures, 20), LONGEST_PAUSE_SECONDS)
            self._outbox.failed(lease, failure.is_refusal, pause)
            self._complain(f"Event {lease.event['sequence']} was not accepted ({failure.cause}).")

    def _complain(self, problem: str) -> bool:
        """Logs it if it is new, and says whether it was."""
        known, self._problem = self._problem, problem
        if problem != known:
            self._log.error("Webhooks are waiting. %s", problem)
        return problem != known
