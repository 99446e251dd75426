import re
import socket
from contextlib import closing

import pytest
from fastapi.routing import iter_route_contexts

from app.api.application import ROUTES, build_application
from app.api.service import Service
from app.settings import Settings, read_settings
from scarf_core.errors import SettingsError
from tests.console import fields_of, signed_in

OPEN_TO_ALL = {
    *("/", "/console/", "/console/sign-in"),
    *("/console/assets/console.css", "/console/assets/console.js", "/console/assets/icon.svg"),
    *("/docs", "/docs/assets", "/docs/oauth2-redirect", "/openapi.json"),
    *("/health/live", "/health/ready", "/metrics", "/v2/health/live", "/v2/health/ready"),
    *("/v2/models/{model}/ready", "/v2/models/{model}/versions/{version}/ready"),
}
FOR_REVIEWERS = {
    *("/referrals", "/decisions", "/decisions/{decision_id}", "/decisions/{decision_id}/verdict"),
    *("/console", "/console/search", "/console/sign-out", "/console/{rest:path}"),
    *("/console/cases/{decision_id}", "/console/cases/{decision_id}/next"),
}


def status(http, route, token):
    path = route.path_format.format(
        model="scarf", version="v1", decision_id="x", application_id="x"
    )
    headers = {"Authorization": f"Bearer {token}" if token else ""}
    return http.request(route.method, path, headers=headers).status_code


def routes_of_the_app(folder):
    """Each method and path that it answers, with the role that the route declares."""
    service = Service({"": folder}, Settings(), on_loopback=False)
    with closing(service.alone.ledger.database):
        found = [
            own.original_route for own in iter_route_contexts(build_application(service).routes)
        ]
    for route in found:
        role = route.requires.role if hasattr(route, "requires") else getattr(route, "role", None)
        for method in getattr(route, "methods", {"GET"}) - {"HEAD"}:
            yield method, route.path, role


def test_each_route_admits_its_own_role_and_the_admin(serve, store):
    http = serve(
        store.root,
        decide_token="old, decide",
        outcomes_token="outcomes",
        review_token="Ana:review",
        admin_token="admin",
    )
    routes = list(routes_of_the_app(store.root))
    assert {path for _, path, role in routes if role is None} == OPEN_TO_ALL
    assert {path for _, path, role in routes if role == "review"} == FOR_REVIEWERS
    http.headers["Authorization"] = "Bearer decide"
    case = http.post("/decide", json={"features": {}}).json()["decision_id"]
    tokens = "", "old,", "Ana:review", "old", "decide", "outcomes", "review", "admin"
    callers = [(token, {"Authorization": f"Bearer {token}".strip()}) for token in tokens]
    callers += [(token, signed_in(http, token)) for token in ("review", "admin")]
    for token, headers in callers:
        form = fields_of(http.get(f"/console/cases/{case}", headers=headers)) | {"token": "review"}
        for method, path, needed in routes:
            role, is_page = {"old": "decide"}.get(token, token), path.startswith("/console")
            if "Cookie" in headers and not is_page:
                role = None
            address = re.sub(r"{.*?}", "none", path)
            reply = http.request(method, address, headers=headers, data=form if is_page else None)
            http.cookies.clear()
            is_sent_away = reply.headers.get("location", "").startswith("/console/sign-in")
            found = 401 if is_sent_away and path != "/console/sign-out" else reply.status_code
            is_reviewers_too = role == "review" and path.startswith("/applications/")
            if needed is None or role in (needed, "admin") or is_reviewers_too:
                assert found not in (401, 403, 405, 500), (token, path)
            else:
                assert found == (403 if role in ("decide", "outcomes", "review") else 401), path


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
