"""Whatever a caller can hold is bounded, in number and in time."""

import gzip
import json
import resource
import socket
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from app import limits
from app.api import connections
from app.ledger.decisions import Ledger
from tests.in_process import worker_on_a_thread
from tests.servers import ADMIN_TOKEN, Server, wait_until

LIVE = b"GET /health/live HTTP/1.1\r\nHost: scarf\r\n\r\n"
HALF_SENT = b"POST /decide HTTP/1.1\r\nHost: sc"
LARGE_BODY = b'{"outcomes": []}'.ljust(limits.MIB)


def post(path, framing, body=b""):
    head = f"POST {path} HTTP/1.1\r\nHost: scarf\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n"
    return f"{head}{framing}\r\n\r\n".encode() + body


def chunk(content):
    return b"%x\r\n%s\r\n" % (len(content), content)


def until_closed(connection):
    received = bytearray()
    with suppress(ConnectionResetError):
        while more := connection.recv(limits.MIB):
            received += more
    return bytes(received)


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def http(store, opened, monkeypatch):
    monkeypatch.setattr(connections, "SWEEP_SECONDS", 0.05)
    return opened.enter_context(worker_on_a_thread(store.root))


@pytest.fixture
def connect(opened):
    def connect(http, sent=b""):
        connection = opened.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * limits.KIB)
        connection.settimeout(30)
        connection.connect(("127.0.0.1", http.base_url.port))
        connection.sendall(sent)
        return connection

    return connect


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="it needs Linux's prlimit")
def test_calls_probes_and_a_halt_get_through_a_flood(store, applications, opened, connect):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    server = Server(store.root).launch()
    opened.callback(server.stop)
    process = psutil.Process(server.process.pid)
    process.rlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    server.wait()
    kinds = [b"", HALF_SENT, post("/decide", "Content-Length: 100", b"{"), LIVE]
    for number in range(1100):
        connect(server.http, kinds[number % len(kinds)])

    def decisions():
        with server.client() as newcomer:
            assert newcomer.get("/health/ready").status_code == 200
            batch = {"applications": [{"features": one} for one in applications[:20]]}
            replies = newcomer.post("/decide/batch", json=batch).json()["decisions"]
        return {reply["decision"] for reply in replies}

    assert "approve" in decisions()
    assert process.num_fds() < 900
    store.set_halted(True, by="test")
    wait_until(lambda: decisions() == {"refer"})
    assert server.http.get("/health/ready").json()["warning"] is None
    wait_until(lambda: "at its limit of 768 connections" in server.log)


def test_at_the_cap_the_longest_silent_makes_way_and_a_call_at_work_never_does(
    store, opened, connect, monkeypatch
):
    http = opened.enter_context(worker_on_a_thread(store.root, max_connections=2))
    older, newer = connect(http), connect(http, LIVE)
    assert newer.recv(1000)
    older.sendall(LIVE)
    assert older.recv(1000)
    assert http.get("/health/live").status_code == 200
    until_closed(newer)

    entered, released, append = threading.Semaphore(0), threading.Event(), Ledger.append
    monkeypatch.setattr(
        Ledger, "append", lambda *given: (entered.release(), released.wait(30), append(*given))
    )
    older.sendall(post("/decide", "Connection: close\r\nContent-Length: 15", b'{"features":{}}'))
    with ThreadPoolExecutor() as pool:
        batch = {"applications": [{"features": {}}] * 200}
        other = pool.submit(http.post, "/decide/batch", json=batch)
        assert all(entered.acquire(timeout=30) for _ in range(2))
        refusal = until_closed(connect(http))
        released.set()
    assert refusal.startswith(b"HTTP/1.1 503")
    assert other.result().status_code == 200
    assert b'"decision_id"' in until_closed(older)


@pytest.mark.parametrize(
    ("limit", "sent", "status"),
    [
        ("IDLE_SECONDS", b"", b""),
        ("IDLE_SECONDS", LIVE + b"\r\n", b"200"),
        ("HEADER_SECONDS", HALF_SENT, b"408"),
        ("BODY_SECONDS", post("/decide", "Content-Length: 100", b"{"), b"408"),
        ("BODY_SECONDS", post("/outcomes", "Transfer-Encoding: chunked", chunk(b"{")), b"408"),
        ("BODY_SECONDS", post("/nowhere", "Content-Length: 100", b"{"), b"404"),
    ],
    ids=["silent", "kept alive", "headers", "small body", "large body", "refused body"],
)
def test_a_stalled_caller_is_closed(http, connect, monkeypatch, limit, sent, status):
    monkeypatch.setattr(limits, limit, 0.2)
    reply = until_closed(connect(http, sent))
    assert reply[9:12] == status
    assert not reply or json.loads(reply.partition(b"\r\n\r\n")[2])


def test_a_call_at_work_has_no_deadline(http, monkeypatch):
    for limit in ("IDLE_SECONDS", "HEADER_SECONDS", "BODY_SECONDS", "REPLY_SECONDS"):
        monkeypatch.setattr(limits, limit, 0.5)
    append = Ledger.append
    monkeypatch.setattr(
        Ledger, "append", lambda *given: threading.Event().wait(1) or append(*given)
    )
    assert http.post("/decide", json={"features": {}}).status_code == 200


def test_headers_and_calls_sent_ahead_are_bounded(http, connect):
    assert (
        until_closed(connect(http, HALF_SENT.ljust(limits.HEADER_BYTES + 1, b"a")))[9:12] == b"431"
    )
    last = LIVE.replace(b"Host", b"Connection: close\r\nHost")
    most = limits.PIPELINED_CALLS
    assert until_closed(connect(http, LIVE * (most - 1) + last)).count(b"alive") == most
    assert until_closed(connect(http, LIVE * most + last)) == b""


def test_open_uploads_hold_only_the_bytes_that_came(http, connect, monkeypatch):
    monkeypatch.setattr(limits, "HELD_BYTES", 2 * limits.MIB)
    start = post("/outcomes", "Transfer-Encoding: chunked", chunk(b" "))
    upload, _ = connect(http, start), connect(http, start)
    connect(http, post("/outcomes", f"Content-Length: {limits.MIB + 10}", b" "))
    assert http.post("/outcomes", content=LARGE_BODY).status_code == 200

    upload.sendall(chunk(b" " * limits.MIB))
    # Asking with a body could take the room first, and have the upload refused instead.
    asking = post("/outcomes", f"Expect: 100-continue\r\nContent-Length: {limits.MIB}")
    wait_until(lambda: connect(http, asking).recv(12) == b"HTTP/1.1 503")
    assert http.post("/outcomes", content=LARGE_BODY).status_code == 503
    assert http.post("/outcomes", json={"outcomes": []}).status_code == 200
    upload.close()
    wait_until(lambda: http.post("/outcomes", content=LARGE_BODY).status_code == 200)


def test_an_unread_reply_counts_until_its_time_is_up(http, connect, monkeypatch):
    monkeypatch.setattr(limits, "HELD_BYTES", limits.MIB)
    # The reply must be larger than what the kernel takes over.
    batch = json.dumps({"applications": [{"features": {}}] * limits.BATCH_APPLICATIONS}).encode()
    caller = connect(http, post("/decide/batch", f"Content-Length: {len(batch)}", batch))
    assert caller.recv(12) == b"HTTP/1.1 200"
    assert http.post("/outcomes", content=LARGE_BODY).status_code == 503
    assert http.post("/decide", json={"features": {}}).status_code == 200
    monkeypatch.setattr(limits, "REPLY_SECONDS", 0.1)
    wait_until(lambda: http.post("/outcomes", content=LARGE_BODY).status_code == 200)


def test_a_compressed_body_is_refused_for_what_it_is(http):
    body = b'{"features": {}}'
    for path in ("/decide", "/outcomes", "/v2/models/scarf/infer"):
        for coding, compress in (("gzip", gzip.compress), ("deflate", zlib.compress)):
            reply = http.post(path, content=compress(body), headers={"Content-Encoding": coding})
            assert (reply.status_code, reply.headers["Accept-Encoding"]) == (415, "identity")
            assert "compress" in reply.text
    assert "gzip" in http.post("/decide", content=gzip.compress(body)).json()["detail"]
    mislabelled = http.post("/decide", content=body, headers={"Content-Encoding": "gzip"})
    assert mislabelled.status_code == 200


def test_a_call_that_offers_http_2_is_answered_in_http_1(http):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEA"}
    reply = http.post("/decide", json={"application_id": "h2c", "features": {}}, headers=offer)
    assert (reply.status_code, reply.json()["application_id"]) == (200, "h2c")
