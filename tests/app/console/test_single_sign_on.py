"""Signing in through a provider, and each way in which its answer can be wrong."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from joserfc.jwk import RSAKey

from app.access import provider as provider_module
from tests.console import NOBODY, Page, is_signed_in
from tests.identity import Provider
from tests.servers import admin_client


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


@pytest.fixture
def http(serve, store, provider):
    return serve(store.root, **provider.settings)


@pytest.fixture
def browser(http):
    with httpx.Client(base_url=http.base_url, trust_env=False, verify=False, timeout=30) as client:
        yield client


def way_back(browser, name, page="/console"):
    """The address to which the provider sends this person."""
    (start,) = Page(browser.get(page, follow_redirects=True)).links("autofocus")
    there = browser.get(start).headers["location"]
    return httpx.URL(browser.post(there, data={"sub": name}).headers["location"])


def test_groups_give_roles_and_the_record_names_the_person(
    http, browser, cases, serve, store, provider
):
    case = cases["refer"][0]
    back = way_back(browser, "ana", case)
    assert browser.get(back).headers["location"] == case
    assert "ana@lender.test" in browser.get(case).text
    assert browser.get("/console/models").status_code == 403
    cookie = NOBODY | {"Cookie": f"scarf_session={browser.cookies['scarf_session']}"}
    regrouped = serve(store.root, **provider.settings | {"oidc_groups": "risk:admin"})
    assert regrouped.get("/console", headers=cookie).status_code == 403

    assert "prompt" not in browser.get("/console/sign-in/start").headers["location"]
    browser.post("/console/sign-out")
    assert "prompt=login" in browser.get("/console/sign-in/start").headers["location"]
    assert "wrong state" in browser.get(back).text
    assert not is_signed_in(http, cookie)
    browser.get(way_back(browser, "ida"))
    assert browser.get("/console/models").status_code == 200


def test_groups_that_the_token_leaves_out_are_asked_for(browser, provider):
    provider.claims = {"groups": None, "email_verified": False}
    browser.get(way_back(browser, "sam"))
    assert "<bdi>sam</bdi>" in browser.get("/console").text


def test_a_wrong_answer_is_refused_with_its_cause(browser, provider):
    def refusal(address):
        reply = browser.get(address)
        assert (reply.status_code, "scarf_session" in browser.cookies) == (403, False)
        return Page(reply).text

    for claims, cause in (
        ({"iss": "https://a.invalid"}, "another issuer"),
        ({"aud": "another-client"}, "another audience"),
        ({"aud": ["scarf", "another"], "azp": "another"}, "another audience"),
        ({"nonce": "of-another-sign-in"}, "wrong nonce"),
        ({"nonce": None}, "wrong nonce"),
        ({"exp": int(time.time()) - 60}, "has expired"),
        ({"exp": None}, "incomplete"),
    ):
        provider.claims = claims
        assert cause in refusal(way_back(browser, "ana"))
    provider.claims = {}
    assert "guest@lender.test, but you are in no group" in refusal(way_back(browser, "guest"))
    assert "wrong state" in refusal(way_back(browser, "ana").copy_set_param("state", "other"))
    assert "did not confirm" in refusal(way_back(browser, "ana").copy_set_param("code", "other"))
    assert "did not sign you in" in refusal(way_back(browser, "ana").copy_remove_param("code"))
    of_another_browser = way_back(browser, "ana")
    browser.cookies.clear()
    assert "wrong state" in refusal(of_another_browser)
    provider.key = RSAKey.generate_key()
    assert "signature" in refusal(way_back(browser, "ana"))


def test_a_provider_that_hangs_stalls_nothing_else(http, provider, decide, monkeypatch):
    monkeypatch.setattr(provider_module, "PATIENCE_SECONDS", 2)
    provider.answering.clear()
    with ThreadPoolExecutor(40) as pool, admin_client(http.base_url) as crowd:
        waiting = [pool.submit(crowd.get, "/console/sign-in/start") for _ in range(40)]
        assert decide({}).status_code == 200
        assert http.post("/halt").status_code == 200
        for reply in (own.result() for own in waiting):
            assert (reply.status_code, "did not answer" in reply.text) == (503, True)
    provider.answering.set()
    assert http.get("/console/sign-in/start").status_code == 303
