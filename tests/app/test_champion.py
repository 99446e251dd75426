import hashlib

from model_store import ModelStore
from scarf_core.certification.limits import Limits
from tests.models import small_version
from tests.servers import ADMIN_TOKEN, wait_until


def test_with_no_model_it_is_alive_and_says_how_to_train_one(serve, tmp_path, version):
    http = serve(tmp_path / "empty")
    assert http.get("/health/live").status_code == http.get("/openapi.json").status_code == 200
    for reply in (http.get("/health/ready"), http.post("/decide", json={"features": {}})):
        assert reply.status_code == 503
        assert "scarf train" in reply.json()["detail"]
    ModelStore(tmp_path / "empty").publish(version, by="test")
    wait_until(lambda: http.get("/health/ready").status_code == 200)


def test_a_damaged_champion_is_refused_while_the_stop_switch_still_works(http, decide, store):
    store.publish(small_version(seed=1), by="test")
    largest = max((store.root / "v2").iterdir(), key=lambda path: path.stat().st_size)
    whole = largest.read_bytes()
    largest.write_bytes(whole[: len(whole) // 2])
    assert http.post("/models/v2/promote").status_code == 409
    state = store.root / "state.json"
    state.write_text(state.read_text().replace('"champion": "v1"', '"champion": "v2"'))

    wait_until(lambda: http.get("/health/ready").json()["warning"])
    store.set_halted(True, by="test")
    wait_until(lambda: "halted" in decide({}).json()["referral_causes"])
    assert decide({}).json()["model_version"] == "v1"
    largest.write_bytes(whole)
    wait_until(lambda: decide({}).json()["model_version"] == "v2")


def test_a_lost_state_file_does_not_lift_the_stop_switch(http, decide, store):
    http.post("/halt")
    (store.root / "state.json").unlink()
    wait_until(lambda: http.get("/health/ready").json()["warning"])
    assert "halted" in decide({}).json()["referral_causes"]


def test_changes_are_recorded_under_a_fingerprint_of_the_token(http, store):
    store.publish(small_version(seed=1), by="test")
    for path in ("/models/v2/promote", "/models/rollback", "/halt", "/resume"):
        assert http.post(path).status_code == 200
    listed = http.get("/models")
    who = "token:" + hashlib.sha256(ADMIN_TOKEN.encode()).hexdigest()[:8]
    assert [(change["action"], change["by"]) for change in listed.json()["history"][1:]] == [
        (action, who) for action in ("promote", "rollback", "halt", "resume")
    ]
    assert ADMIN_TOKEN not in listed.text


def test_a_change_that_cannot_be_made_changes_nothing(http, store):
    store.publish(small_version(limits=Limits(max_bad_rate=0.0001)), by="test")
    before = store.state()
    for path, status in (("v9/promote", 404), ("v2/promote", 409), ("rollback", 409)):
        assert http.post(f"/models/{path}").status_code == status
    assert store.state() == before
