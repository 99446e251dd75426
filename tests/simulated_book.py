"""A ledger of past months: simulated applicants, decided by a real model, and their outcomes."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import orjson

from app.ledger import timestamps
from app.ledger.records import Entry
from app.ledger.tables import decisions, outcomes, verdicts
from app.loans.offers import link_to_offer
from scarf_core.scorer import Scorer
from tests.ruled_book import as_json, loans
from training.simulation import TARGET

HORIZON_DAYS = 180
DOWNTURN = {9: 0.03, 10: 0.06, 11: 0.09, 12: 0.09, 13: 0.06, 14: 0.03}  # extra defaults by month


def months_ago(count):
    """The first moment of that month."""
    today = datetime.now(UTC)
    year, month = divmod(12 * today.year + today.month - 1 - count, 12)
    return timestamps.from_datetime(datetime(year, month + 1, 1))


def with_horizon(version, days=HORIZON_DAYS):
    certificate = replace(version.summary.certificate, horizon_days=days)
    return replace(version, summary=replace(version.summary, certificate=certificate))


def answer(version, applications, halted=False, brake=None):
    rows = np.array([version.model.schema.code_row(own) for own in applications])
    return Scorer(version.model).answer(rows, halted, brake)


def decide_at(ledger, version, at, applications, ids=None, halted=False, brake=None, earlier=()):
    """Records what the service would have. Returns the replies, each with its `sequence`."""
    replies, entries = answer(version, applications, halted, brake), []
    for reply, features, before in zip(replies, applications, earlier, strict=False):
        link_to_offer(reply, features["amount"], orjson.dumps(before))
    for reply, features, made, given in zip(
        replies,
        applications,
        timestamps.new_decision_ids(at, len(replies)),
        ids or [None] * len(replies),
        strict=True,
    ):
        reply |= {"decision_id": made, "application_id": given, "model_version": version.name}
        sent, answered = orjson.dumps(features).decode(), orjson.dumps(reply).decode()
        head = made, at, version.name, reply["decision"], None, None, 0, given
        entries.append(Entry(*head, sent, answered, version.summary.checksum))
    ledger.append(entries)
    newest = decisions.select().with_only_columns(decisions.c.sequence)
    with ledger.database.connection() as connection:
        last = connection.scalar(newest.order_by(decisions.c.sequence.desc()).limit(1))
    return [own | {"sequence": n} for n, own in enumerate(replies, last - len(replies) + 1)]


def take_offers(ledger, version, at, offered):
    """Each of `offered` is an application and its reply, and is sent again for that offer."""
    smaller = [sent | {"amount": reply["offer"]["amount"]} for sent, reply in offered]
    earlier = [reply for _, reply in offered]
    ids = [reply["application_id"] for reply in earlier]
    return decide_at(ledger, version, at, smaller, ids, earlier=earlier)


def report(ledger, reports):
    """Each report is a reply, its outcome and its loss."""
    stamp = {"recorded_at": timestamps.now(), "recorded_by": "test", "outdated": False}
    rows = [
        {"decision_sequence": reply["sequence"], "outcome": outcome, "loss": loss, **stamp}
        for reply, outcome, loss in reports
    ]
    if rows:
        with ledger.database.transaction() as connection:
            connection.execute(outcomes.insert(), rows)


def give_verdicts(ledger, given):
    """Each is a reply, the verdict on it and its time."""
    rows = [
        {"decision_sequence": reply["sequence"], "verdict": verdict, "recorded_at": at}
        for reply, verdict, at in given
    ]
    if rows:
        with ledger.database.transaction() as connection:
            connection.execute(verdicts.insert().values(reviewer="underwriter-1"), rows)


def simulate_review(ledger, rng, replies, bad, at):
    """Referrals and 3% of the rest are reviewed, which catches 60% of the bad and 15% of the good.

    Returns what is finally done with each application.
    """
    actions = np.array([own["decision"] for own in replies])
    seen = (actions == "refer") | (rng.random(len(bad)) < 0.03)
    given = np.where(rng.random(len(bad)) < np.where(bad, 0.6, 0.15), "decline", "approve")
    times = at + (rng.exponential(10, len(bad)) * timestamps.HOUR).astype(int)
    chosen = np.flatnonzero(seen)
    give_verdicts(ledger, [(replies[row], str(given[row]), int(times[row])) for row in chosen])
    return np.where(seen, given, actions)


def write_two_years(ledger, version, a_month, downturn=DOWNTURN, reviewed=False):
    """Defaults are reported within the horizon, and repayments only after it."""
    rng = np.random.default_rng(0)
    for month in range(24):
        frame, at = loans(a_month, 100 + month), months_ago(24 - month) + 14 * timestamps.DAY
        replies = decide_at(ledger, version, at, as_json(frame), frame.loan_id.tolist())
        aged = (timestamps.now() - at) / (HORIZON_DAYS * timestamps.DAY)
        bad = (frame[TARGET] == 1) | (rng.random(a_month) < downturn.get(month, 0))
        known = np.where(bad, rng.random(a_month) < aged, aged > 1)
        losses = (frame.amount * rng.uniform(0.3, 0.9, a_month)).round()
        actions = [own["decision"] for own in replies]
        if reviewed:
            actions = simulate_review(ledger, rng, replies, bad.to_numpy(), at)
        report(
            ledger,
            [
                (reply, str(int(bad[row])), float(losses[row]) if bad[row] else None)
                for row, reply in enumerate(replies)
                if known[row] and actions[row] == "approve"
            ],
        )
