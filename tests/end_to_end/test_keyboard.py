"""Verdicts by keyboard and mouse in a real browser, with the slips that people make."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.browser import Tab
from tests.console import bearer, named, token_of
from tests.in_process import worker_on_a_thread
from tests.servers import Server, database_url, on_both_databases

FIVE = [f"reviewer-{number}" for number in range(5)]


def sign_in(tab, url, name):
    tab.open(f"{url}/console")
    tab.type(token_of(name))
    with tab.loading():
        tab.press("Enter")


def refer(http, applications):
    batch = [{"application_id": f"A-{n}", "features": one} for n, one in enumerate(applications)]
    found = http.post("/decide/batch", json={"applications": batch}).json()["decisions"]
    return [own for own in found if own["decision"] == "refer"]


def field(tab, name):
    return tab.run(f"document.getElementById('verdict').elements.{name}.value")


@pytest.fixture
def desk(store, applications, tmp_path):
    """A senior's tab at a referral that has reasons, and a client."""
    people = {"review_token": named("ben", "sam"), "senior_token": named("sam")}
    with worker_on_a_thread(store.root, **people) as http, Tab(tmp_path) as tab:
        case = next(own for own in refer(http, applications) if own["reasons"])["decision_id"]
        sign_in(tab, http.base_url, "sam")
        tab.open(f"{http.base_url}/console/cases/{case}")
        yield tab, http, f"/decisions/{case}"


@pytest.mark.parametrize(
    ("keys", "verdict", "note"),
    [
        (["d", "ArrowDown"], "decline", ""),
        ("aok, done", "approve", "ok, done"),
        ("adocs fine", "", "docs fine"),
        ("adwlate", "decline", "late"),
        ("a1", "", "1"),
        ("ad1", "decline", ""),
        ("d1awaiting payslip", "decline", "awaiting payslip"),
        (["d", "Escape", "a"], "approve", ""),
    ],
)
def test_no_stray_key_flips_a_verdict(desk, keys, verdict, note):
    tab, *_ = desk
    tab.press(*keys)
    assert (field(tab, "verdict"), field(tab, "note")) == (verdict, note)


def test_a_choice_that_was_left_is_not_there_on_the_next_visit(desk):
    tab, *_ = desk
    page = tab.run("location.href")
    with tab.loading():
        tab.press("a", "Escape", "n")
    tab.open(page)
    assert field(tab, "verdict") == ""


def test_a_tick_by_mouse_chooses_decline(desk):
    tab, *_ = desk
    tab.click("[name=ticked]")
    assert field(tab, "verdict") == "decline"


def test_a_second_ctrl_enter_does_not_overturn_a_colleague(desk):
    tab, http, case = desk
    tab.press("1")
    http.post(f"{case}/verdict", json={"verdict": "approve"}, headers=bearer("ben"))
    with tab.loading():
        tab.press("Enter", ctrl=True)
    assert "Meanwhile ben" in tab.text("#problem")
    assert not tab.run("document.getElementById('verdict').checkValidity()")
    tab.press("Enter", ctrl=True)
    assert http.get(case).json()["verdict"] == "approve"
    tab.click("[name=replaces]")
    with tab.loading():
        tab.press("Enter", ctrl=True)
    assert [own["reviewer"] for own in http.get(case).json()["verdicts"]] == ["ben", "sam"]


def test_a_draft_outlives_a_dropped_network_and_not_a_sign_out(desk):
    tab, *_ = desk
    speeds = {"latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
    tab.press("1", "w")
    tab.type("Called the employer")
    tab.call("Network.emulateNetworkConditions", offline=True, **speeds)
    with tab.loading():
        tab.press("Enter", ctrl=True)
    tab.call("Network.emulateNetworkConditions", offline=False, **speeds)
    tab.go_back()
    assert (field(tab, "verdict"), field(tab, "note")) == ("decline", "Called the employer")
    assert tab.run("document.querySelector('[name=ticked]').checked")
    tab.run("document.querySelector('[name=note]').value = ''")  # or leaving would ask first
    with tab.loading():
        tab.click(".who button")
    assert tab.run("sessionStorage.length") == 0


@on_both_databases
def test_five_reviewers_work_one_queue_without_a_conflict(store, applications, tmp_path, database):
    together = threading.Barrier(len(FIVE), timeout=120)

    def work(name):
        decided = []
        with Tab(tmp_path / name) as tab:
            sign_in(tab, server.url, name)
            together.wait()  # so that each chooses the first row of the same page
            with tab.loading():
                tab.press("j", "Enter")
            while tab.text("h1") != "Queue":
                assert not any(own in tab.text() for own in ("Not recorded", "has this case open"))
                decided.append(tab.text("h1 bdi"))
                with tab.loading():
                    tab.press("a")
                    tab.press("Enter", ctrl=True)
        return decided

    with (
        database_url(database) as url,
        Server(store.root, workers=2, database_url=url, review_token=named(*FIVE)) as server,
    ):
        server.http.post("/halt")
        referred = [own["application_id"] for own in refer(server.http, applications[:30])]
        with ThreadPoolExecutor(len(FIVE)) as pool:
            shares = list(pool.map(work, FIVE))
        assert all(shares)
        assert sorted(own for share in shares for own in share) == sorted(referred)
        assert server.http.get("/referrals").json()["referrals"] == []
