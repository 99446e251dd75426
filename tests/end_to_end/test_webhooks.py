"""Every event reaches a receiver that fails, hangs and restarts, though the service is killed."""

from tests.receiver import SECRET, Receiver
from tests.servers import Server, database_url, on_both_databases, run_scarf, wait_until

VERDICT = {"verdict": "approve", "note": "Payslips seen."}


@on_both_databases
def test_every_event_arrives_signed_and_in_order(database, store, applications):
    batch = [
        {"application_id": f"A-{number}", "features": features | {"housing": None}}
        for number, features in enumerate(applications)
    ]
    with Receiver() as receiver:  # which takes a port, and is down when the service starts
        pass
    with (
        database_url(database) as url,
        Server(store.root, workers=2, database_url=url, **receiver.settings) as server,
    ):
        cases = server.http.post("/decide/batch", json={"applications": batch}).json()["decisions"]
        waiting = [case["decision_id"] for case in cases[:9]]

        def give_verdicts():
            for _ in range(3):
                address = f"/decisions/{waiting.pop()}/verdict"
                server.http.post(address, json=VERDICT).raise_for_status()

        give_verdicts()
        wait_until(lambda: "no connection" in server.log)
        answers = iter([204, 500])
        receiver.answer = lambda _: next(answers, "hang")
        with receiver:
            wait_until(lambda: receiver.answered("hang"))
            server.http.post("/decide", json={"features": applications[0]}).raise_for_status()
            server.http.post("/halt").raise_for_status()
            give_verdicts()
            server.kill()
        log, receiver.answer = server.log, lambda _: 204
        with receiver:
            server.launch().wait()
            give_verdicts()
            wait_until(lambda: receiver.accepted("alarm"))
            wait_until(lambda: "backlog_age_seconds 0.0\n" in server.http.get("/metrics").text)
            _, *events = server.http.get("/events").json()["events"]  # after the first promotion
        log += server.log

    delivered = {name: payload for name, payload, answer in receiver.calls if answer == 204}
    assert [(sent["data"]["sequence"], sent["type"]) for sent in delivered.values()] == [
        (event["sequence"], event["kind"]) for event in events
    ]
    assert all(delivered[name] == payload for name, payload, _ in receiver.calls)
    assert (len(receiver.accepted("verdict")), len(receiver.accepted("halt"))) == (9, 1)
    alarms = [data["alarm"] for data in receiver.accepted("alarm")]
    assert alarms.count("missingness") == 1
    assert not any(private in log for private in (SECRET, "private-key-in-url"))


def test_half_of_the_settings_stops_the_launch(store):
    done = run_scarf("serve", "--port", 0, store=store.root, webhook_secret=SECRET)
    assert (done.returncode, "SCARF_WEBHOOK_URL" in done.stderr) == (1, True)
