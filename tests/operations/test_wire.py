"""Half-closes, long headers and `Expect`, against the server's own process."""

import json
import socket
import sqlite3
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import psutil
import pytest

from app import limits
from app.ledger.ownership import LEDGER_FILE
from model_store import ModelStore
from tests.models import small_version
from tests.operations.test_connections import LIVE, chunk, post, until_closed
from tests.servers import ADMIN_TOKEN, Server, wait_until

BODY = b'{"features": {}}'
DECIDE = post("/decide", f"Content-Length: {len(BODY)}", BODY)
UNFINISHED = post("/outcomes", "Content-Length: 100", b"{")


def batch(size):
    body = json.dumps({"applications": [{"features": {}}] * size}).encode()
    return post("/decide/batch", f"Content-Length: {len(body)}", body)


def with_head_of(size, filler="a", body=BODY):
    framing = f"Connection: close\r\nContent-Length: {len(body)}\r\nX-Filler: a"
    return post("/decide", framing + filler * (size - len(post("/decide", framing))), body)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    store = ModelStore(tmp_path_factory.mktemp("models"))
    store.publish(small_version(), by="test")
    with Server(store.root, decide_token="decide-token-for-tests") as running:
        yield running
    assert "Traceback" not in running.log


def connect(server, sent):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=20)
    connection.sendall(sent)
    return connection


def half_closed(server, sent):
    connection = connect(server, sent)
    connection.shutdown(socket.SHUT_WR)
    return connection


@pytest.mark.parametrize(
    ("sent", "decisions"),
    [
        (DECIDE, 1),
        (post("/decide", "Transfer-Encoding: chunked", chunk(BODY) + chunk(b"")), 1),
        (batch(limits.BATCH_APPLICATIONS), limits.BATCH_APPLICATIONS),
        (DECIDE + batch(2) + DECIDE, 4),
        (DECIDE + UNFINISHED, 1),
        (DECIDE[:-1], 0),
        (b"", 0),
    ],
    ids=["usual", "chunked", "long reply", "sent ahead", "one and a half", "cut short", "nothing"],
)
def test_whole_calls_are_answered_after_a_half_close(server, sent, decisions):
    with half_closed(server, sent) as connection:
        assert until_closed(connection).count(b'"decision_id"') == decisions


def test_callers_that_left_hold_no_connection(server):
    process = psutil.Process(server.process.pid)
    before = len(process.net_connections())
    for sent in (DECIDE, batch(2000), DECIDE * 5, DECIDE + UNFINISHED, UNFINISHED) * 3:
        connect(server, sent).close()
    with half_closed(server, DECIDE) as last:
        assert until_closed(last).startswith(b"HTTP/1.1 200")
    wait_until(lambda: len(process.net_connections()) <= before, seconds=20)


def test_at_the_cap_a_caller_that_may_have_left_makes_way_last(store):
    with Server(store.root, max_connections=2) as server, ExitStack() as stack:
        lock = stack.enter_context(closing(sqlite3.connect(store.root / LEDGER_FILE)))
        lock.execute("BEGIN IMMEDIATE")

        first = stack.enter_context(half_closed(server, DECIDE))
        idle = stack.enter_context(connect(server, LIVE))
        assert idle.recv(12) == b"HTTP/1.1 200"
        second = stack.enter_context(half_closed(server, DECIDE))
        until_closed(idle)
        with half_closed(server, LIVE) as newcomer:
            assert until_closed(newcomer).startswith(b"HTTP/1.1 200")
        lock.rollback()
        assert until_closed(first) == b""
        assert until_closed(second).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(
    "sent",
    [
        with_head_of(70_000),
        with_head_of(limits.HEADER_BYTES + 1),
        with_head_of(70_000, filler=" "),
        post("/decide", "X-Many: yes\r\n" * 6000 + "Connection: close"),
        post("/decide?" + "a" * 70_000, "Connection: close"),
    ],
    ids=["one header", "one byte over", "spaces", "many headers", "address"],
)
def test_long_headers_in_one_write_get_431_and_nothing_else(server, sent):
    with connect(server, sent) as connection:
        head, _, body = until_closed(connection).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 431")
    assert json.loads(body)["status"] == 431


def test_long_headers_cannot_hide_behind_another_call(server):
    with connect(server, LIVE + with_head_of(70_000)) as connection:
        assert b'"decision_id"' not in until_closed(connection)
    with connect(server, UNFINISHED.replace(b"/outcomes", b"/nowhere")) as connection:
        assert connection.recv(12) == b"HTTP/1.1 404"
        connection.sendall(b" " * 99 + with_head_of(70_000))
        replies = until_closed(connection)
    assert b"HTTP/1.1 431" in replies
    assert b"HTTP/1.1 400" not in replies


def test_neither_a_body_nor_other_calls_count_as_headers(server):
    longest = with_head_of(limits.HEADER_BYTES, body=BODY.ljust(200_000))
    with connect(server, DECIDE + longest) as connection:
        assert until_closed(connection).count(b'"decision_id"') == 2
    with connect(server, longest) as connection:
        assert until_closed(connection).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(
    ("path", "token", "length", "status"),
    [
        ("/decide", "not-the-right-token", 50, 401),
        ("/nowhere", ADMIN_TOKEN, 50, 404),
        ("/model", ADMIN_TOKEN, 50, 405),
        ("/decide", ADMIN_TOKEN, limits.MIB, 413),
    ],
)
def test_a_refusal_before_the_expected_body_closes(server, path, token, length, status):
    headers = {"Authorization": f"Bearer {token}", "Expect": "100-Continue"}
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=20)) as client:
        client.request("POST", path, headers=headers | {"Content-Length": str(length)})
        with client.sock.dup() as same:
            refusal = client.getresponse()
            assert (refusal.status, refusal.headers["Connection"]) == (status, "close")
            assert json.load(refusal)["status"] == status
            assert until_closed(same) == b""
        client.request("GET", "/health/live")
        assert client.getresponse().status == 200


def test_a_call_whose_expected_body_was_read_keeps_its_connection(server):
    asking = post("/decide", f"Expect: 100-continue\r\nContent-Length: {len(BODY)}")
    with connect(server, asking) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(BODY + with_head_of(500))
        assert until_closed(connection).count(b'"decision_id"') == 2
