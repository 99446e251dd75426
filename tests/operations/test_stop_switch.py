"""Only `resume` ends a halt, and a worker that cannot tell approves nothing."""

import shutil
import time

import pytest

from app.backup import back_up
from app.product.lineup import log_of
from app.serving.switch import TRUSTED_SECONDS, StopSwitch
from model_store import ModelStore
from tests.in_process import worker_on_a_thread
from tests.models import small_version
from tests.servers import Server, frozen, wait_until


@pytest.fixture
def actions(applications):
    def decide(server):
        batch = {"applications": [{"features": features} for features in applications[:30]]}
        reply = server.http.post("/decide/batch", json=batch)
        return {decision["decision"] for decision in reply.json()["decisions"]}

    return decide


def test_a_halt_outlasts_a_lost_state_file_with_no_service_running(store):
    store.publish(small_version(seed=1), by="test")
    store.set_halted(True, by="test")
    (store.root / "state.json").unlink()
    assert store.promote("v2", by="test").halted
    assert not store.set_halted(False, by="test").halted
    assert not store.state().halted


def test_a_halt_holds_when_it_cannot_be_recorded(store, caplog):
    (store.root / ".state.json.new").mkdir()
    assert store.set_halted(True, by="test").halted
    assert store.state().halted
    assert "has no record" in caplog.text


def test_a_store_from_before_the_halt_does_not_end_it(store, tmp_path):
    for halted in (True, False):
        store.set_halted(halted, by="test")
    backup, switch = shutil.copytree(store.root, tmp_path / "backup"), StopSwitch(store, log_of(""))
    store.set_halted(True, by="test")
    switch.read()
    shutil.rmtree(store.root)
    backup.rename(store.root)
    switch.read()
    assert switch.check()
    switch.restore()
    assert store.state().halted

    store.set_halted(False, by="test")
    switch.restore()  # on what it saw before the resume
    switch.read()
    assert not switch.check()
    assert not store.state().halted


def test_an_old_resume_in_another_store_ends_no_halt_and_a_slow_clock_can(
    store, version, tmp_path, monkeypatch
):
    store.set_halted(True, by="test")
    switch, other = StopSwitch(store, log_of("")), ModelStore(tmp_path / "other")
    switch.read()
    monkeypatch.setattr("model_store.state.stamp", lambda: "2020-01-01T00:00:00+00:00")
    other.publish(version, by="test")
    for halted in (True, False):
        other.set_halted(halted, by="test")
    shutil.rmtree(store.root)
    other.root.rename(store.root)
    for _ in range(2):
        switch.read()
    switch.restore()
    assert (switch.check(), store.state().halted) == (True, True)

    switch.read()
    store.set_halted(False, by="test")
    switch.read()
    assert not switch.is_on


def test_a_champion_that_was_lost_with_the_state_is_missed(store, tmp_path):
    with worker_on_a_thread(store.root) as http:
        (store.root / "state.json").unlink()
        for switch in ("/halt", "/resume"):
            http.post(switch).raise_for_status()
        wait_until(lambda: "scarf_store_up 0" in http.get("/metrics").text)
        assert "names no champion" in back_up(store, tmp_path / "backup").warnings[0]
        store.promote("v1", by="test")
        wait_until(lambda: "scarf_store_up 1" in http.get("/metrics").text)


def test_a_worker_in_doubt_approves_nothing_until_it_can_tell(store, actions):
    state = store.root / "state.json"
    whole = state.read_bytes()
    with Server(store.root) as server:
        for damage in (state.unlink, lambda: state.write_text("{")):
            assert "approve" in actions(server)
            damage()
            wait_until(lambda: server.http.get("/health/ready").json()["halted"])
            assert actions(server) == {"refer"}
            state.write_bytes(whole)
            wait_until(lambda: not server.http.get("/health/ready").json()["halted"])

        # A worker that was not scheduled for a while reads the switch before it decides.
        with frozen(server.processes()):
            store.set_halted(True, by="test")
            time.sleep(TRUSTED_SECONDS)
        assert actions(server) == {"refer"}
