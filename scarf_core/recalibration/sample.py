"""Which of the offered rows may be used, whether they are enough, and which certify."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Bools, Floats, Hashes, Ints
from scarf_core.decision import decide
from scarf_core.drift.turn import find_turn
from scarf_core.errors import DataError
from scarf_core.features.fingerprints import (
    copies,
    model_part,
    seen_before,
)
from scarf_core.model import Model
from scarf_core.schema import BAD, GOOD

LEAST_ROWS = 200
LEAST_OF_A_CLASS = 10
_REASONS = {
    "seen_before": "fitted or tuned this model or an ancestor",
    "repeated": "repeat another row",
    "not_approved": "are not ones that this model approves automatically",
    "same_borrower": "are further loans of one borrower",
}
# Twice the log likelihood ratio that shows a turn. Chance gives the first in about 1 book of 100.
TURN_EVIDENCE, TURN_EVIDENCE_AFTER_BREACH = 12.0, 6.0
SORTED_BY_OUTCOME, SORTED_BY_RISK = 0.9, 3.0  # a share of defaults, and a z-score


@dataclass(frozen=True, eq=False)
class History:
    """What is known of the offered rows beside their features and outcomes.

    `times` only order them. `losses` are NaN where unknown.
    """

    times: Floats | None = None
    groups: Ints | None = None
    losses: Floats | None = None
    worst_loss_share: float = 1.0
    follows_breach: bool = False


class Usable(NamedTuple):
    """`rows` are oldest first, if that is known."""

    rows: Ints
    set_aside: dict[str, int]


def usable_rows(
    parent: Model, seen: Hashes, rows: Floats, labels: Ints, approved_only: bool, history: History
) -> Usable:
    """Loans that an underwriter or another model picked are a selected sample, and are left out."""
    loans = model_part(parent.schema, rows)
    old = seen_before(loans, seen)
    repeated = copies(loans, labels) & ~old
    fresh = ~old & ~repeated
    set_aside = {"seen_before": int(old.sum()), "repeated": int(repeated.sum())}
    decisions = decide(parent, rows)
    if history.groups is not None:
        shuffled = np.random.default_rng(0).permutation(np.flatnonzero(fresh))
        further = np.delete(shuffled, np.unique(history.groups[shuffled], return_index=True)[1])
        set_aside["same_borrower"], fresh[further] = len(further), False
    if approved_only:
        approved = decisions.result.actions == GOOD
        set_aside["not_approved"] = int((fresh & ~approved).sum())
        fresh &= approved
    counts = np.bincount(labels[fresh], minlength=len(parent.schema.classes))
    if counts.sum() < LEAST_ROWS or (counts >= LEAST_OF_A_CLASS).sum() < 2:
        found = ", ".join(
            f"{n:,} {c!r}" for c, n in zip(parent.schema.classes, counts, strict=True)
        )
        left_out = "".join(
            f" {count:,} more were set aside because they {_REASONS[why]}."
            for why, count in set_aside.items()
            if count
        )
        raise DataError(
            f"Recalibration needs at least {LEAST_ROWS} rows, with at least {LEAST_OF_A_CLASS} "
            f"of each of two outcomes. There are {counts.sum():,} ({found}).{left_out}"
        )
    usable = np.flatnonzero(fresh)
    if history.times is not None:
        # Loans of one date may be sorted by anything, their outcome included.
        usable = np.random.default_rng(0).permutation(usable)
        usable = usable[np.argsort(history.times[usable], kind="stable")]
    risks = decisions.assessment.expected.probabilities[usable, BAD]
    if parent.schema.is_binary and (turn := _turn(risks, labels[usable] == BAD, history)):
        set_aside["before_turn"] = turn
        return Usable(usable[turn:], set_aside)
    return Usable(usable, set_aside)


def _turn(risks: Floats, bad: Bools, history: History) -> int:
    """How many of the first rows to leave out, since defaults rose after them. Enough stay.

    Undated rows are taken in the order given, unless they seem sorted by something else.
    """
    evidence = TURN_EVIDENCE_AFTER_BREACH if history.follows_breach else TURN_EVIDENCE
    turn = find_turn(risks, bad, evidence)
    if turn is None or (history.times is None and _seem_sorted(risks, bad, turn)):
        return 0
    enough = (np.flatnonzero(outcome)[-LEAST_OF_A_CLASS] for outcome in (bad, ~bad))
    return int(min(turn, len(bad) - LEAST_ROWS, *enough))


def _seem_sorted(risks: Floats, bad: Bools, turn: int) -> bool:
    """Whether the rows after the turn are another kind of applicant, and so no fair sample."""
    error = risks.std() * np.sqrt(1 / turn + 1 / (len(risks) - turn))
    gap = abs(risks[turn:].mean() - risks[:turn].mean())
    return bool(gap > SORTED_BY_RISK * error or bad[turn:].mean() > SORTED_BY_OUTCOME)
