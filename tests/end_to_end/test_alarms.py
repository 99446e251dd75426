"""What a newcomer does: send traffic to the demo's model, and watch the monitor."""

import json
from dataclasses import replace

from app.cli.demo import SOURCE
from model_store import ModelStore
from tests.servers import ADMIN_TOKEN, Server, run_scarf, wait_until


def firing(snapshot):
    return {
        kind: own["features"] for kind, own in snapshot["drift"]["alarms"].items() if own["firing"]
    }


def test_alarms_fire_survive_a_restart_and_clear(tmp_path, version):
    summary = replace(
        version.summary, provenance=replace(version.summary.provenance, source=SOURCE)
    )
    ModelStore(tmp_path).publish(replace(version, summary=summary), by="test")
    server = Server(tmp_path, window=400)

    def send(kind):
        options = ("--url", server.url, "--count", 400, "--rate", 10_000, "--seed", 1)
        done = run_scarf("traffic", kind, *options, admin_token=ADMIN_TOKEN)
        assert f"Sent 400 {kind}" in done.stdout, done.stderr

    def alarms():
        return firing(server.http.get("/monitor").json())

    with server:
        send("shifted")
        assert "credit_score" in alarms()["mahalanobis"]
        send("gappy")
        before = wait_until(lambda: "missingness" in (found := alarms()) and found)
        assert before["missingness"] == ["credit_score"]
    shown = run_scarf("monitor", store=tmp_path, window=400).stdout.splitlines()
    assert ["missingness", "FIRING", "credit_score"] in map(str.split, shown)
    assert (
        firing(json.loads(run_scarf("monitor", "--json", store=tmp_path, window=400).stdout))
        == before
    )
    with server:
        assert alarms() == before
        send("ordinary")
        wait_until(lambda: not alarms())


def test_a_malformed_address_gets_one_message():
    done = run_scarf("traffic", "--url", "http://127.0.0.1:port")
    assert (done.returncode, done.stderr.count("\n"), "--url" in done.stderr) == (1, 1, True)


def test_calls_are_logged_as_json_with_nothing_private(store):
    with Server(store.root) as server:
        for amount in (48123, "secret"):
            body = {"application_id": "secret", "features": {"amount": amount}}
            server.http.post("/decide", json=body, headers={"X-Request-ID": "mine"})
        server.http.get("/decisions/secret?secret")
        server.http.get("/secret")
        refused = run_scarf("traffic", "--url", server.url)
    assert (refused.returncode, "real loans" in refused.stderr) == (1, True)
    lines = [json.loads(line) for line in server.log.splitlines() if "Serving on" not in line]
    calls = [line for line in lines if line["message"] == "call"]
    assert [(call["route"], call["status"], call["request_id"] == "mine") for call in calls] == [
        ("/decide", 200, True),
        ("/decide", 422, True),
        ("/decisions/{decision_id}", 404, False),
        ("other", 404, False),
        ("/model", 200, False),
    ]
    assert "secret" not in server.log
    assert ADMIN_TOKEN not in server.log
