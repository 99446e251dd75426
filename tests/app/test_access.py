import re
import shutil
import socket

import pytest
from fastapi.routing import iter_route_contexts

from app.api.application import ROUTES, for_no_product, for_product
from app.api.service import Service, prefix_of
from app.settings import Settings, read_settings
from scarf_core.errors import SettingsError
from tests.console import NOBODY, bearer, fields_of, named, signed_in, token_of

OPEN_TO_ALL = {
    *("/", "/console/", "/console/sign-in", "/console/sign-out"),
    *("/console/sign-in/start", "/console/sign-in/callback"),
    *("/console/assets/console.css", "/console/assets/console.js", "/console/assets/icon.svg"),
    *("/docs", "/docs/assets", "/docs/oauth2-redirect", "/openapi.json"),
    *("/health/live", "/health/ready", "/metrics", "/v2/health/live", "/v2/health/ready"),
    *("/v2/models/{model}/ready", "/v2/models/{model}/versions/{version}/ready"),
}
FOR_REVIEWERS = {
    *("/referrals", "/decisions", "/decisions/{decision_id}", "/decisions/{decision_id}/verdict"),
    *("/console", "/console/search", "/console/{rest:path}"),
    *("/console/cases/{decision_id}", "/console/cases/{decision_id}/next"),
    *("/console/cases/{decision_id}/notice", "/console/cases/{decision_id}/notice/{number}"),
    "/console/notices",
}


ROLES = "decide", "outcomes", "review", "senior", "admin"


def status(http, route, token):
    path = re.sub(r"{.*?}", "x", route.path_format.replace("{model}", "scarf"))
    headers = {"Authorization": f"Bearer {token}" if token else ""}
    return http.request(route.method, path, headers=headers).status_code


def routes_of_the_app(stores):
    """Each method and address that it answers, with the route's path and the role it declares."""
    service, applications = Service(stores, Settings(), on_loopback=False), {}
    if not service.alone:
        applications[""] = for_no_product(service)
    for product in service.products.values():
        applications[prefix_of(product)] = for_product(service, product)
        product.ledger.database.close()
    for prefix, application in applications.items():
        for route in (own.original_route for own in iter_route_contexts(application.routes)):
            requires = getattr(route, "requires", route)
            address = prefix + re.sub(r"{.*?}", "none", route.path)
            for method in getattr(route, "methods", {"GET"}) - {"HEAD"}:
                yield method, address, route.path, getattr(requires, "role", None)


@pytest.mark.parametrize("names", [[""], ["cards", "auto"]])
def test_each_route_and_page_admits_its_own_role_and_the_admin(serve, store, tmp_path, names):
    stores = {name: shutil.copytree(store.root, tmp_path / f"of-{name}") for name in names}
    tokens = {f"{role}_token": named(role) for role in ROLES}
    http = serve(stores, **tokens | {"decide_token": f"{token_of('old')}, {named('decide')}"})
    routes = list(routes_of_the_app(stores))
    assert {path for *_, path, role in routes if role is None} == OPEN_TO_ALL
    assert {path for *_, path, role in routes if role == "review"} == FOR_REVIEWERS
    prefix = f"/products/{names[0]}" * bool(names[0])
    decided = http.post(f"{prefix}/decide", json={"features": {}}, headers=bearer("decide"))
    case = f"{prefix}/console/cases/{decided.json()['decision_id']}"
    callers = [(role, bearer(role)) for role in ROLES] + [("decide", bearer("old"))]
    callers += [(None, NOBODY), (None, {"Authorization": f"Bearer {named('admin')}"})]
    callers += [(role, signed_in(http, token_of(role))) for role in ROLES[2:]]
    for held, headers in callers:
        form = fields_of(http.get(case, headers=headers)) | {"token": token_of("review")}
        for method, address, path, needed in routes:
            is_page = path.startswith("/console")
            role = None if "Cookie" in headers and not is_page else held
            # These would end the session that is being tried.
            who = NOBODY if path in ("/console/sign-in", "/console/sign-out") else headers
            reply = http.request(method, address, headers=who, data=form if is_page else None)
            http.cookies.clear()
            is_sent_away = reply.headers.get("location", "").startswith("/console/sign-in")
            found = 401 if is_sent_away and needed else reply.status_code
            allowed = {needed, "admin"}
            if needed == "review" or path.startswith(("/applications/", "/notices/")):
                allowed |= {"review", "senior"}
            if needed is None or role in allowed:
                assert found not in (401, 403, 405, 429, 500), (held, address)
            else:
                assert found == (403 if role else 401), (held, address)


@pytest.mark.parametrize("on_loopback", [True, False])
def test_without_tokens_only_deciding_on_loopback_is_open(serve, store, on_loopback):
    http = serve(store.root, on_loopback, admin_token="")
    opened = {route.requires.role for route in ROUTES if status(http, route, "") != 401}
    assert opened == ({None, "decide"} if on_loopback else {None})


def test_a_decide_token_closes_loopback_too(serve, store):
    http = serve(store.root, on_loopback=True, decide_token=token_of("decide"))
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
