"""What someone with no token, or a guessed one, can get from the service."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.access.guesses import Guesses, Source
from app.api import service
from tests.console import NOBODY, bearer, named, token_of
from tests.servers import admin_client, run_scarf, wait_until

EMPTY = {"features": {}}


def guess(http, number, source="203.0.113.9"):
    headers = {"Authorization": f"Bearer guess-{number}", "X-Forwarded-For": source}
    return http.post("/decide", json=EMPTY, headers=headers)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"admin_token": "hunter"}, "SCARF_ADMIN_TOKEN has a token of under 16"),
        ({"review_token": "a-name-that-is-long:hunter"}, "SCARF_REVIEW_TOKEN has a token of under"),
        ({"review_token": f"a:{'hunter' * 3}", "admin_token": f"b:{'hunter' * 3}"}, "two names"),
        ({"admin_token": "hunter" * 3, "second_approver": True}, "must tell admins apart"),
        ({"oidc_issuer": "https://a.invalid"}, "also needs SCARF_OIDC_CLIENT_ID and"),
        ({"oidc_groups": "staff:boss"}, "review, senior or admin"),
    ],
)
def test_unsafe_settings_stop_the_start(store, settings, cause):
    done = run_scarf("serve", "--store", store.root, "--port", 0, **settings)
    assert done.returncode != 0
    assert cause in " ".join(done.stderr.split())
    assert "hunter" not in done.stderr


def test_guesses_are_slowed_and_those_who_share_the_address_still_get_in(serve, store):
    http = serve(store.root, decide_token=token_of("los"), review_token=named("ana"))
    there = {"X-Forwarded-For": "198.51.100.1, 203.0.113.9"}
    assert {guess(http, "stale").status_code for _ in range(20)} == {401}
    assert [guess(http, number).status_code for number in range(11)] == [401] * 9 + [429] * 2
    assert guess(http, 1).headers["retry-after"]
    assert guess(http, 1, "203.0.113.10").status_code == 401
    assert http.post("/decide", json=EMPTY, headers=bearer("los") | there).status_code == 200
    for token, status in (("wrong", 429), (token_of("ana"), 303)):
        reply = http.post("/console/sign-in", data={"token": token}, headers=NOBODY | there)
        assert reply.status_code == status


def test_guessers_behind_a_proxy_do_not_keep_an_admin_waiting():
    async def crowd():
        guesses = Guesses()
        for number in range(100):
            guesses.count(Source("proxy", b"guesser %d" % (number % 5)), b"%d" % number)
        waits = [guesses.wait_turn(Source("proxy", b"guesser 0")) for _ in range(50)]
        flood = asyncio.gather(*waits, return_exceptions=True)
        await asyncio.sleep(0)
        assert await guesses.wait_turn(Source("proxy", b"admin"))
        flood.cancel()
        await asyncio.wait([flood])
        flood.exception()

    asyncio.run(crowd())


def test_a_guesser_gains_nothing_by_making_up_addresses(http):
    found = [guess(http, number, f"203.0.113.{number}").status_code for number in range(101)]
    assert found == [401] * 100 + [429]


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Forwarded-For": "203.0.113.9"},
        {"Forwarded": "for=203.0.113.9"},
        {"X-Real-IP": "203.0.113.9"},
        {"Origin": "https://a.invalid"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "a.invalid:8000", "Origin": "http://a.invalid:8000"},
    ],
)
def test_with_no_decide_token_only_this_machines_own_calls_are_decided(serve, store, headers):
    http = serve(store.root, on_loopback=True)
    for body in (b'{"features": {}}', iter([b'{"features": {}}'])):
        refusal = http.post("/decide", content=body, headers=NOBODY | headers)
        assert (refusal.status_code, "SCARF_DECIDE_TOKEN" in refusal.text) == (401, True)
    assert http.post("/decide", json=EMPTY, headers=headers).status_code == 200
    from_docs = NOBODY | {"Origin": str(http.base_url), "Sec-Fetch-Site": "same-origin"}
    assert http.post("/decide", json=EMPTY, headers=from_docs).status_code == 200


def test_only_the_decide_role_learns_the_features_from_the_apis_document(serve, store):
    http = serve(store.root, decide_token=token_of("los"), review_token=named("ana"))
    for who, is_told in (
        (NOBODY, False),
        (bearer("ana"), False),
        (bearer("los"), True),
        ({}, True),
    ):
        document = http.get("/openapi.json", headers=who).raise_for_status().text
        assert [own in document for own in ("mortgage", "credit_score")] == [is_told] * 2


def test_a_crowd_at_the_metrics_takes_one_thread_and_delays_no_change(http, monkeypatch):
    render, rendering, release = service.render, [], threading.Event()

    def held(*given):
        rendering.append(1)
        release.wait(60)
        return render(*given)

    monkeypatch.setattr(service, "render", held)
    with ThreadPoolExecutor(50) as pool, admin_client(http.base_url) as crowd:
        try:
            scrapes = [pool.submit(crowd.get, "/metrics") for _ in range(50)]
            wait_until(lambda: rendering)
            assert http.post("/halt", timeout=10).json()["halted"]
            assert http.get("/console/halt", timeout=10).status_code == 200
            assert len(rendering) == 1
        finally:
            release.set()
        assert {own.result().status_code for own in scrapes} == {200}
