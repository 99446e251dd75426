"""What an import did with each row, and which open loans it lacked."""

from dataclasses import dataclass, field

MOST_NAMED = 1000


@dataclass
class Skipped:
    """Rows that were not recorded. The lists hold the first 1,000 `ids` and `places`.

    A place is a line or a row of a file, or an index of a call's `rows`.
    """

    count: int = 0
    ids: list[str] = field(default_factory=list)
    places: list[int] = field(default_factory=list)


@dataclass
class Absent:
    """Of the `open_loans` as `month` began, `count` have no row in it. `ids` names up to 1,000."""

    month: str
    open_loans: int = 0
    count: int = 0
    ids: list[str] = field(default_factory=list)
    lacks_most: bool = False


@dataclass
class ServicingReceipt:
    """Each row is counted once, in one of the first four numbers or as skipped.

    A row `replaced` a milder one on its loan and day, or was `outranked` by a worse or corrected
    one. `defaulted`, `repaid` and `reopened` count the loans whose outcome changed. `absent` is for
    the latest month of the rows that were taken, and null if none was.
    """

    recorded: int = 0
    replaced: int = 0
    repeated: int = 0
    outranked: int = 0
    defaulted: int = 0
    repaid: int = 0
    reopened: int = 0
    incomplete: Skipped = field(default_factory=Skipped)
    negative_days: Skipped = field(default_factory=Skipped)
    future: Skipped = field(default_factory=Skipped)
    unknown: Skipped = field(default_factory=Skipped)
    ambiguous: Skipped = field(default_factory=Skipped)
    before_decision: Skipped = field(default_factory=Skipped)
    absent: Absent | None = None
