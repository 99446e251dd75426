"""A day's work in the console, in a real browser and against a real server."""

from tests.browser import Tab
from tests.servers import ADMIN_TOKEN, Server

TOKEN = "review-token-for-tests"
NOTE = "The payslips say <b>less</b>."


def sign_in(tab, token):
    assert tab.text("h1") == "Sign in"
    tab.type(token)
    with tab.loading():
        tab.press("Enter")


def follow(tab, selector):
    with tab.loading():
        tab.click(selector)


def test_a_reviewer_decides_a_case_and_an_admin_halts_and_resumes(store, applications, tmp_path):
    server = Server(store.root, review_token=f"underwriter-1:{TOKEN}")
    batch = [{"application_id": f"A-{n}", "features": one} for n, one in enumerate(applications)]

    def decide():
        return server.http.post("/decide/batch", json={"applications": batch}).json()["decisions"]

    with Tab(tmp_path) as tab:
        with server:
            _, case, following, *_ = (own for own in decide() if own["decision"] == "refer")
            tab.open(server.url)
            sign_in(tab, TOKEN)
            with tab.loading():
                tab.press("j", "j", "Enter")
            assert tab.text("h1") == f"{case['application_id']} Awaiting a verdict"
            assert f"{case['probability_of_default']:.1%}" in tab.text(".risk")
            tab.press("1", "w")
            tab.type(NOTE)
            with tab.loading():
                tab.press("Enter", ctrl=True)
            assert tab.text("h1 bdi") == following["application_id"]
            assert f"{case['application_id']} was declined" in tab.text("[role=status]")
        log = server.log

        with server:
            tab.press("/")
            tab.type(case["application_id"])
            with tab.loading():
                tab.press("Enter")
            for kept in ("Declined by underwriter-1", case["reasons"][0]["text"], NOTE):
                assert kept in tab.text(".history")
            tab.resize(360, 740)
            assert tab.run("document.documentElement.scrollWidth") <= 360
            assert tab.run("document.cookie") == ""
            follow(tab, ".who button")

            tab.open(f"{server.url}/console/overview")
            sign_in(tab, ADMIN_TOKEN)
            for action, is_halted in (("halt", True), ("resume", False)):
                follow(tab, f"a[href$={action}]")
                follow(tab, "main button")
                assert ("The stop switch is on" in tab.text()) == is_halted
                assert ("halted" in decide()[0]["referral_causes"]) == is_halted
        log += server.log

        assert tab.complaints == []
        assert {url.partition("/console")[0].rstrip("/") for url in tab.requested} == {server.url}
        assert "underwriter-1" in log
        for secret in (TOKEN, ADMIN_TOKEN, NOTE):
            assert secret not in log + "".join(tab.requested)
