import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.monitoring import gauges, monitor
from app.monitoring.window import Window
from app.product import health


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(monitor, "REUSE_SECONDS", 0)


def scraped(http, name):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {
        tuple(s.labels.values()): s.value for f in families for s in f.samples if s.name == name
    }


def test_a_rejected_request_never_reaches_the_monitor(http, decide, decided):
    before = http.get("/monitor").json()["drift"]
    for value in ("NaN", "inf", True, [1]):
        assert decide({"amount": value}).status_code == 422
    assert http.get("/monitor").json()["drift"] == before
    assert before["rows"] == len(decided)


def test_only_an_admin_sees_the_monitor(serve, store):
    http = serve(store.root, decide_token="decide-token-for-tests")
    assert (
        http.get("/monitor", headers={"Authorization": "Bearer decide-token-for-tests"}).status_code
        == 403
    )


def test_without_a_model_the_scrape_says_so(serve, tmp_path):
    http = serve(tmp_path / "empty")
    assert http.get("/monitor").status_code == 503
    assert scraped(http, "scarf_champion_loaded") == scraped(http, "scarf_monitor_up") == {(): 0}


def test_a_fault_in_the_monitor_fails_no_decision_and_no_scrape(http, decide, monkeypatch):
    monkeypatch.setattr(Window, "examine", lambda *_: 1 / 0)
    assert scraped(http, "scarf_monitor_up") == {(): 0}
    assert scraped(http, "scarf_drift_alarm") == {}
    assert decide({}).status_code == 200


def test_a_hung_monitor_holds_up_no_decision_and_recovers(serve, store, monkeypatch):
    released, examine = threading.Event(), Window.examine
    monkeypatch.setattr(health, "MONITOR_PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(Window, "examine", lambda *given: released.wait(60) and examine(*given))
    http = serve(store.root)
    try:
        assert scraped(http, "scarf_monitor_up") == {(): 0}
        assert http.get("/monitor").status_code == 503
        assert http.post("/decide", json={"features": {}}).status_code == 200
    finally:
        released.set()
    assert any(scraped(http, "scarf_monitor_up") == {(): 1} for _ in range(100))


def test_a_wide_model_exports_only_its_most_changed_features(http, applications, monkeypatch):
    monkeypatch.setattr(gauges, "MOST_FEATURES", 3)
    batch = [{"features": one | {"housing": None}} for one in applications]
    http.post("/decide/batch", json={"applications": batch})
    rates = scraped(http, "scarf_feature_missing_rate")
    assert (len(rates), rates["housing",]) == (3, 1)
    assert scraped(http, "scarf_drift_feature") == {("housing", "missingness"): 1}
