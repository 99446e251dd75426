"""A damaged address, form or cookie gets a page or a redirect within the console, and no fault."""

from urllib.parse import quote_from_bytes

import pytest
from hypothesis import given

from tests.console import NOBODY, fields_of, signed_in
from tests.fuzz.conftest import REVIEW_TOKEN
from tests.fuzz.damage import damaged_bytes, damaged_query
from tests.fuzz.effort import fuzzing, randoms
from tests.servers import ADMIN_TOKEN

DRAFT = {
    "verdict": "decline",
    "ticked": "amount",
    "amount": "900",
    "words": "Too new",
    "note": "By phone",
}


@pytest.fixture
def case(cases):
    return cases["refer"][0]["decision_id"]


def assert_shown(reply):
    if reply.status_code == 303:
        assert reply.headers["location"].startswith("/console")
    else:
        assert reply.status_code in (200, 400, 401, 403, 404, 409, 413, 422, 429), reply.text
        assert reply.headers["content-type"].startswith("text/html")


def as_header(content):
    """Without what an HTTP client would refuse to send."""
    return content.translate(None, bytes([*range(32), 127]))[:30_000].strip()


def test_damaged_addresses(http, case):
    filters = {"cause": "review_is_cheapest", "age": "under-1d", "decided": case}
    pages = {
        "/console": filters | {"after": "0_0"},
        "/console/search": {"application_id": "C-1", "after": "1"},
        f"/console/cases/{case}": filters,
        f"/console/cases/{case}/next": filters,
        f"/console/cases/{case}/notice": filters,
        "/console/notices": {"after": "0_0"},
        "/console/overview": {"period": "day"},
        "/console/models": {"skip": "1", "before": "5", "verdicts": "1"},
        "/console/sign-in": {"next": f"/console/cases/{case}?age=under-1d"},
    }
    browsers = [signed_in(http, token) for token in (REVIEW_TOKEN, ADMIN_TOKEN)]

    @fuzzing(1.5)
    @given(randoms)
    def check(rng):
        path = rng.choice(list(pages))
        query = damaged_query(rng, pages[path])[:20_000]
        if rng.random() < 0.2:
            rest = damaged_bytes(rng, case.encode())[:5000].replace(b".", b"")
            path = f"/console/cases/x{quote_from_bytes(rest)}"
        assert_shown(http.get(f"{path}?{query}", headers=rng.choice([*browsers * 2, NOBODY])))

    check()


def test_damaged_forms(http, cases, case):
    reviewer, page = signed_in(http, REVIEW_TOKEN), f"/console/cases/{case}"
    verdict = DRAFT | {"csrf": fields_of(http.get(page, headers=reviewer))["csrf"]}
    assert http.post(page, data=verdict, headers=reviewer).status_code == 303

    @fuzzing()
    @given(randoms)
    def check(rng):
        case = rng.choice(rng.choice(list(cases.values())))["decision_id"]
        page = f"/console/cases/{case}"
        standing = len(http.get(f"/decisions/{case}").json()["verdicts"])
        if rng.random() < 0.6:
            path, fields = page, verdict | {"replaces": standing or ""}
        else:  # as when a session has ended while a verdict was typed
            path = "/console/sign-in"
            fields = DRAFT | {"token": REVIEW_TOKEN, "next": f"{page}?age=under-1d"}
        reply = http.post(path, content=damaged_query(rng, fields), headers=reviewer)
        http.cookies.clear()
        assert_shown(reply)
        if path != page or reply.status_code != 303:
            assert len(http.get(f"/decisions/{case}").json()["verdicts"]) == standing

    check()


def test_damaged_forms_of_an_admin(http, cases):
    admin, declined = signed_in(http, ADMIN_TOKEN), cases["decline"][0]["decision_id"]
    sent = fields_of(http.get("/console/halt", headers=admin)) | {"reason": "A drill"}
    forms = {
        "/console/halt": {},
        "/console/resume": {"seen": "999"},
        "/console/brake": {"stress": "2"},
        "/console/models/v2": {"action": "challenge", "share": "10", "accept": "untested"},
        "/console/proposals/1": {"action": "approve"},
        "/console/people": {"name": "nobody"},
        f"/console/cases/{declined}/notice": {"verdicts": "0"},
    }

    @fuzzing()
    @given(randoms)
    def check(rng):
        path = rng.choice(list(forms))
        assert_shown(http.post(path, content=damaged_query(rng, sent | forms[path]), headers=admin))

    check()
    for page in ("overview", "models", "brake", "notices"):
        http.get(f"/console/{page}", headers=admin).raise_for_status()


def test_a_damaged_cookie_signs_nobody_in(http):
    name, _, cookie = signed_in(http, REVIEW_TOKEN)["Cookie"].encode().partition(b"=")

    @fuzzing()
    @given(randoms)
    def check(rng):
        damaged = as_header(damaged_bytes(rng, cookie))
        reply = http.get("/console", headers=NOBODY | {"Cookie": name + b"=" + damaged})
        assert_shown(reply)
        assert reply.status_code == 303 or cookie in damaged

    check()


def test_damaged_headers_of_a_browser_or_a_proxy(http):
    sent = {
        "Origin": b"https://scarf.example",
        "X-Forwarded-Host": b"scarf.example",
        "Forwarded": b'proto="https"',
        "Authorization": b"Bearer of-a-proxy",
        "Host": b"scarf.example",
    }

    @fuzzing(0.6)
    @given(randoms)
    def check(rng):
        name = rng.choice(list(sent))
        headers = sent | {name: as_header(damaged_bytes(rng, sent[name]))}
        reply = http.post("/console/sign-in", data={"token": REVIEW_TOKEN}, headers=headers)
        http.cookies.clear()
        assert_shown(reply)

    check()
