import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.servers import Server, database_url, on_both_databases

REVIEWERS = 20


@on_both_databases
def test_twenty_reviewers_at_once_leave_one_standing_verdict(store, applications, database):
    tokens = ",".join(f"reviewer-{n}:token-for-tests-{n}" for n in range(REVIEWERS))
    with (
        database_url(database) as url,
        Server(store.root, workers=2, database_url=url, review_token=tokens) as server,
    ):
        clients = [own for _ in range(REVIEWERS // 2) for own in server.worker_clients()]
        server.http.post("/decide/batch", json={"applications": [{"features": {}}] * 5})
        together = threading.Barrier(REVIEWERS)

        def give(case, number):
            body = {"verdict": ("approve", "decline")[number // 2 % 2], "reasons": ["Why"]}
            headers = {"Authorization": f"Bearer token-for-tests-{number}"}
            together.wait()
            return clients[number].post(f"/decisions/{case}/verdict", json=body, headers=headers)

        cases = [own["decision_id"] for own in server.http.get("/referrals").json()["referrals"]]
        assert len(cases) == 5
        for case in cases:
            with ThreadPoolExecutor(REVIEWERS) as pool:
                replies = list(pool.map(give, [case] * REVIEWERS, range(REVIEWERS)))
            assert Counter(own.status_code for own in replies) == {201: 1, 200: 9, 409: 10}
            (standing,) = server.http.get(f"/decisions/{case}").json()["verdicts"]
            assert all(own.json() == standing for own in replies if own.is_success)
        assert server.http.get("/referrals").json() == {"referrals": [], "next": None}
        for client in clients:
            client.close()
