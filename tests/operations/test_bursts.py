"""A fault that is over before anyone looks."""

import json
from itertools import cycle, islice

import pytest

from app.ledger import timestamps
from app.monitoring import bursts
from app.monitoring.window import Window
from tests.ledger_traffic import firing, monitoring, record
from tests.models import simulated_applications
from tests.prometheus import prometheus
from tests.servers import (
    Server,
    database_url,
    on_both_databases,
    open_ledger,
    run_scarf,
    wait_until,
)

ORDINARY = simulated_applications(5003)
GAPPY = [one | {"credit_score": None} for one in ORDINARY]
YEAR = 365 * 86_400


class Traffic:
    """Writes to a ledger at a given rate, on a clock that only the test moves."""

    def __init__(self, ledger):
        self.ledger, self.now = ledger, timestamps.now()
        self._kinds = {"ordinary": cycle(ORDINARY), "gappy": cycle(GAPPY)}

    def send(self, kind, count, rate, seconds_ahead=0):
        for _ in range(0, count, 100):
            self.wait(100 / rate + seconds_ahead)
            record(self.ledger, list(islice(self._kinds[kind], 100)))
            self.wait(-seconds_ahead)

    def wait(self, seconds):
        self.now += round(seconds * timestamps.SECOND)


@pytest.fixture
def traffic(store, monkeypatch):
    with open_ledger(store.root) as ledger:
        traffic = Traffic(ledger)
        monkeypatch.setattr(timestamps, "now", lambda: traffic.now)
        yield traffic


@pytest.fixture
def look(traffic, store):
    with monitoring(traffic.ledger, store) as look:
        yield look


@on_both_databases
def test_a_null_feed_between_two_scrapes_reaches_prometheus(store, tmp_path, database):
    with database_url(database) as url, Server(store.root, database_url=url) as server:
        for some in (ORDINARY[:1000], GAPPY[:3000], ORDINARY[1000:3000]):
            for start in range(0, len(some), 1000):
                batch = [{"features": one} for one in some[start : start + 1000]]
                server.http.post("/decide/batch", json={"applications": batch}).raise_for_status()
        served = server.http.get("/monitor").json()
        assert served["drift"]["alarms"]["missingness"]["features"] == ["credit_score"]
        assert "missingness" in served["held_alarms"]
        shown = run_scarf("monitor", "--json", store=store.root, database_url=url).stdout
        assert json.loads(shown)["drift"]["alarms"] == served["drift"]["alarms"]
        with prometheus(tmp_path, server.port) as values:
            wait_until(lambda: values('ALERTS{alertname="ScarfDrift", kind="missingness"}'))


@pytest.mark.parametrize(("rate", "before", "burst"), [(5000, 0, 3000), (120, 14_000, 300)])
def test_a_burst_is_held_for_longer_than_the_alert_waits_then_clears(
    traffic, look, rate, before, burst
):
    traffic.send("ordinary", before, rate)
    assert firing(look()) == {}
    traffic.send("gappy", burst, rate)
    traffic.send("ordinary", 1000, rate)
    for _ in range(10):
        assert firing(look())["missingness"] == ("credit_score",)
        traffic.send("ordinary", 1200, 120)
    traffic.send("ordinary", 3600, 120)
    assert firing(look()) == {}


def test_at_the_pace_of_the_demo_an_alarm_clears_with_the_window(traffic, look):
    for _ in range(3):
        for kind in ("gappy", "ordinary"):
            traffic.send(kind, 1000, 200)
            assert ("missingness" in firing(look())) == (kind == "gappy")
            traffic.wait(1)


@pytest.mark.parametrize(
    "ahead", [(0, YEAR, 0), (0, -YEAR, 0), (YEAR, YEAR, 0), (0, 0, YEAR), (0, 0, -YEAR), [YEAR] * 3]
)
def test_a_wrong_clock_hides_no_burst_and_holds_none_for_ever(traffic, look, ahead):
    for kind, seconds in zip(("ordinary", "gappy", "ordinary"), ahead, strict=True):
        traffic.send(kind, 2000, 5000, seconds)
    assert "missingness" in firing(look())
    traffic.send("ordinary", 2000, 10, ahead[-1])
    assert firing(look()) == {}


def test_a_look_reads_a_bounded_sample_that_every_worker_shares(traffic, store, monkeypatch):
    samples, examine = [], Window.examine_sample

    def counted(window, version, sequences, chance):
        samples.append(sequences)
        return examine(window, version, sequences, chance)

    monkeypatch.setattr(Window, "examine_sample", counted)
    monkeypatch.setattr(bursts, "MOST_SEGMENTS", 10)
    with monitoring(traffic.ledger, store, window=250) as look:
        for kind, count in (("ordinary", 16_100), ("gappy", 600), ("ordinary", 500)):
            traffic.send(kind, count, 5000)
        assert firing(look())["missingness"] == ("credit_score",)
        assert max(map(len, samples)) == 250
        first = samples.copy()
        assert len(first) <= 11
        look()
        assert samples == first
    with monitoring(traffic.ledger, store, window=250) as another:
        another()
    assert samples == first * 2
