"""Puts applications straight into a ledger, and looks at them through the monitor."""

import json
import math
from contextlib import closing, contextmanager

from app.ledger import erasure, loan_queries, timestamps
from app.ledger.records import Entry
from app.loans import retention
from app.monitoring.monitor import Monitor
from app.settings import Settings

DAY = 86_400_000_000
REPLY = '{"decision":"approve","abstained":false,"decision_id":"","model_version":""}'


def record(ledger, applications, version="v1", decision="approve", days_ago=0, causes=()):
    """As the version of that name in the ledger's store. Returns the decision ids."""
    checksum = ledger.store.checksum(version) if version in ledger.store.names() else None
    at = timestamps.now() - days_ago * DAY
    ids = timestamps.new_decision_ids(at, len(applications))
    reply = json.dumps(json.loads(REPLY) | {"referral_causes": causes, "reasons": []})
    ledger.append(
        [
            Entry(one, at, version, decision, None, None, 0, None, json.dumps(own), reply, checksum)
            for one, own in zip(ids, applications, strict=True)
        ]
    )
    return ids


def as_applications(schema, rows):
    """Coded rows, as a caller would send them."""

    def value(feature, code):
        if math.isnan(code):
            return None
        return code if feature.kind == "number" else feature.levels[int(code)]

    return [
        {f.name: value(f, code) for f, code in zip(schema.inputs, row, strict=True)}
        for row in rows.tolist()
    ]


@contextmanager
def monitoring(ledger, store, **settings):
    """Gives a function that takes a snapshot of the champion."""
    versions = {}
    with closing(Monitor(ledger.database, store, Settings(**settings))) as monitor:

        def look():
            if (name := store.state().champion) not in versions:
                versions[name] = store.load(name)
            return monitor.snapshot(versions[name])

        yield look


def firing(snapshot):
    return {kind: alarm.features for kind, alarm in snapshot.drift.alarms.items() if alarm.firing}


def erase(database, **ids):
    return retention.erase(database, "test", **ids)


def purge(database, before):
    """Every decision stamped before then, even one that the command would keep."""
    pages = loan_queries.decision_pages(database, None, before)
    return sum(erasure.purge(database, [row[0] for row in page], "test", None) for page in pages)
