"""A lender's set-up: nginx with TLS, two workers, PostgreSQL, a provider and two approvers."""

from tests.browser import Tab
from tests.console import NOBODY, bearer, is_signed_in, named
from tests.identity import Provider
from tests.servers import Nginx, Postgres, Server, wait_until


def test_people_sign_in_decide_promote_together_and_sign_out(
    store, version, applications, tmp_path
):
    store.publish(version, "t")
    batch = [{"application_id": f"A-{n}", "features": one} for n, one in enumerate(applications)]

    def follow(selector):
        with tab.loading():
            tab.click(selector)

    def sign_in(name, page="/console"):
        tab.open(proxy.url + page)
        follow("main a.primary")
        follow(f"button[value={name}]")
        assert tab.text(".who bdi") == f"{name}@lender.test"

    with (
        Provider() as provider,
        Postgres() as postgres,
        Server(
            store.root,
            workers=2,
            database_url=postgres.url,
            admin_token=named("root"),
            second_approver=True,
            **provider.settings,
        ) as server,
        Nginx(server.url, tmp_path / "nginx") as proxy,
        Tab(tmp_path) as tab,
    ):
        server.http.headers.update(bearer("root"))
        server.http.post("/decide/batch", json={"applications": batch}).raise_for_status()
        sign_in("ana")
        with tab.loading():
            tab.press("j", "Enter")
        decided = tab.text("h1 bdi")
        with tab.loading():
            tab.press("a")
            tab.press("Enter", ctrl=True)
        standing = server.http.get(f"/applications/{decided}").json()
        assert (standing["decision"], standing["decided_by"]) == ("approve", "ana@lender.test")

        (cookie,) = (
            own for own in tab.call("Network.getCookies")["cookies"] if "scarf" in own["name"]
        )
        assert (cookie["secure"], cookie["httpOnly"]) == (True, True)
        old, workers = (
            NOBODY | {"Cookie": f"{cookie['name']}={cookie['value']}"},
            server.worker_clients(),
        )
        assert [is_signed_in(own, old) for own in workers] == [True, True]
        follow(".who button")
        assert [is_signed_in(own, old) for own in workers] == [False, False]
        for _ in range(4):  # as far as the provider's own page
            tab.go_back()
            with tab.loading():
                tab.call("Page.reload")
            assert "Sign out" not in tab.text()
        follow("button[value=ana]")
        assert "wrong state" in tab.text("[role=alert]")

        sign_in("ida", "/console/models/v2")
        follow("button[value=promote]")
        assert "Another admin must approve it" in tab.text(".proposal")
        assert store.state().champion == "v1"
        follow(".who button")
        sign_in("joe", "/console/models")
        follow("button[value=approve]")
        assert "v2 by ida@lender.test, approved by joe@lender.test" in tab.text("#log")
        for own in workers:
            wait_until(lambda own=own: own.get("/health/ready").json()["model_version"] == "v2")
            own.close()
        follow(".who button")

        postgres.stop()
        sign_in("ida", "/console/halt")
        follow("main button")
        assert "Calls are failing" in tab.text()
        assert store.state().halted
