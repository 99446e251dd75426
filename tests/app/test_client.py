import asyncio
from dataclasses import asdict
from datetime import date

import httpx
import numpy as np
import pytest

from model_store import ModelStore
from scarf_client import (
    Application,
    AsyncClient,
    Client,
    DataError,
    Outcome,
    RefusedError,
    UnansweredError,
)
from tests.models import small_version
from tests.servers import ADMIN_TOKEN


@pytest.fixture
def options(http):
    """Reaches the service over a network that loses the first reply to every request."""
    seen = set()

    def relay(request):
        reply = http.request(
            request.method, request.url.path, content=request.content, headers=dict(request.headers)
        )
        if (request.url, request.content) not in seen:
            seen.add((request.url, request.content))
            raise httpx.ReadTimeout("lost")
        return httpx.Response(reply.status_code, content=reply.content)

    return {
        "url": "http://127.0.0.1",
        "token": ADMIN_TOKEN,
        "transport": httpx.MockTransport(relay),
    }


def test_a_lost_reply_is_retried_without_a_second_decision(http, options, applications):
    with Client(**options) as client:
        decision = client.decide({"amount": np.int64(5000)}, "A-1")
        batch = client.decide_batch(map(Application, applications[:3]))
        receipt = client.report_outcomes([Outcome(batch[0].decision_id, 1, date(2026, 1, 31))])
        assert client.model()["version"] == decision.model_version
    assert (decision.decision, decision.application_id) == ("refer", "A-1")
    assert decision.reasons[0].text
    assert receipt.repeated == 1
    assert "scarf_window_decisions 4" in http.get("/metrics").text


def test_the_async_client_retries_alike(http, options, applications):
    async def call():
        async with AsyncClient(**options) as client:
            decision = await client.decide(applications[0])
            (again,) = await client.decide_batch([Application(applications[0])])
            assert again.score == decision.score
            assert (await client.report_outcomes([Outcome("nope", 1)])).unknown == ["nope"]
            assert (await client.model())["version"] == "v1"

    asyncio.run(call())
    assert "scarf_window_decisions 2" in http.get("/metrics").text


def test_a_wrong_call_is_refused_with_its_field(options):
    with Client(**options) as client:
        with pytest.raises(RefusedError, match="Did you mean") as refusal:
            client.decide({"amont": 1})
        with pytest.raises(DataError, match="None"):
            client.decide({"amount": float("nan")})
    assert (refusal.value.status, refusal.value.field) == (422, "features.amont")


def test_it_waits_as_told_then_gives_up_with_the_key_that_it_used(monkeypatch):
    keys, pauses = [], []

    def busy(request):
        keys.append(request.headers["idempotency-key"])
        return httpx.Response(503, headers={"Retry-After": "3"}, text="<html>")

    monkeypatch.setattr("scarf_client.clients.time.sleep", pauses.append)
    client = Client("http://127.0.0.1", attempts=3, transport=httpx.MockTransport(busy))
    with client, pytest.raises(UnansweredError, match="503") as failure:
        client.decide({})
    assert keys == [failure.value.idempotency_key] * 3
    assert [3 <= pause <= 4.5 for pause in pauses] == [True, True]


def test_it_keeps_every_field_of_a_reply(serve, tmp_path, applications):
    ModelStore(tmp_path).publish(small_version(robust_budget=0.1), by="test")
    http = serve(tmp_path)
    with Client(str(http.base_url), ADMIN_TOKEN, trust_env=False) as client:
        decision = client.decide(applications[0])
    sent = http.get(f"/decisions/{decision.decision_id}").json()["reply"]
    occasional = ["probabilities", "brake", "points"]
    occasional += "offer_withheld", "takes_offer", "earlier_offer"
    assert asdict(decision) == sent | dict.fromkeys(occasional)
    assert "robust_radius" in sent
