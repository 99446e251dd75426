"""Real Prometheus scrapes a service with two workers."""

import json
import math
import re
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial

from app.ledger.arrears import change_counts
from model_store import ModelStore
from scarf_core.certification.limits import Limits
from tests.in_process import worker_on_a_thread
from tests.models import small_version
from tests.offered_book import GRID
from tests.prometheus import DASHBOARDS, FOLDER, prometheus, promtool
from tests.receiver import Receiver
from tests.scarf_core.test_early_warning import counts
from tests.servers import Server, open_ledger, wait_until


def dashboard_queries(product=""):
    for path in DASHBOARDS.iterdir():
        for panel in json.loads(path.read_text())["panels"]:
            for target in panel["targets"]:
                query = target["expr"].replace("$product", product)
                yield re.sub(r"\$__(rate_interval|range)", "5m", query)


def test_counts_are_exact_workers_agree_and_every_panel_has_data(tmp_path, applications):
    store = ModelStore(tmp_path / "models")
    version = small_version(limits=Limits(max_bad_rate=0.15), amount="amount", offers=GRID)
    store.publish(version, by="test")
    # No call below has an id, so the challenger adds only its series.
    store.challenge(store.publish(store.load(), by="test").name, by="test", share=0.5)
    with ExitStack() as running:
        settings = running.enter_context(Receiver()).settings | {"outcome_horizon_days": "0"}
        server = running.enter_context(Server(store.root, workers=2, **settings))
        values = running.enter_context(prometheus(tmp_path, server.port))
        workers = [running.enter_context(closing(client)) for client in server.worker_clients()]

        def call(some):
            sent = enumerate({"features": one} for one in some)
            return [workers[n % 2].post("/decide", json=body).json() for n, body in sent]

        def await_state(state):
            wait_until(lambda: values(f'scarf_certificate_state{{state="{state}"}}') == [1])

        replies = call(applications)
        await_state("unverified")
        for action in ("refer", "decline"):
            case = next(reply["decision_id"] for reply in replies if reply["decision"] == action)
            verdict = {"verdict": "approve", "note": "Seen."}
            server.http.post(f"/decisions/{case}/verdict", json=verdict).raise_for_status()
        repaid = [{"decision_id": reply["decision_id"], "outcome": 0} for reply in replies]
        server.http.post("/outcomes", json={"outcomes": repaid}).raise_for_status()
        await_state("holding")
        replies += call(one | {"housing": None} for one in applications[:100])
        wait_until(lambda: values("sum(scarf_decisions_total)") == [300])
        await_state("stale")

        for action, count in Counter(reply["decision"] for reply in replies).items():
            assert values(f'sum(scarf_decisions_total{{decision="{action}"}})') == [count]
        assert values("sum(scarf_referrals_total)") == [sum(r["abstained"] for r in replies)]
        assert values('scarf_requests_total{route="/decide"} > 0') == [300]
        assert values("scarf_severity_count") == [300]
        wait_until(lambda: values('ALERTS{alertname="ScarfDrift", kind="missingness"}'))

        with open_ledger(store.root) as ledger, ledger.database.bulk_step() as connection:
            change_counts(connection, counts([]), counts([1] * 14 + [2]))
        wait_until(lambda: values('ALERTS{alertname="ScarfEarlyWarning"}'))
        wait_until(lambda: values("scarf_brake_referral_rate"))

        def view(worker):
            seen = worker.get("/monitor").json()
            if challengers := seen["challenger"]["monitor"]:
                del challengers["measured_at"]
            return seen | {"measured_at": None}

        wait_until(lambda: view(workers[0]) == view(workers[1]))
        scrape = workers[0].get("/metrics").text
        promtool("check", "metrics", text=scrape)
        for metric in re.findall(r"scarf_\w+", (FOLDER / "alerts.yml").read_text()):
            assert values(metric), metric
        for query in dashboard_queries():
            assert any(map(math.isfinite, values(query))), query


def test_alerts_and_panels_tell_products_apart(tmp_path, store, applications):
    ModelStore(tmp_path / "auto").publish(small_version(), by="test")
    gappy = [{"features": one | {"housing": None}} for one in applications]
    with (
        worker_on_a_thread({"cards": store.root, "auto": tmp_path / "auto"}) as http,
        prometheus(tmp_path, http.base_url.port) as values,
    ):
        http.post("/products/auto/decide/batch", json={"applications": gappy}).raise_for_status()
        http.post("/products/cards/halt").raise_for_status()
        for alert, product in (("ScarfDrift", "auto"), ("ScarfHalted", "cards")):
            wait_until(partial(values, f'ALERTS{{alertname="{alert}", product="{product}"}}'))
            assert not values(f'ALERTS{{alertname="{alert}", product!="{product}"}}')
        for product, halted in (("auto", 0), ("cards", 1)):
            switch = next(query for query in dashboard_queries(product) if "scarf_halted" in query)
            assert values(switch) == [halted]
