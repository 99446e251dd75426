"""A fault or an overload gives a 503, and never a decision."""

import asyncio
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from app import limits
from app.errors import UnavailableError
from app.monitoring.metrics import Metrics
from app.product.lineup import log_of
from app.serving.batcher import DecisionBatcher
from app.serving.decider import Decider, Recorded
from app.serving.served import Served
from app.serving.stopwatch import Stopwatch
from app.serving.submission import read_submission
from app.serving.switch import StopSwitch
from model_store import ModelStore
from scarf_core.scorer import Scorer
from tests.servers import open_ledger

POISON = 918273645


def submission(amount=1000, key=None, rows=None):
    application = {"features": {"amount": amount}}
    document = {"applications": [application] * rows} if rows else application
    return read_submission(document, bool(rows), key)


def fail(*_):
    raise ValueError(f"cannot handle {POISON}")


class FaultyScorer(Scorer):
    def answer(self, rows, *restraint, **named):
        return fail() if np.any(rows == POISON) else super().answer(rows, *restraint, **named)


class HeldDecider:
    """Holds each large batch, or every call, until released."""

    def __init__(self, only_batches=False):
        self.released, self.only_batches = threading.Event(), only_batches

    def decide_and_record(self, group, on_ledger):
        if group[0].is_batch or not self.only_batches:
            with on_ledger:
                self.released.wait(30)
        return [Recorded([], False) for _ in group]


def test_a_fault_fails_only_its_own_call_and_logs_no_value(store, caplog):
    version = store.load()
    champion = Served(version, FaultyScorer(version.model))
    watcher = SimpleNamespace(require=lambda: champion, switch=StopSwitch(store, log_of("")))
    group = [submission(), submission(POISON), submission(key=b"k"), submission(key=b"k")]
    with open_ledger(store.root) as ledger:
        plain, faulty, first, again = Decider(watcher, ledger, Metrics()).decide_and_record(
            group, Stopwatch()
        )
        assert [record.reply for record in ledger.records()] == plain.replies + first.replies
    assert isinstance(faulty, UnavailableError)
    assert again == Recorded(first.replies, is_repeat=True)
    assert "ValueError" in caplog.text
    assert str(POISON) not in caplog.text


def test_a_fault_in_the_metrics_does_not_lose_a_decision(decide, monkeypatch):
    monkeypatch.setattr(Metrics, "count_decisions", fail)
    assert decide({}).status_code == 200


def test_an_unexpected_fault_is_a_problem_document(http, monkeypatch):
    monkeypatch.setattr(ModelStore, "names", fail)
    reply = http.get("/models")
    assert reply.json()["status"] == reply.status_code == 500
    assert str(POISON) not in reply.text


def test_large_bodies_share_a_budget_that_each_gives_back(http, monkeypatch):
    body = b'{"outcomes": []}'.ljust(limits.MIB)
    monkeypatch.setattr(limits, "HELD_BYTES", limits.MIB)
    assert [http.post("/outcomes", content=body).status_code for _ in range(2)] == [200, 200]
    assert http.post("/outcomes", content=body + b" ").status_code == 503


def run_batcher(decider, scenario, max_queued=100, ledger_timeout=30):
    async def run():
        batcher = DecisionBatcher(decider, max_queued, ledger_timeout, log_of(""))
        try:
            await scenario(batcher)
        finally:
            decider.released.set()
            await batcher.close()

    asyncio.run(run())


def test_a_full_queue_refuses_at_once_and_serves_those_it_took():
    async def scenario(batcher):
        taken = [asyncio.create_task(batcher.decide(submission())) for _ in range(3)]
        with pytest.raises(UnavailableError, match="capacity"):
            await asyncio.create_task(batcher.decide(submission()))
        decider.released.set()
        assert len(await asyncio.gather(*taken)) == 3

    decider = HeldDecider()
    run_batcher(decider, scenario, max_queued=3)


def test_a_single_call_does_not_wait_for_a_large_batch():
    async def scenario(batcher):
        large = asyncio.create_task(batcher.decide(submission(rows=1000)))
        await asyncio.sleep(0)
        await batcher.decide(submission())
        assert not large.done()

    run_batcher(HeldDecider(only_batches=True), scenario)


def test_a_commit_that_never_returns_fails_everyone_waiting():
    async def scenario(batcher):
        calls = [batcher.decide(submission()) for _ in range(300)]
        results = await asyncio.gather(*calls, return_exceptions=True)
        assert all("ledger" in str(result) for result in results)

    run_batcher(HeldDecider(), scenario, max_queued=300, ledger_timeout=0)
