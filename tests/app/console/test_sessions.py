"""Signing in, and what guards the pages."""

import os
import socket
import time
from contextlib import ExitStack

import pytest

from app import limits
from tests.console import NOBODY, Page, fields_of, is_signed_in, named, send, signed_in, token_of


def test_without_a_token_it_is_closed_even_on_loopback(serve, store):
    http = serve(store.root, on_loopback=True, admin_token="")
    assert http.get("/").headers["location"] == "/console"
    for reply in (http.get("/console"), http.post("/console/sign-in", data={"token": ""})):
        assert (reply.status_code, "The console is closed" in reply.text) == (403, True)


def test_a_cookie_works_on_any_worker_until_it_expires_or_its_token_goes(
    http, ana, serve, store, monkeypatch
):
    other = serve(store.root, review_token="ana:ana-token-for-tests")
    assert "ana" in Page(other.get("/console", headers=ana)).text
    assert "ana-token-for-tests" not in ana["Cookie"]
    name, _, cookie = ana["Cookie"].partition("=")
    lengthened = NOBODY | {"Cookie": f"{name}=9{cookie}"}
    nonsense = NOBODY | {"Cookie": f"{name}=.é.".encode()}
    withdrawn = signed_in(http, "ben-token-for-tests")
    monkeypatch.setattr(limits, "SESSION_SECONDS", -1)
    for headers in (lengthened, nonsense, withdrawn, signed_in(http, "ana-token-for-tests")):
        assert other.get("/console", headers=headers).headers["location"] == "/console/sign-in"


def test_signing_in_sets_a_guarded_cookie_and_leads_only_to_the_consoles_pages(http):
    def sign_in(headers=NOBODY, **form):
        return http.post(
            "/console/sign-in", data={"token": "ana-token-for-tests"} | form, headers=headers
        )

    wanted = "/console/cases/abc?cause=halted"
    asked = http.get(wanted, headers=NOBODY, follow_redirects=True)
    reply = sign_in(**fields_of(asked))
    assert reply.headers["location"] == wanted
    flags = {"HttpOnly", "Path=/console", "SameSite=lax"}
    assert set(reply.headers["set-cookie"].split("; ")[1:]) == flags
    assert "Secure" in sign_in(NOBODY | {"X-Forwarded-Proto": "https"}).headers["set-cookie"]
    for odd in ("//a.invalid", "https://a.invalid/console", "/console/../halt", "/console\r\nA: b"):
        assert sign_in(next=odd).headers["location"] == "/console"
    for token, status in (("wrong-token", 401), ("los-token-for-tests", 403)):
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
    again = signed_in(http, "ana-token-for-tests")
    refusal = http.post(case, data=form, headers=NOBODY if has_ended else again)
    assert refusal.status_code == (401 if has_ended else 403)
    assert note in Page(refusal).text
    if has_ended:
        fields = fields_of(refusal) | {"token": "ana-token-for-tests"}
        entered = http.post("/console/sign-in", data=fields, headers=NOBODY)
        assert entered.status_code == 303  # or Reload would sign the next person in
        back = Page(http.get(entered.headers["location"], headers=NOBODY)).text
        assert note not in http.get(entered.headers["location"], headers=NOBODY).text
        assert note in back
        assert "Awaiting a verdict" in back
    else:
        http.post(case, data=fields_of(refusal), headers=again)
        assert "Approved by ana" in Page(http.get(case)).text


def test_signing_out_from_a_stale_tab_ends_the_session_on_every_worker(http, serve, store):
    other = serve(store.root, admin_token=named("ida"))
    elsewhere, ida = (signed_in(http, token_of("ida")) for _ in range(2))
    form = fields_of(http.get("/console/halt", headers=ida))
    assert is_signed_in(other, ida)
    for _ in range(2):
        left = http.post("/console/sign-out", data={"csrf": "of an older page"}, headers=ida)
        assert left.headers["location"] == "/console/sign-in"
    for worker in (http, other):
        assert worker.post("/console/halt", data=form, headers=ida).status_code == 401
    assert not store.state().halted
    assert is_signed_in(other, elsewhere)


def test_signing_in_again_ends_the_browsers_last_session(http, ana):
    http.post("/console/sign-in", data={"token": token_of("ben")}, headers=ana)
    assert not is_signed_in(http, ana)


def test_a_session_ends_when_it_is_idle_and_use_keeps_it(http, ana, store):
    def wait(minutes):
        for path in (store.root / "sessions").iterdir():
            os.utime(path, (0, path.stat().st_mtime - 60 * minutes))

    for _ in range(2):
        wait(29)
        assert is_signed_in(http, ana)
    wait(31)
    assert not is_signed_in(http, ana)


def test_an_admin_ends_all_of_one_persons_sessions(http, ana, ben, ida):
    again = signed_in(http, token_of("ana"))
    assert "End 2 sessions" in http.get("/console/people", headers=ida).text
    for _ in range(2):
        assert send(http, "/console/people", ida, name="ana").status_code == 303
    assert [is_signed_in(http, who) for who in (ana, again, ben, ida)] == [False, False, True, True]
    ended = [own for own in http.get("/events").json()["events"] if own["kind"] == "end_sessions"]
    assert [(own["by"], own["of"]) for own in ended] == [("ida", "ana")]


def test_a_store_that_takes_no_session_says_so_and_another_products_will_do(serve, store, tmp_path):
    (store.root / "sessions").write_text("in the way")
    alone = serve(store.root, review_token=named("ana"))
    form = {"token": token_of("ana")}
    refused = alone.post("/console/sign-in", data=form, headers=NOBODY, follow_redirects=True)
    assert "cannot write to its model store" in refused.text
    both = serve({"first": store.root, "second": tmp_path / "second"}, review_token=named("ana"))
    assert is_signed_in(both, signed_in(both, token_of("ana")))


def test_unfinished_sign_ins_hold_little_and_stop_nobody(http, monkeypatch):
    monkeypatch.setattr(limits, "STRANGER_HELD_BYTES", 200 * limits.KIB, raising=False)
    head = (
        f"POST /console/sign-in HTTP/1.1\r\nHost: a\r\nContent-Length: {limits.FORM_BYTES}\r\n\r\n"
    )
    with ExitStack() as stack:
        links = []
        for _ in range(20):
            links.append(
                stack.enter_context(socket.create_connection(("127.0.0.1", http.base_url.port), 10))
            )
            links[-1].sendall(head.encode() + b"x" * (limits.FORM_BYTES - 1))
            time.sleep(0.01)
        assert b" 503 " in links[-1].recv(20)
        assert is_signed_in(http, signed_in(http, token_of("ana")))
        assert http.post("/decide", content=iter([b'{"features": {}}'])).status_code == 200
