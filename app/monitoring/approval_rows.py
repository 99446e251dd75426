"""Some versions' automatic approvals as numbers, in blocks that the ledger can give again."""

import math
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import orjson

from app.ledger import monitor_queries
from app.ledger.database import Database
from app.ledger.records import stress_in
from app.loans.features import AmountReader
from app.loans.status import loan_status
from model_store.version import Summary
from scarf_core.arrays import AnyArray
from scarf_core.schema import Schema

BLOCK_ROWS, KEPT_BLOCKS = 8192, 24
REPAID, DEFAULTED, NOT_BOOKED, UNKNOWN = range(4)
_CODES = {
    "repaid": REPAID,
    "defaulted": DEFAULTED,
    "not_booked": NOT_BOOKED,
    "withdrawn": NOT_BOOKED,
    "unknown": UNKNOWN,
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


class ApprovalRows:
    """Only the blocks that were used last stay in memory. `ends` has each one's last sequence.

    A row is `inherited` unless its version is among `alike`.
    """

    def __init__(
        self,
        database: Database,
        versions: Sequence[Summary],
        alike: set[str],
        schema: Schema,
        amount: AmountReader | None,
    ) -> None:
        self.ends: list[int] = []
        self._database, self._versions, self._alike, self._amount = (
            database,
            versions,
            alike,
            amount,
        )
        self._code_of = cache(lambda *standing: _CODES[loan_status(schema, "approve", *standing)])
        self._kept: OrderedDict[int, AnyArray] = OrderedDict()
        self.none = np.empty(0, _WITH_MONEY if amount else _APPROVAL)

    def block(self, number: int) -> AnyArray:
        if (rows := self._kept.get(number)) is None:
            rows = np.concatenate([self.none, *self.pages(*self._span(number))])
        return self._keep(number, rows)

    def pages(self, after: int, up_to: int) -> Iterator[AnyArray]:
        asked = self._database, self._versions, after, up_to, self._amount is not None
        for page in monitor_queries.approval_pages(*asked):
            yield np.array(list(map(self._code, page)), self.none.dtype)

    def append(self, rows: AnyArray) -> range:
        """Gives the numbers of the blocks that it changed."""
        first = len(self.ends)
        if self.ends and len(last := self.block(first - 1)) < BLOCK_ROWS:
            first, rows = first - 1, np.concatenate([last, rows])
        del self.ends[first:]
        for start in range(0, len(rows), BLOCK_ROWS):
            kept = self._keep(len(self.ends), rows[start : start + BLOCK_ROWS].copy())
            self.ends.append(int(kept["sequence"][-1]))
        return range(first, len(self.ends))

    def note(self, report: monitor_queries.Reported) -> int:
        """Gives the number of its block, which is past the last if it has not been read yet."""
        number = bisect_left(self.ends, report.decision)
        if (rows := self._kept.get(number)) is not None:
            # NumPy's own search would copy this unaligned column for every report.
            place = bisect_left(rows["sequence"], report.decision)
            if place < len(rows) and rows["sequence"][place] == report.decision:
                rows["outcome"][place] = self._code_of(report.outcome, report.verdict)
                if self._amount:
                    rows["loss"][place] = math.nan if report.loss is None else report.loss
                    if report.verdict:
                        rows["lower"][place] = report.lower_amount or 0
        return number

    def uncorrected(self, number: int) -> AnyArray:
        """A block with the worst that was ever reported of each loan."""
        rows = self.block(number).copy()
        places = {sequence: at for at, sequence in enumerate(rows["sequence"].tolist())}
        for decision, outcome, loss in monitor_queries.reports_in(
            self._database, *self._span(number)
        ):
            if (at := places.get(decision)) is not None:
                if self._code_of(outcome, None) == DEFAULTED:
                    rows["outcome"][at] = DEFAULTED
                if self._amount and loss is not None:
                    rows["loss"][at] = np.fmax(rows["loss"][at], loss)
        return rows

    def _span(self, number: int) -> tuple[int, int]:
        return self.ends[number - 1] if number else 0, self.ends[number]

    def _keep(self, number: int, rows: AnyArray) -> AnyArray:
        self._kept[number] = rows
        self._kept.move_to_end(number)
        if len(self._kept) > KEPT_BLOCKS:
            self._kept.popitem(last=False)
        return rows

    def _code(self, approval: Sequence[Any]) -> tuple[float | None, ...]:
        sequence, decided_at, outcome, verdict, reply, name, *money = approval
        code, stress = self._code_of(outcome, verdict), stress_in(reply) or 0
        coded = sequence, decided_at, code, stress, name not in self._alike
        if not (money and self._amount):
            return coded
        loss, features, lower = money
        return *coded, self._amount(features and orjson.loads(features)), loss, lower or 0
