"""One version's automatic approvals in decision order, and what became of them."""

import math
import threading
from bisect import bisect_left
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import orjson

from app.ledger import monitor_queries, timestamps
from app.ledger.database import Database
from app.ledger.records import stress_in
from app.loans.features import amount_reader
from app.loans.maturity import maturity_cutoff
from app.loans.status import loan_status
from app.monitoring.money import LoanAmounts, Money, sum_money
from model_store import Version
from model_store.version import Summary
from scarf_core.arrays import AnyArray, Bools
from scarf_core.certification.binomial import upper_bound
from scarf_core.certification.limits.loss import LossRate
from scarf_core.certification.limits.rates import BadRate
from scarf_core.drift.breach import RISK, BreachTest, LossBreachTest, always_valid_bound

_REPAID, _DEFAULTED, _NOT_BOOKED, _UNKNOWN = range(4)
_CODES = {
    "repaid": _REPAID,
    "defaulted": _DEFAULTED,
    "not_booked": _NOT_BOOKED,
    "withdrawn": _NOT_BOOKED,
    "unknown": _UNKNOWN,
}
_APPROVAL = np.dtype(
    [
        ("sequence", np.int64),
        ("decided_at", np.int64),
        ("outcome", np.int8),
        ("stress", np.float16),
        ("inherited", np.bool_),
    ]
)
_WITH_MONEY = np.dtype([*_APPROVAL.descr, *((n, np.float64) for n in ("amount", "loss", "lower"))])
_TEST_ROWS = 20_000  # at a time, which bounds the test's memory
_STRETCHES, _STRETCH_RISK, _FEWEST_DEFAULTS = (1, 0.5, 0.25, 0.125), 0.2, 20
LIVE_LIMITS = (BadRate.name, LossRate.name)


@dataclass(frozen=True)
class Matured:
    """What became of the approvals that are past the horizon.

    `breached_at` is the number of approvals after which a breach was proved.
    Loans that were approved under the brake confirm no looser policy, so they are counted apart.
    `money` is counted only under a limit on the loss rate.
    """

    repaid: int = 0
    defaulted: int = 0
    not_booked: int = 0
    unknown: int = 0
    breached_at: int | None = None
    money: Money | None = None
    braked: int = 0
    braked_defaulted: int = 0

    @property
    def upper_bound(self) -> float:
        """Of the bad rate, if every unknown outcome is a default."""
        worst = self.defaulted + self.unknown
        return always_valid_bound(worst, worst + self.repaid)

    def bound_on(self, limit: str) -> float:
        """The always-valid upper bound on the rate of one of `LIVE_LIMITS`."""
        if limit == BadRate.name:
            return self.upper_bound
        return self.money.upper_bound if self.money else 1.0

    def rate_of(self, limit: str) -> float | None:
        if limit == BadRate.name:
            return self.defaulted / known if (known := self.repaid + self.defaulted) else None
        return self.money.loss_rate if self.money else None


class _Tests(NamedTuple):
    """`loss_at_worst` is the test of losses, with each erased loan at its worst."""

    bad: BreachTest | None
    loss: LossBreachTest | None
    loss_at_worst: LossBreachTest | None


class Approvals:
    """Holds 20 bytes for each, as far as the last that has matured or been reported on.

    A limit on the loss rate takes 16 more. `breaches` has `breached_at` for each limit.

    Of its `relatives`, those that decide as it does count as its own. Those that it revises enter
    the test for a breach if they promised as much, so that a revision cannot restart that test.
    """

    def __init__(
        self,
        database: Database,
        version: Version,
        horizon_days: float | None,
        relatives: Sequence[Summary],
    ) -> None:
        self.summary = version.summary
        certificate, schema = version.summary.certificate, version.model.schema
        self.limits = {n: r.limit for n, r in certificate.limits.items() if n in LIVE_LIMITS}
        self._cap, self._share = certificate.amount_cap or 0.0, certificate.loss_given_default
        self._amount = amount_reader(schema) if LossRate.name in self.limits and self._cap else None
        if not self._amount:
            self.limits.pop(LossRate.name, None)
        self._alike = {r.name for r in relatives if r.policy_id == self.summary.policy_id}
        self._counted = [r for r in relatives if r.name in self._alike or self._promises_as_much(r)]
        self.marks = {(r.name, mark) for r in self._counted for mark in r.ledger_marks}
        self.breaches: dict[str, int] = {}
        self.erasure_may_hide_breach = False
        self.matured: Matured | None = None
        self._database, self._horizon_days = database, horizon_days
        self._code_of = cache(lambda *standing: _CODES[loan_status(schema, "approve", *standing)])
        self._held = np.empty(0, _WITH_MONEY if self._amount else _APPROVAL)
        self._last_reported = monitor_queries.last_reported(database, self._counted)
        self._tested: list[_Tests] = []  # their state after each block of `_TEST_ROWS` rows
        self._settled = 0
        self._corrections_undid_breach: bool | None = None

    def _promises_as_much(self, other: Summary) -> bool:
        theirs = other.certificate.limits
        return all(n in theirs and theirs[n].limit <= limit for n, limit in self.limits.items())

    @property
    def first_decided_at(self) -> int | None:
        """The earliest stamp, which changes if older approvals are lost."""
        return int(self._held["decided_at"].min()) if len(self._held) else None

    def note(self, reports: Sequence[monitor_queries.Reported]) -> None:
        for report in (r for r in reports if (r.version, r.checksum) in self.marks):
            # NumPy's own search would copy this unaligned column for every report.
            place = bisect_left(self._held["sequence"], report.decision)
            if place < len(self._held) and self._held["sequence"][place] == report.decision:
                self._held["outcome"][place] = self._code_of(report.outcome, report.verdict)
                if self._amount:
                    self._held["loss"][place] = math.nan if report.loss is None else report.loss
                    if report.verdict:
                        self._held["lower"][place] = report.lower_amount or 0
            self._last_reported = max(self._last_reported, report.decision)
            del self._tested[place // _TEST_ROWS :]
            self._corrections_undid_breach = None

    @property
    def lags(self) -> bool:
        """Whether an approval that has an outcome lies past a commit that is still open."""
        return self._last_reported > self._settled

    def corrections_undid_breach(self) -> bool:
        """Whether these approvals would prove a breach, had no report on them been corrected."""
        if self._corrections_undid_breach is None:
            held, newest = (
                self._held.copy(),
                monitor_queries.bookmark(self._database).newest_outcome,
            )
            sequences = held["sequence"].copy()
            for report in chain.from_iterable(
                monitor_queries.new_reports(self._database, 0, newest)
            ):
                at = sequences.searchsorted(report.decision)
                if at < len(held) and sequences[at] == report.decision:
                    if self._code_of(report.outcome, None) == _DEFAULTED:
                        held["outcome"][at] = _DEFAULTED
                    if self._amount and report.loss is not None:
                        held["loss"][at] = np.fmax(held["loss"][at], report.loss)
            tests = self._new_tests()
            for start in range(0, len(held), _TEST_ROWS):
                tests = self._observed(tests, held[start : start + _TEST_ROWS])
            self._corrections_undid_breach = any(t and t.breached_at for t in tests[:2])
        return self._corrections_undid_breach

    def count(self, settled: int, stopping: threading.Event) -> None:
        """Reads no further than `settled`, so that no approval is ever skipped."""
        self._settled = settled
        now, days = timestamps.now(), self._horizon_days
        cutoff = None if days is None else maturity_cutoff(now, days)
        self._read_on(now, cutoff, stopping)
        self._test()
        if cutoff is not None:
            is_old = (self._held["decided_at"] <= cutoff) & ~self._held["inherited"]
            is_braked = self._held["stress"] > 0
            is_due, braked = is_old & ~is_braked, self._held["outcome"][is_old & is_braked]
            due = self._held["outcome"][is_due]
            repaid, defaulted, not_booked, unknown = np.bincount(due, minlength=4).tolist()
            money = None
            if self._amount:
                loans = self._loans(self._held, is_due)
                money = sum_money(loans, self._cap, self._share, self.limits[LossRate.name])
            apart = int((braked != _NOT_BOOKED).sum()), int((braked == _DEFAULTED).sum())
            first = min(self.breaches.values(), default=None)
            self.matured = Matured(repaid, defaulted, not_booked, unknown, first, money, *apart)

    def odds_ratio(self) -> float:
        """How far default odds have risen at the least, by the worst stretch of recent loans.

        Young loans have had no time to default, so every stretch ends with the last default.
        """
        booked, tested = self._held[self._held["outcome"] != _NOT_BOOKED], self.summary.test
        rate = tested.rates.get("bad_rate") if tested else None
        usual, ratios = rate.estimate if rate else None, [1.0]
        for stress in np.unique(booked["stress"]).tolist():
            defaults = booked["outcome"][booked["stress"] == stress] == _DEFAULTED
            # A rung keeps the limit at its own stress.
            base = self.limits.get(BadRate.name, usual) if stress else usual
            end = int(np.flatnonzero(defaults).max(initial=-1)) + 1
            for part in _STRETCHES if base and end else ():
                stretch = defaults[int(end * (1 - part)) : end]
                if stretch.sum() < _FEWEST_DEFAULTS:  # it ends with one, which flatters a short one
                    continue
                low = 1 - upper_bound(len(stretch) - stretch.sum(), len(stretch), _STRETCH_RISK)
                ratios.append((stress or 1) * low / (1 - low) * (1 / (base or 1) - 1))
        return max(ratios)

    def _read_on(self, now: int, cutoff: int | None, stopping: threading.Event) -> None:
        pages, after = [self._held], int(self._held["sequence"][-1]) if len(self._held) else 0
        unread = monitor_queries.approval_pages(
            self._database, self._counted, after, self._settled, self._amount is not None
        )
        while not stopping.is_set():
            last, decided_at = pages[-1][-1].item()[:2] if len(pages[-1]) else (0, 0)
            # A stamp from the future says nothing of the approvals after it.
            is_young = cutoff is None or cutoff < decided_at <= now
            if (last >= self._last_reported and is_young) or not (page := next(unread, None)):
                break
            pages.append(np.array(list(map(self._code, page)), self._held.dtype))
        if any(map(len, pages[1:])):
            del self._tested[len(self._held) // _TEST_ROWS :]
            self._held = np.concatenate(pages)

    def _code(self, approval: Sequence[Any]) -> tuple[float | None, ...]:
        sequence, decided_at, outcome, verdict, reply, name, *money = approval
        code, stress = self._code_of(outcome, verdict), stress_in(reply) or 0
        coded = sequence, decided_at, code, stress, name not in self._alike
        if not (money and self._amount):
            return coded
        loss, features, lower = money
        return *coded, self._amount(features and orjson.loads(features)), loss, lower or 0

    def _loans(self, held: AnyArray, counted: Bools) -> LoanAmounts:
        outcomes = held["outcome"]
        counted = counted & (outcomes != _NOT_BOOKED)
        lent = np.where(held["lower"] > 0, held["lower"], held["amount"])
        return LoanAmounts(
            np.where(counted, (lent / self._cap).clip(0, 1), 0.0),
            np.where(counted, held["loss"] / self._cap, 0.0),
            counted & (outcomes == _DEFAULTED),
            counted & (outcomes == _UNKNOWN),
        )

    def _test(self) -> None:
        """Tests for a breach on reported defaults alone, so unknown outcomes cannot cause one."""
        tests = self._tested[-1] if self._tested else self._new_tests()
        for start in range(len(self._tested) * _TEST_ROWS, len(self._held), _TEST_ROWS):
            tests = self._observed(tests, self._held[start : start + _TEST_ROWS])
            self._tested.append(tests)
        named = zip(LIVE_LIMITS, (tests.bad, tests.loss), strict=True)
        self.breaches = {name: at for name, test in named if test and (at := test.breached_at)}
        self.erasure_may_hide_breach = bool(tests.loss_at_worst and tests.loss_at_worst.breached_at)

    def _new_tests(self) -> _Tests:
        risk = RISK / max(len(self.limits), 1)  # of any false breach at all
        bad, loss = map(self.limits.get, LIVE_LIMITS)
        losses = LossBreachTest(loss, risk) if loss else None
        return _Tests(BreachTest(bad, risk) if bad else None, losses, None)

    def _observed(self, before: _Tests, held: AnyArray) -> _Tests:
        bad, loss, at_worst = copy(before.bad), copy(before.loss), copy(before.loss_at_worst)
        is_booked = held["outcome"] != _NOT_BOOKED
        if bad:
            bad.observe(held["outcome"] == _DEFAULTED, is_booked)
        if loss:
            loans = self._loans(held, is_booked)
            lost, lent = loans.at_best(self._share)
            if (is_erased := np.isnan(loans.amounts)).any():
                at_worst = at_worst or copy(loss)
            if at_worst:
                at_worst.observe(*(np.where(is_erased, loans.defaulted, x) for x in (lost, lent)))
            loss.observe(lost, lent)
        return _Tests(bad, loss, at_worst)
