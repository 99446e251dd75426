"""Stored applications as two versions read them, for `scarf compare`."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import orjson

from app.ledger.records import Record, in_pages, takes_offer
from app.loans.features import code_applications
from app.loans.status import shows_loan
from scarf_core.metrics.comparison import Coded, PairedBatch, Side


class PairedRecords:
    """Once iterated, `left_out` and `warnings` are complete.

    The service would refuse what a version cannot read, so that has no decision to compare.
    """

    keys = ("decision_id", "application_id")
    has_outcomes = True

    def __init__(self, records: Iterable[Record], sides: tuple[Side, Side]) -> None:
        self._records, self._sides = iter(records), sides
        self.left_out = Counter(erased=0, unreadable=0)
        self.unreadable = [0, 0]
        self._sent: Counter[str] = Counter()
        self._stored = 0

    def __iter__(self) -> Iterator[PairedBatch]:
        for page in in_pages(self._records):
            whole = [record for record in page if record.features is not None]
            self.left_out["erased"] += len(page) - len(whole)
            # The application as it was first sent stays, without the smaller loan's outcome.
            asked = [record for record in whole if not takes_offer(record.reply)]
            self.left_out.update(["takes_offer"] * (len(whole) - len(asked)))
            whole = asked
            applications = [orjson.loads(record.features or "") for record in whole]
            self._stored += len(applications)
            self._sent.update(name for features in applications for name in features)
            coded = [code_applications(side.model.schema, applications) for side in self._sides]
            for at, side in enumerate(coded):
                self.unreadable[at] += int(np.sum(~side.readable))
            by_both = coded[0].readable & coded[1].readable
            self.left_out["unreadable"] += int(np.sum(~by_both))
            if kept := [whole[row] for row in np.flatnonzero(by_both)]:
                yield PairedBatch(
                    tuple(Coded(rows[by_both], readable[by_both]) for rows, readable in coded),
                    [str(record.outcome) if shows_loan(record.outcome) else "" for record in kept],
                    {key: [getattr(record, key) or "" for record in kept] for key in self.keys},
                )

    @property
    def warnings(self) -> list[str]:
        """Callers send what the champion reads, so a new feature may never have arrived."""
        return [
            f"{side.name} reads {name!r}, which {absent:,} of {self._stored:,} stored applications "
            "lack. It counts as missing there, so compare on a table that has it."
            for side in self._sides
            for name in side.model.schema.sent
            if (absent := self._stored - self._sent[name]) > self._stored / 2
        ]
