"""A few numbers about each decision, so that an application can be counted once."""

import struct
from array import array
from collections import defaultdict
from collections.abc import Container, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.ledger.records import TAKES_OFFER
from app.loans.reading import Loan
from app.loans.status import BOOKED
from app.portfolio.groups import SentValues, protected_in
from scarf_core.arrays import Bools, Ints

ACTIONS = {"approve": 0, "decline": 1, "refer": 2, None: 3}
APPROVE, DECLINE, REFER, NONE = ACTIONS.values()
ABSENT = -1  # for no grade, and for a column that the deciding version does not protect
_FIELDS = {
    "application": "i",
    "kind": "i",
    "grade": "i",
    "risk": "f",
    "action": "b",
    "verdict": "b",
}
_FIELDS |= dict.fromkeys(("offered", "took_offer", "lent", "young", "known", "defaulted"), "?")
_ROW, _DTYPE = struct.Struct("=" + "".join(_FIELDS.values())), np.dtype(list(_FIELDS.items()))

Rows = NDArray[Any]  # with the fields above


class Applications:
    """The decisions among two classes that are not erased, in order.

    Those of one `kind` share a version, a quarter, an action, its causes and its rules.
    `repeated` are the ids of the applications that have several decisions.
    """

    def __init__(self, repeated: Container[str] = ()) -> None:
        self.grades: dict[str, int] = {}
        self.values: dict[str, SentValues] = defaultdict(SentValues)
        self._places: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._repeated, self._first_rows = repeated, dict[str, int]()
        self._kinds, self._packed = dict[Hashable, int](), bytearray()

    def add(self, loan: Loan, month: int, is_superseded: bool) -> None:
        reply, status = loan.reply, loan.status
        if loan.features is None or (risk := reply.get("probability_of_default")) is None:
            return
        application = row = len(self._packed) // _ROW.size
        if (given := reply.get("application_id", "")) in self._repeated:
            application = self._first_rows.setdefault(given, row)
        why = *reply.get("referral_causes", ()), *reply.get("rules", ())
        kind, grade = (loan.version, month // 3, loan.action, why), reply.get("grade")
        self._packed += _ROW.pack(
            application,
            self._kinds.setdefault(kind, len(self._kinds)),
            self.grades.setdefault(grade, len(self.grades)) if grade else ABSENT,
            risk,
            ACTIONS[loan.action],
            ACTIONS.get(loan.verdict, NONE),
            reply.get("offer"),
            TAKES_OFFER in reply,
            status in BOOKED and not is_superseded,
            loan.matured is False,
            status != "unknown",
            status == "defaulted",
        )
        for column in protected_in(loan.version):
            places = self._places[column]
            if len(places) < row:
                places.extend([ABSENT] * (row - len(places)))
            places.append(self.values[column].place(loan.features.get(column)))

    @property
    def rows(self) -> Rows:
        return np.frombuffer(self._packed, _DTYPE)

    def places(self, column: str) -> Ints:
        """Each row's place among the column's `values`."""
        known = np.asarray(self._places[column])
        return np.pad(known, (0, len(self.rows) - len(known)), constant_values=ABSENT)

    def last(self, chosen: Bools) -> Bools:
        """Of each application's chosen decisions, only the latest."""
        rows, latest = np.flatnonzero(chosen), np.full(len(chosen), -1, np.int32)
        np.maximum.at(latest, self.rows["application"][rows], rows.astype(np.int32))
        found = np.zeros(len(chosen), np.bool_)
        found[latest[latest >= 0]] = True
        return found

    def ever(self, chosen: Bools) -> Bools:
        """All decisions on the applications that have a chosen one."""
        applications, found = self.rows["application"], np.zeros(len(chosen), np.bool_)
        found[applications[chosen]] = True
        return np.asarray(found[applications])

    def offers(self) -> tuple[Bools, Bools]:
        """Whether each row's application got an offer, and whether a loan then took it up."""
        rows = self.rows
        offered = self.ever(rows["offered"])
        return offered, offered & self.ever(rows["took_offer"] & rows["lent"])
