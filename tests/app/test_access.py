import socket

import pytest

from app.api.application import ROUTES
from app.settings import read_settings
from scarf_core.errors import SettingsError


def status(http, route, token):
    path = route.path.format(model="scarf", version="v1", decision_id="none")
    headers = {"Authorization": f"Bearer {token}" if token else ""}
    return http.request(route.method, path, headers=headers).status_code


def test_each_route_admits_its_own_role_and_the_admin(serve, store):
    http = serve(
        store.root,
        decide_token="old, decide",
        outcomes_token="outcomes",
        review_token="Ana:review",
        admin_token="admin",
    )
    for route in ROUTES:
        for token in ("", "old,", "Ana:review", "old", "decide", "outcomes", "review", "admin"):
            role, found = {"old": "decide"}.get(token, token), status(http, route, token)
            if route.requires.role is None or role in (route.requires.role, "admin"):
                assert found not in (401, 403)
            else:
                assert found == (403 if role in ("decide", "outcomes", "review") else 401)


@pytest.mark.parametrize("on_loopback", [True, False])
def test_without_tokens_only_deciding_on_loopback_is_open(serve, store, on_loopback):
    http = serve(store.root, on_loopback, admin_token="")
    opened = {route.requires.role for route in ROUTES if status(http, route, "") != 401}
    assert opened == ({None, "decide"} if on_loopback else {None})


def test_a_decide_token_closes_loopback_too(serve, store):
    http = serve(store.root, on_loopback=True, decide_token="decide")
    reply = http.get("/model", headers={"Authorization": ""})
    assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")


def test_a_refusal_does_not_wait_for_the_body(http):
    token = f"Authorization: {http.headers['authorization']}\r\n"
    for header, size, status in (("", 1000, b" 401 "), (token, 50_000_000, b" 413 ")):
        head = f"POST /decide HTTP/1.1\r\nHost: a\r\n{header}Content-Length: {size}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", http.base_url.port), 30) as connection:
            connection.sendall(head.encode())
            assert status in connection.recv(20)


@pytest.mark.parametrize("tokens", ["hunter two", ",", "hunter\u00e9"])
def test_an_unusable_token_stops_the_start_without_being_shown(monkeypatch, tokens):
    monkeypatch.setenv("SCARF_DECIDE_TOKEN", tokens)
    with pytest.raises(SettingsError, match="SCARF_DECIDE_TOKEN") as refusal:
        read_settings()
    assert "hunter" not in str(refusal.value)
