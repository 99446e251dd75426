"""`rate` sees no rise in a series' first sample, so what alerts read must start at zero."""

import re
from contextlib import closing

import yaml
from prometheus_client.parser import text_string_to_metric_families

from app.api import errors
from app.api.application import ROUTES
from model_store import ModelStore
from tests.prometheus import FOLDER, promtool
from tests.servers import Server

FIRING = 'count by (alertname, product) (ALERTS{alertstate="firing", alertname=~".*Failing"})'


def samples(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {
        (sample.name, *sorted(sample.labels.items())): sample.value
        for family in families
        for sample in family.samples
        if sample.name.startswith("scarf_request")
    }


def series_text(name, *labels):
    return name + "{" + ",".join(f'{label}="{value}"' for label, value in labels) + "}"


def test_a_first_burst_of_failures_fires_the_alert(tmp_path, store):
    (tmp_path / "empty").mkdir()
    with Server({"cards": store.root, "auto": tmp_path / "empty"}, workers=2) as server:
        one, other = server.worker_clients()
        with closing(one), closing(other):
            before = samples(one)
            assert samples(other).keys() >= before.keys()
            for _ in range(500):
                assert other.post("/products/auto/decide", json={"features": {}}).status_code == 503
            after = samples(one)
    scraped = [
        {"series": series_text(*key), "values": f"{before.get(key, '_')} " * 5 + f"{value} " * 15}
        for key, value in after.items()
    ]
    fired = {"labels": '{alertname="ScarfDecisionsFailing", product="auto"}', "value": 1}
    checks = [
        {"expr": FIRING, "eval_time": time, "exp_samples": expected}
        for time, expected in (("4m", []), ("8m", [fired]), ("15m", []))
    ]
    test = {"interval": "1m", "input_series": scraped, "promql_expr_test": checks}
    suite = {"rule_files": [str(FOLDER / "alerts.yml")], "tests": [test]}
    (tmp_path / "burst.yml").write_text(yaml.safe_dump(suite))
    promtool("test", "rules", tmp_path / "burst.yml")


def test_every_series_under_a_rate_is_there_before_any_call(tmp_path, store):
    ModelStore(tmp_path / "auto").publish(store.load(), by="test")
    with Server({"cards": store.root, "auto": tmp_path / "auto"}) as server:
        found = samples(server.http)
    rules = (FOLDER / "alerts.yml").read_text()
    read = re.findall(r'(?:rate|increase)\((\w+)(?:\{route=~?"([^"]+)")?', rules)
    assert read
    for name, pattern in read:
        routes = [route.path for route in ROUTES if re.fullmatch(pattern, route.path)]
        assert routes, name
        statuses = {200, 500, *errors._STATUSES.values()}
        rest = [("le", "+Inf")] if "bucket" in name else [("status", str(s)) for s in statuses]
        for product in ("cards", "auto"):
            for route in routes:
                for label in rest:
                    assert (
                        found[name, *sorted([("product", product), ("route", route), label])] == 0
                    )
