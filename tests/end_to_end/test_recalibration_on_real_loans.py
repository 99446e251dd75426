"""Give Me Some Credit, with good loans dropped until the parent's certificate is false."""

from functools import cache

import numpy as np
import orjson

from model_store import ModelStore
from scarf_core.certification.limits import Limits
from scarf_core.decision import decide
from tests.models import UNTUNED
from tests.real_data import real_file
from tests.servers import Server, database_url, on_both_databases
from training.data import ColumnRules, load_table
from training.pipeline import train
from training.settings import Settings

LIMIT = 0.03


@cache
def parent_and_unseen_loans():
    table = load_table(real_file("give_me_some_credit.csv"), ColumnRules("SeriousDlqin2yrs"))
    rng = np.random.default_rng(0)
    old, unseen = map(table.take, np.split(rng.permutation(len(table.labels)), [40_000]))
    parent = train(old, Settings(limits=Limits(max_bad_rate=LIMIT), trees=60, forest=UNTUNED))
    worse = unseen.take((unseen.labels == 1) | (rng.random(len(unseen.labels)) < 0.5))
    return parent, *map(worse.take, np.array_split(np.arange(len(worse.labels)), 2))


@on_both_databases
def test_a_child_restores_a_false_certificate(database, tmp_path, record_property):
    parent, recent, fresh = parent_and_unseen_loans()
    store = ModelStore(tmp_path)
    store.publish(parent, by="test")
    before = decide(parent.model, fresh.rows)
    assert parent.summary.certificate.status == "certified"
    assert fresh.labels[before.result.actions == 0].mean() > LIMIT

    names = list(recent.schema.positions)
    rows = [
        {"features": dict(zip(names, values, strict=True)), "outcome": label}
        for values, label in zip(recent.rows.tolist(), recent.labels.tolist(), strict=True)
    ]
    body = orjson.dumps({"rows": rows, "sample": "all_applicants", "promote": True})
    with database_url(database) as url, Server(tmp_path, database_url=url) as server:
        child = server.http.post("/recalibrate", content=body, timeout=120).json()
        assert server.http.get("/model").json()["version"] == "v2"
    assert child["certificate"]["status"] == "certified"

    approved = decide(store.load().model, fresh.rows).result.actions == 0
    by_risk = fresh.labels[np.argsort(before.assessment.raw[:, 1], kind="stable")]
    hindsight = np.flatnonzero(by_risk.cumsum() <= LIMIT * np.arange(1, len(by_risk) + 1)).max() + 1
    record_property("parent_bad_rate", float(fresh.labels[before.result.actions == 0].mean()))
    record_property("child_bad_rate", float(fresh.labels[approved].mean()))
    record_property("share_of_hindsight", float(approved.sum() / hindsight))
    assert fresh.labels[approved].mean() < LIMIT
    assert approved.sum() >= hindsight / 2
