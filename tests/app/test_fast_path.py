"""The usual `/decide` is answered ahead of FastAPI, and a chunked one is not. Both must agree."""

import json
import re
import socket

import httpx
import pytest

from app.api.middleware import CallMiddleware
from tests.servers import ADMIN_TOKEN

GOOD = b'{"features": {"amount": 9000, "credit_score": 500}}'


@pytest.fixture
def routed(monkeypatch):
    """The paths of the calls that reached FastAPI."""
    paths, call = [], CallMiddleware.__call__

    async def noting(self, scope, receive, send):
        paths.append(scope["path"])
        await call(self, scope, receive, send)

    monkeypatch.setattr(CallMiddleware, "__call__", noting)
    return paths


def raw_call(application_id, version="1.1", header=""):
    body = json.dumps({"application_id": application_id, "features": {}})
    head = f"POST /decide HTTP/{version}\r\nHost: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n"
    return f"{head}{header}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def exchange(http, *pieces):
    with socket.create_connection((http.base_url.host, http.base_url.port), 30) as link:
        for piece in pieces:
            link.sendall(piece)
        return link.makefile("rb").read().decode()


@pytest.mark.parametrize(
    ("body", "key", "status"),
    [
        (GOOD, "first", 200),
        (GOOD, "k" * 300, 422),
        (b'{"features": {"amount": "much"}}', "second", 422),
        (b'{"features": {"amount": 1}}', "first", 422),
        (b"{", "second", 400),
        (b"", "second", 400),
    ],
)
def test_both_ways_reply_and_count_alike(http, routed, body, key, status):
    http.post("/decide", content=GOOD, headers={"Idempotency-Key": "first"}).raise_for_status()
    headers = {"Idempotency-Key": key, "X-Request-ID": "same"}
    fast = http.post("/decide", content=body, headers=headers)
    assert routed == []
    slow = http.post("/decide", content=iter([body]), headers=headers)
    assert routed == ["/decide"]
    assert (fast.status_code, fast.content) == (status, slow.content)
    assert httpx.Headers({**fast.headers, "date": slow.headers["date"]}) == slow.headers
    counted = f'scarf_requests_total{{route="/decide",status="{status}"}} {2 + (status == 200)}.0'
    assert counted in http.get("/metrics").text


def test_calls_sent_ahead_are_answered_in_order(http):
    calls = [raw_call("A"), raw_call("B"), raw_call("C", header="Connection: close\r\n")]
    replies = exchange(http, b"".join(calls))
    assert re.findall(r'"application_id":"(\w)"', replies) == ["A", "B", "C"]


def test_a_call_in_pieces_on_http_1_0_is_answered_and_closed(http, routed):
    reply = exchange(http, *(bytes([byte]) for byte in raw_call("A", version="1.0")))
    assert reply.startswith("HTTP/1.1 200 OK\r\n")
    assert "\r\nconnection: close\r\n" in reply
    assert routed == []
