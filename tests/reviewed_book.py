"""Referrals whose probabilities are true, and reviewers whose skill is known."""

import json

import numpy as np
import sqlalchemy as sa

from app.ledger import timestamps
from app.ledger.records import Entry
from app.ledger.tables import decisions, outcomes, verdicts


def reviewed(rng, size, catches, turns_away, stress=1):
    """Each referral's probability, whether it is bad, and whether it is approved."""
    risks = rng.uniform(0.1, 0.4, size)
    bad = rng.random(size) < stress * risks
    return risks, bad, rng.random(size) >= np.where(bad, catches, turns_away)


def decide(ledger, risks, days_ago, decision="refer", cause="risk_limit", version="v1"):
    """Returns rows with the `sequence`, `decision_id` and `decided_at` of each decision."""
    at, checksum = timestamps.now() - days_ago * timestamps.DAY, ledger.store.checksum(version)
    ids, entries = timestamps.new_decision_ids(at, len(risks)), []
    for made, risk in zip(ids, risks, strict=True):
        reply = {"decision": decision, "abstained": decision == "refer", "decision_id": made}
        reply |= {"model_version": version, "probability_of_default": risk, "reasons": []}
        text = json.dumps(reply | {"referral_causes": [cause] * (decision == "refer")})
        entries.append(
            Entry(made, at, version, decision, None, None, 0, None, "{}", text, checksum)
        )
    ledger.append(entries)
    query = sa.select(decisions.c.sequence, decisions.c.decision_id, decisions.c.decided_at)
    with ledger.database.connection() as connection:
        latest = query.order_by(decisions.c.sequence.desc()).limit(len(ids))
        return connection.execute(latest).all()[::-1]


def rule(ledger, cases, given, hours_later=1):
    """`given` is a verdict for all of the cases, or a list with one for each."""
    wait = round(hours_later * timestamps.HOUR)
    rows = [
        {"decision_sequence": case.sequence, "verdict": own, "recorded_at": case.decided_at + wait}
        for case, own in _paired(cases, given)
    ]
    _insert(ledger, verdicts.insert().values(reviewer="Ana Secret"), rows)


def settle(ledger, cases, given):
    """The same for outcomes, where None reports nothing."""
    pairs = _paired(cases, given)
    rows = [{"decision_sequence": case.sequence, "outcome": own} for case, own in pairs if own]
    stamp = {"recorded_at": timestamps.now(), "recorded_by": "test", "outdated": False}
    _insert(ledger, outcomes.insert().values(stamp), rows)


def write_reviews(ledger, size, days_ago, catches, turns_away, stress=1, seed=0):
    """Returns the true share of bad loans that were declined."""
    risks, bad, approved = reviewed(np.random.default_rng(seed), size, catches, turns_away, stress)
    cases = decide(ledger, risks.tolist(), days_ago)
    rule(ledger, cases, np.where(approved, "approve", "decline").tolist())
    settle(ledger, cases, np.where(approved, bad.astype(int).astype(str), "").tolist())
    return 1 - approved[bad].mean()


def _paired(cases, given):
    return zip(cases, [given] * len(cases) if isinstance(given, str) else given, strict=True)


def _insert(ledger, statement, rows):
    if rows:
        with ledger.database.transaction() as connection:
            connection.execute(statement, rows)
