"""Raw HTTP for `/decide`, whose usual calls are answered straight from the parser."""

import json
import re
import socket
from contextlib import suppress

import pytest
from hypothesis import given, note

from tests.fuzz.damage import damaged_bytes
from tests.fuzz.effort import fuzzing, randoms
from tests.servers import ADMIN_TOKEN

TOKEN = f"Authorization: Bearer {ADMIN_TOKEN}\r\n"
LAST = b"GET /health/live HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"
_HEAD = re.compile(rb"HTTP/1\.1 (\d{3}) .*?\r\n\r\n", re.DOTALL)


def call(name, headers=TOKEN, amount=9000, padding=0, is_chunked=False):
    body = json.dumps({"application_id": name, "features": {"amount": amount}}) + " " * padding
    if is_chunked:
        rest = f"Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n{body}\r\n0\r\n\r\n"
    else:
        rest = f"Content-Length: {len(body)}\r\n\r\n{body}"
    return f"POST /decide HTTP/1.1\r\nHost: x\r\nX-Request-ID: {name}\r\n{headers}{rest}".encode()


KINDS = {
    "usual": (200, {}),
    "chunked": (200, {"is_chunked": True}),
    "large": (200, {"padding": 40_000}),
    "expecting": (200, {"headers": f"{TOKEN}Expect: 100-continue\r\n"}),
    "mistaken": (422, {"amount": "much"}),
    "without a token": (401, {"headers": ""}),
}


def connect(server):
    link = socket.create_connection(("127.0.0.1", server.port), 30)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link


def send_in_pieces(rng, link, content):
    cuts = sorted(rng.randint(0, len(content)) for _ in range(rng.choice((0, 1, 5))))
    for start, end in zip([0, *cuts], [*cuts, len(content)], strict=True):
        link.sendall(content[start:end])


def replies(link):
    """The status, head and body of each, until the service closes. Nothing may lie between them."""
    content, found = b"", []
    with suppress(ConnectionResetError):
        while more := link.recv(1 << 16):
            content += more
    while content:
        head = _HEAD.match(content)
        assert head, content[:300]
        length = re.search(rb"(?i)content-length: (\d+)", head[0])
        end = head.end() + (int(length[1]) if length else 0)
        if head[1] != b"100":
            found.append((int(head[1]), head[0].decode(), content[head.end() : end]))
        content = content[end:]
    return found


def recorded(http, name):
    found = http.get("/decisions", params={"application_id": name}).json()["decisions"]
    return [own["reply"] for own in found]


def test_calls_of_any_kinds_in_any_pieces_each_get_their_own_reply_and_record(server, http):
    @fuzzing(0.6)
    @given(randoms)
    def check(rng):
        kinds = rng.choices(list(KINDS), [4, 1, 1, 1, 2, 1], k=rng.randint(1, 6))
        note(kinds)
        calls = {f"H-{rng.getrandbits(64)}": KINDS[kind] for kind in kinds}
        content = b"".join(call(name, **own) for name, (_, own) in calls.items())
        with connect(server) as link:
            send_in_pieces(rng, link, content + LAST)
            *answers, _ = replies(link)
        for (status, head, body), name in zip(answers, calls, strict=True):
            assert (status, f"x-request-id: {name}\r\n" in head) == (calls[name][0], True)
            assert recorded(http, name) == ([json.loads(body)] if status == 200 else [])

    check()


def test_a_damaged_call_is_no_fault_and_is_decided_only_with_its_token(server, http):
    @fuzzing(2)
    @given(randoms)
    def check(rng):
        name = f"H-{rng.getrandbits(64)}"
        content = call(name, f"{TOKEN}Idempotency-Key: {name}\r\n", is_chunked=rng.random() < 0.2)
        content = damaged_bytes(rng, content)
        with connect(server) as link:
            with suppress(OSError):  # it was refused before its end
                send_in_pieces(rng, link, content + LAST)
                # What is left unfinished would be awaited for minutes.
                link.settimeout(0.05)
                with suppress(TimeoutError):
                    link.recv(1, socket.MSG_PEEK)
                link.shutdown(socket.SHUT_WR)
            link.settimeout(30)
            answers = replies(link)
        for status, _, body in answers:
            assert status < 500, body
            if b'"decision_id"' in body:
                assert ADMIN_TOKEN.encode() in content
                stored = http.get(f"/decisions/{json.loads(body)['decision_id']}")
                assert stored.json()["reply"] == json.loads(body)

    check()


@pytest.mark.parametrize("path", ["/decide", "/outcomes", "/console/sign-in"])
def test_a_length_may_have_any_number_of_leading_zeros(server, http, path):
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\n{TOKEN}Connection: close\r\n"
    with connect(server) as link:
        link.sendall(f"{head}Content-Length: {'0' * 5000}2\r\n\r\n{{}}".encode())
        assert [own[0] for own in replies(link)] == [401 if "console" in path else 422]
