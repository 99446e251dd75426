"""The same calls, blocking and async."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, Self
from urllib.parse import quote

import httpx

from scarf_client import exchange
from scarf_client.exchange import Exchange, Page, Result
from scarf_client.messages import (
    Application,
    Decision,
    DueNotice,
    Features,
    Notice,
    Outcome,
    Receipt,
    Referral,
    ServicingReceipt,
    ServicingRow,
    Standing,
    Verdict,
)


class Client:
    """Tries each call up to `attempts` times. `options` go to `httpx.Client`.

    A deciding call gets an idempotency key of its own. Pass yours to stay safe across restarts.
    `product` chooses one of a service's several.
    """

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        product: str | None = None,
        attempts: int = 5,
        **options: Any,
    ) -> None:
        self._http = httpx.Client(**_http_options(url, token, product, options))
        self._attempts = attempts

    def decide(
        self,
        features: Features,
        application_id: str | None = None,
        *,
        customer_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> Decision:
        application = Application(features, application_id, customer_id=customer_id)
        return self._run(exchange.decide(application, idempotency_key))

    def decide_batch(
        self, applications: Iterable[Application], *, idempotency_key: str | None = None
    ) -> list[Decision]:
        return self._run(exchange.decide_batch(applications, idempotency_key))

    def report_outcomes(self, outcomes: Iterable[Outcome]) -> Receipt:
        return self._run(exchange.report_outcomes(outcomes))

    def report_servicing(self, rows: Iterable[ServicingRow]) -> ServicingReceipt:
        return self._run(exchange.report_servicing(rows))

    def model(self) -> dict[str, Any]:
        return self._run(exchange.model())

    def referrals(
        self,
        *,
        cause: str | None = None,
        min_age_hours: float | None = None,
        max_age_hours: float | None = None,
    ) -> Iterator[Referral]:
        """The open cases, oldest first. Pages are fetched as they are needed."""
        first = exchange.address(
            "/referrals", cause=cause, min_age_hours=min_age_hours, max_age_hours=max_age_hours
        )
        return self._pages(exchange.referrals, first)

    def decision(self, decision_id: str) -> dict[str, Any]:
        return self._run(exchange.stored_decision(decision_id))

    def decisions(self, application_id: str) -> list[dict[str, Any]]:
        first = exchange.address("/decisions", application_id=application_id)
        return list(self._pages(exchange.stored_decisions, first))

    def standing(self, application_id: str) -> Standing:
        return self._run(exchange.standing(application_id))

    def issue_notice(self, application_id: str) -> Notice:
        """Of the decline that stands. A repeat gives the same notice."""
        return self._run(exchange.notice(application_id, issue=True))

    def notice(self, application_id: str) -> Notice:
        """The last that was issued."""
        return self._run(exchange.notice(application_id))

    def due_notices(self) -> Iterator[DueNotice]:
        return self._pages(exchange.due_notices, "/notices/due")

    def events(self, after: int = 0) -> Iterator[dict[str, Any]]:
        """The audit log past that sequence. Without the admin role it has only the verdicts."""
        return self._pages(exchange.events, exchange.address("/events", after=after))

    def give_verdict(
        self,
        decision_id: str,
        verdict: str,
        reasons: Sequence[str] = (),
        note: str | None = None,
        *,
        correction: bool = False,
        replaces: int | None = None,
        amount: float | Decimal | None = None,
    ) -> Verdict:
        """Gives the verdict that then stands. If another stands, the refusal has status 409."""
        given = {"verdict": verdict, "reasons": reasons, "note": note, "replaces": replaces}
        return self._run(
            exchange.give_verdict(decision_id, correction=correction, amount=amount, **given)
        )

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _pages(
        self, ask: Callable[[str], Exchange[Page[Result]]], address: str | None
    ) -> Iterator[Result]:
        while address:
            found, address = self._run(ask(address))
            yield from found

    def _run(self, call: Exchange[Result]) -> Result:
        while True:
            try:
                return call.result(self._http.request(**call.request))
            except httpx.HTTPError as error:
                time.sleep(call.pause_after(error, self._attempts))


class AsyncClient:
    """`Client` for asyncio."""

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        product: str | None = None,
        attempts: int = 5,
        **options: Any,
    ) -> None:
        self._http = httpx.AsyncClient(**_http_options(url, token, product, options))
        self._attempts = attempts

    async def decide(
        self,
        features: Features,
        application_id: str | None = None,
        *,
        customer_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> Decision:
        application = Application(features, application_id, customer_id=customer_id)
        return await self._run(exchange.decide(application, idempotency_key))

    async def decide_batch(
        self, applications: Iterable[Application], *, idempotency_key: str | None = None
    ) -> list[Decision]:
        return await self._run(exchange.decide_batch(applications, idempotency_key))

    async def report_outcomes(self, outcomes: Iterable[Outcome]) -> Receipt:
        return await self._run(exchange.report_outcomes(outcomes))

    async def report_servicing(self, rows: Iterable[ServicingRow]) -> ServicingReceipt:
        return await self._run(exchange.report_servicing(rows))

    async def model(self) -> dict[str, Any]:
        return await self._run(exchange.model())

    def referrals(
        self,
        *,
        cause: str | None = None,
        min_age_hours: float | None = None,
        max_age_hours: float | None = None,
    ) -> AsyncIterator[Referral]:
        first = exchange.address(
            "/referrals", cause=cause, min_age_hours=min_age_hours, max_age_hours=max_age_hours
        )
        return self._pages(exchange.referrals, first)

    async def decision(self, decision_id: str) -> dict[str, Any]:
        return await self._run(exchange.stored_decision(decision_id))

    async def decisions(self, application_id: str) -> list[dict[str, Any]]:
        first = exchange.address("/decisions", application_id=application_id)
        return [case async for case in self._pages(exchange.stored_decisions, first)]

    async def standing(self, application_id: str) -> Standing:
        return await self._run(exchange.standing(application_id))

    async def issue_notice(self, application_id: str) -> Notice:
        return await self._run(exchange.notice(application_id, issue=True))

    async def notice(self, application_id: str) -> Notice:
        return await self._run(exchange.notice(application_id))

    def due_notices(self) -> AsyncIterator[DueNotice]:
        return self._pages(exchange.due_notices, "/notices/due")

    def events(self, after: int = 0) -> AsyncIterator[dict[str, Any]]:
        return self._pages(exchange.events, exchange.address("/events", after=after))

    async def give_verdict(
        self,
        decision_id: str,
        verdict: str,
        reasons: Sequence[str] = (),
        note: str | None = None,
        *,
        correction: bool = False,
        replaces: int | None = None,
        amount: float | Decimal | None = None,
    ) -> Verdict:
        given = {"verdict": verdict, "reasons": reasons, "note": note, "replaces": replaces}
        return await self._run(
            exchange.give_verdict(decision_id, correction=correction, amount=amount, **given)
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _pages(
        self, ask: Callable[[str], Exchange[Page[Result]]], address: str | None
    ) -> AsyncIterator[Result]:
        while address:
            found, address = await self._run(ask(address))
            for item in found:
                yield item

    async def _run(self, call: Exchange[Result]) -> Result:
        while True:
            try:
                return call.result(await self._http.request(**call.request))
            except httpx.HTTPError as error:
                await asyncio.sleep(call.pause_after(error, self._attempts))


def _http_options(
    url: str, token: str | None, product: str | None, options: dict[str, Any]
) -> dict[str, Any]:
    if product is not None:
        url = f"{str(url).rstrip('/')}/products/{quote(product, safe='')}"
    headers = httpx.Headers(options.get("headers"))
    if token:
        headers["Authorization"] = f"Bearer {token}"
    return {"timeout": 30, **options, "base_url": url, "headers": headers}
