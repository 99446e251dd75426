"""Signing in, and what guards the pages."""

import pytest

from app import limits
from tests.console import NOBODY, Page, fields_of, signed_in


def test_without_a_token_it_is_closed_even_on_loopback(serve, store):
    http = serve(store.root, on_loopback=True, admin_token="")
    assert http.get("/").headers["location"] == "/console"
    for reply in (http.get("/console"), http.post("/console/sign-in", data={"token": ""})):
        assert (reply.status_code, "The console is closed" in reply.text) == (403, True)


def test_a_cookie_works_on_any_worker_until_it_expires_or_its_token_goes(
    http, ana, serve, store, monkeypatch
):
    other = serve(store.root, review_token="ana:ana-token")
    assert "ana" in Page(other.get("/console", headers=ana)).text
    assert "ana-token" not in ana["Cookie"]
    name, _, cookie = ana["Cookie"].partition("=")
    lengthened = NOBODY | {"Cookie": f"{name}=9{cookie}"}
    nonsense = NOBODY | {"Cookie": f"{name}=.é.".encode()}
    withdrawn = signed_in(http, "ben-token")
    monkeypatch.setattr(limits, "SESSION_SECONDS", -1)
    for headers in (lengthened, nonsense, withdrawn, signed_in(http, "ana-token")):
        assert other.get("/console", headers=headers).headers["location"] == "/console/sign-in"


def test_signing_in_sets_a_guarded_cookie_and_leads_only_to_the_consoles_pages(http):
    def sign_in(headers=NOBODY, **form):
        return http.post("/console/sign-in", data={"token": "ana-token"} | form, headers=headers)

    wanted = "/console/cases/abc?cause=halted"
    asked = http.get(wanted, headers=NOBODY, follow_redirects=True)
    reply = sign_in(**fields_of(asked))
    assert reply.headers["location"] == wanted
    flags = {"HttpOnly", "Path=/console", "SameSite=lax"}
    assert set(reply.headers["set-cookie"].split("; ")[1:]) == flags
    assert "Secure" in sign_in(NOBODY | {"X-Forwarded-Proto": "https"}).headers["set-cookie"]
    for odd in ("//a.invalid", "https://a.invalid/console", "/console/../halt", "/console\r\nA: b"):
        assert sign_in(next=odd).headers["location"] == "/console"
    for token, status in (("wrong-token", 401), ("los-token", 403)):
        refusal = sign_in(token=token)
        assert (refusal.status_code, refusal.headers.get("set-cookie")) == (status, None)
        assert token not in refusal.text
    assert sign_in(token="x" * limits.FORM_BYTES).status_code == 413
    assert http.post("/console/sign-in", content=b"token=\xff").status_code == 400


def test_a_form_from_elsewhere_changes_nothing(http, store):
    admin, earlier = (signed_in(http, "admin-token-for-tests") for _ in range(2))
    form, stale = (fields_of(http.get("/console/halt", headers=own)) for own in (admin, earlier))
    for headers, fields in (
        ({}, {}),
        ({}, stale),
        ({"Sec-Fetch-Site": "same-site"}, form),
        ({"Origin": "http://a.invalid"}, form),
        ({"Origin": "null"}, form),
    ):
        assert http.post("/console/halt", data=fields, headers=admin | headers).status_code == 403
    assert not store.state().halted
    http.post("/console/halt", data=form, headers=admin | {"Origin": str(http.base_url)})
    assert store.state().halted


def test_no_page_is_cached_framed_or_in_the_apis_document(http):
    for path in ("/console", "/console/overview", "/console/sign-in", "/console/nowhere"):
        headers = http.get(path).headers
        assert (headers["cache-control"], headers["x-frame-options"]) == ("no-store", "DENY")
        for rule in ("default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"):
            assert rule in headers["content-security-policy"]
    assert "console" not in http.get("/openapi.json").text


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_note_outlives_its_session(http, ana, cases, has_ended):
    case, note = cases["refer"][0], "Called the employer"
    form = fields_of(http.get(case, headers=ana)) | {"verdict": "approve", "note": note}
    again = signed_in(http, "ana-token")
    refusal = http.post(case, data=form, headers=NOBODY if has_ended else again)
    assert refusal.status_code == (401 if has_ended else 403)
    assert note in Page(refusal).text
    if has_ended:
        fields = fields_of(refusal) | {"token": "ana-token"}
        back = Page(http.post("/console/sign-in", data=fields, headers=NOBODY)).text
        assert note in back
        assert "Awaiting a verdict" in back
    else:
        http.post(case, data=fields_of(refusal), headers=again)
        assert "Approved by ana" in Page(http.get(case)).text
