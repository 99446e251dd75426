"""One version's automatic approvals in decision order, and what became of them."""

import math
import threading
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.ledger import monitor_queries, timestamps
from app.ledger.database import Database
from app.loans.features import amount_reader
from app.loans.maturity import maturity_cutoff
from app.monitoring.approval_rows import DEFAULTED, NOT_BOOKED, UNKNOWN, ApprovalRows
from app.monitoring.money import LoanAmounts, Money, money_of
from model_store import Version
from model_store.version import Summary
from scarf_core.arrays import AnyArray, Bools, Floats
from scarf_core.certification.binomial import upper_bound
from scarf_core.certification.limits.loss import LossRate
from scarf_core.certification.limits.rates import BadRate
from scarf_core.drift.breach import (
    RISK,
    BreachTest,
    EProcess,
    LossBreachTest,
    Run,
    always_valid_bound,
)

_AT_WORST = "at worst"  # the test of losses, with each erased loan at its worst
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


class _Block(NamedTuple):
    """All that is kept of a block of approvals.

    Its `sums` hold while the horizon's cutoff lies from the stamp `matured` to the stamp `due`.
    For each stress of the brake, `defaults` has its booked loans' count and its defaults' places.
    """

    rows: int
    earliest: float
    matured: float
    due: float
    sums: Floats
    runs: dict[str, Run]
    has_erased: bool
    defaults: dict[float, tuple[int, AnyArray]]


class Approvals:
    """Counts them in blocks, as far as the last that has matured or been reported on.

    A report has only its own block summed again. `breaches` has `breached_at` for each limit.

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
        risk = RISK / max(len(self.limits), 1)  # of any false breach at all
        bad, loss = map(self.limits.get, LIVE_LIMITS)
        self._bad = BreachTest(bad, risk) if bad else None
        self._loss = LossBreachTest(loss, risk) if loss else None
        self._horizon_days, self._cutoff, self._last_stamp = horizon_days, -math.inf, 0
        self._rows = ApprovalRows(database, self._counted, self._alike, schema, self._amount)
        self._last_reported = monitor_queries.last_reported(database, self._counted)
        self._blocks: dict[int, _Block] = {}
        self._changed: set[int] = set()
        self._tested: list[dict[str, EProcess]] = []  # their state after each block
        self._settled = 0
        self._corrections_undid_breach: bool | None = None

    def _promises_as_much(self, other: Summary) -> bool:
        theirs = other.certificate.limits
        return all(n in theirs and theirs[n].limit <= limit for n, limit in self.limits.items())

    @property
    def first_decided_at(self) -> int | None:
        """The earliest stamp, which changes if older approvals are lost."""
        earliest = min((block.earliest for block in self._blocks.values()), default=math.inf)
        return int(earliest) if earliest < math.inf else None

    def note(self, reports: Sequence[monitor_queries.Reported]) -> None:
        for report in (r for r in reports if (r.version, r.checksum) in self.marks):
            if (number := self._rows.note(report)) < len(self._rows.ends):
                self._changed.add(number)
            self._last_reported = max(self._last_reported, report.decision)
            self._corrections_undid_breach = None

    @property
    def lags(self) -> bool:
        """Whether an approval that has an outcome lies past a commit that is still open."""
        return self._last_reported > self._settled

    def corrections_undid_breach(self) -> bool:
        """Whether these approvals would prove a breach, had no report on them been corrected."""
        if self._corrections_undid_breach is None:
            tests = self._new_tests()
            for number in range(len(self._blocks)):
                for name, gains in self._gains(self._rows.uncorrected(number)).items():
                    tests[name].play(gains)
            self._corrections_undid_breach = any(tests[name].breached_at for name in self.limits)
        return self._corrections_undid_breach

    def count(self, settled: int, stopping: threading.Event) -> None:
        """Reads no further than `settled`, so that no approval is ever skipped."""
        self._settled = settled
        now, days = timestamps.now(), self._horizon_days
        cutoff = -math.inf if days is None else maturity_cutoff(now, days)
        self._cutoff = cutoff
        self._changed.update(n for n, b in self._blocks.items() if not b.matured <= cutoff < b.due)
        self._read_on(now, stopping)
        self._sum_changed(stopping)
        if stopping.is_set():
            return
        self._test()
        if days is not None:
            sums = sum((block.sums for block in self._blocks.values()), self._sums(self._rows.none))
            repaid, defaulted, not_booked, unknown, *braked = sums[:6].astype(int).tolist()
            limit, first = self.limits.get(LossRate.name), min(self.breaches.values(), default=None)
            money = money_of(sums[6:], self._cap, limit) if limit else None
            self.matured = Matured(repaid, defaulted, not_booked, unknown, first, money, *braked)

    def odds_ratio(self) -> float:
        """How far default odds have risen at the least, by the worst stretch of recent loans.

        Young loans have had no time to default, so every stretch ends with the last default.
        """
        rate = self.summary.test.rates.get("bad_rate") if self.summary.test else None
        usual, ratios = rate.estimate if rate else None, [1.0]
        for stress in {stress for block in self._blocks.values() for stress in block.defaults}:
            parts = [b.defaults[stress] for b in self._blocks.values() if stress in b.defaults]
            starts = np.cumsum([0, *(booked for booked, _ in parts[:-1])])
            places = np.concatenate(
                [at + found for at, (_, found) in zip(starts, parts, strict=True)]
            )
            # A rung keeps the limit at its own stress.
            base = self.limits.get(BadRate.name, usual) if stress else usual
            end = int(places.max(initial=-1)) + 1
            for part in _STRETCHES if base and end else ():
                start = int(end * (1 - part))
                defaults = int(np.count_nonzero(places >= start))
                if defaults < _FEWEST_DEFAULTS:  # it ends with one, which flatters a short stretch
                    continue
                low = 1 - upper_bound(end - start - defaults, end - start, _STRETCH_RISK)
                ratios.append((stress or 1) * low / (1 - low) * (1 / (base or 1) - 1))
        return max(ratios)

    def _read_on(self, now: int, stopping: threading.Event) -> None:
        ends = self._rows.ends
        unread = self._rows.pages(ends[-1] if ends else 0, self._settled)
        while not stopping.is_set():
            # A stamp from the future says nothing of the approvals after it.
            is_young = self._horizon_days is None or self._cutoff < self._last_stamp <= now
            has_all = (ends[-1] if ends else 0) >= self._last_reported
            if (has_all and is_young) or (page := next(unread, None)) is None:
                break
            self._changed.update(self._rows.append(page))
            self._last_stamp = int(page["decided_at"][-1])
            if len(self._changed) > 1:  # while their rows are still in memory
                self._sum_changed(stopping)

    def _sum_changed(self, stopping: threading.Event) -> None:
        for number in sorted(self._changed):
            if stopping.is_set():
                return
            rows = self._rows.block(number)
            before = sum(self._blocks[earlier].rows for earlier in range(number))
            stamps, booked = rows["decided_at"].astype(float), rows[rows["outcome"] != NOT_BOOKED]
            defaults = {}
            for stress in np.unique(booked["stress"]).tolist():
                defaulted = booked["outcome"][booked["stress"] == stress] == DEFAULTED
                defaults[stress] = len(defaulted), np.flatnonzero(defaulted).astype(np.uint16)
            self._blocks[number] = _Block(
                len(rows),
                stamps.min(initial=math.inf),
                stamps[stamps <= self._cutoff].max(initial=-math.inf),
                stamps[stamps > self._cutoff].min(initial=math.inf),
                self._sums(rows),
                {name: Run.of(g, before) for name, g in self._gains(rows).items() if len(g)},
                bool(self._amount and np.isnan(booked["amount"]).any()),
                defaults,
            )
            del self._tested[number:]
            self._changed.remove(number)

    def _sums(self, rows: AnyArray) -> Floats:
        """The counts of `Matured`, and then the sums of its money."""
        is_old = (rows["decided_at"] <= self._cutoff) & ~rows["inherited"]
        is_due, braked = (
            is_old & (rows["stress"] == 0),
            rows["outcome"][is_old & (rows["stress"] > 0)],
        )
        apart = np.sum(braked != NOT_BOOKED), np.sum(braked == DEFAULTED)
        money = self._loans(rows, is_due).sums(self._share) if self._amount else ()
        return np.array([*np.bincount(rows["outcome"][is_due], minlength=4), *apart, *money], float)

    def _loans(self, rows: AnyArray, counted: Bools) -> LoanAmounts:
        outcomes = rows["outcome"]
        counted = counted & (outcomes != NOT_BOOKED)
        lent = np.where(rows["lower"] > 0, rows["lower"], rows["amount"])
        return LoanAmounts(
            np.where(counted, (lent / self._cap).clip(0, 1), 0.0),
            np.where(counted, rows["loss"] / self._cap, 0.0),
            counted & (outcomes == DEFAULTED),
            counted & (outcomes == UNKNOWN),
        )

    def _test(self) -> None:
        """Tests for a breach on reported defaults alone, so unknown outcomes cannot cause one."""
        tests = self._tested[-1] if self._tested else self._new_tests()
        for number in range(len(self._tested), len(self._blocks)):
            tests = {name: copy(test) for name, test in tests.items()}
            for name, run in self._blocks[number].runs.items():
                if not tests[name].skip(run):
                    tests[name].play(self._gains(self._rows.block(number))[name])
            self._tested.append(tests)
        self.breaches = {n: at for n in LIVE_LIMITS if n in tests and (at := tests[n].breached_at)}
        has_erased = any(block.has_erased for block in self._blocks.values())
        self.erasure_may_hide_breach = has_erased and bool(tests[_AT_WORST].breached_at)

    def _new_tests(self) -> dict[str, EProcess]:
        tests = {BadRate.name: self._bad, LossRate.name: self._loss, _AT_WORST: self._loss}
        return {name: copy(test) for name, test in tests.items() if test}

    def _gains(self, rows: AnyArray) -> dict[str, Floats]:
        found, is_booked = {}, rows["outcome"] != NOT_BOOKED
        if self._bad:
            found[BadRate.name] = self._bad.gains(rows["outcome"] == DEFAULTED, is_booked)
        if self._loss:
            loans = self._loans(rows, is_booked)
            at_best, is_erased = loans.at_best(self._share), np.isnan(loans.amounts)
            at_worst = (np.where(is_erased, loans.defaulted, money) for money in at_best)
            found[LossRate.name], found[_AT_WORST] = (
                self._loss.gains(*at_best),
                self._loss.gains(*at_worst),
            )
        return found
