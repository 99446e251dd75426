"""Which row stands on a loan and day, and what a loan's standing rows show."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import AnyArray, Bools, Floats, Ints
from scarf_core.drift.arrears import ARREARS_DAYS

NEVER = np.iinfo(np.int32).max  # as a day


class Merged(NamedTuple):
    """The rows that stand `before` and `after`, by loan and day. `effects` counts the new ones."""

    before: AnyArray
    after: AnyArray
    added: AnyArray
    effects: Counter[str]


class Definitions(NamedTuple):
    """For each loan in order: the days past due of a default, and the day its horizon ends.

    `is_final` says that the horizon is long enough to be the window in which a default counts.
    """

    sequence: Ints
    default_days: Ints
    matures_on: Ints
    is_final: Bools


class Shown(NamedTuple):
    """For each loan: the day of the first row that shows a default, or else shows it repaid."""

    is_default: Bools
    day: Ints
    loss: Floats


def merge(stored: AnyArray, new: AnyArray) -> Merged:
    """The worse row stands, whichever came first. Only a correction replaces a correction."""
    before = stored[_is_last(stored)]
    rows = np.concatenate([before, new])
    is_new = np.arange(len(rows)) >= len(before)
    rank = rows["correction"] * (1 + is_new)
    values = np.nan_to_num(rows["loss"], nan=-1), ~rows["closed"], rows["days_past_due"]
    severity = np.array([*values, rows["charged_off"]])
    order = np.lexsort((~is_new, *severity, rank, rows["as_of"], rows["decision_sequence"]))
    rows, is_new, severity = rows[order], is_new[order], severity[:, order]
    is_last = _is_last(rows)
    winners = np.flatnonzero(is_last)
    group = winners.searchsorted(np.arange(len(rows)))
    agrees = (severity == severity[:, winners[group]]).all(axis=0)
    was_empty, is_changed, was_corrected = np.ones((3, len(winners)), np.bool_)
    was_empty[group[~is_new]] = False
    is_changed[group[~is_new]] = ~agrees[~is_new]
    was_corrected[group[~is_new]] = rows["correction"][~is_new]
    # A correction that changes nothing is kept too, since the wrong row may be yet to come.
    is_added = is_new[winners] & (is_changed | ~was_corrected)
    effects = Counter(
        recorded=int(was_empty.sum()),
        replaced=int((is_changed & ~was_empty).sum()),
        repeated=int((is_new & agrees).sum() - is_changed.sum()),
        outranked=int((is_new & ~agrees).sum()),
    )
    return Merged(before, rows[winners], rows[winners[is_added]], effects)


def shown_by(rows: AnyArray, loans: Definitions) -> Shown:
    """No later row takes a default back. One that follows a clean end to the horizon is left out.

    The limit was certified on outcomes at the horizon, so later defaults would breach a true one.
    """
    loan, day = loans.sequence.searchsorted(rows["decision_sequence"]), rows["as_of"]
    is_default = rows["charged_off"] | (rows["days_past_due"] >= loans.default_days[loan])
    is_default |= rows["closed"] & (rows["loss"] > 0)  # a file need not have `charged_off`
    is_clean = (rows["days_past_due"] < ARREARS_DAYS) & (day >= loans.matures_on[loan])
    firsts = defaulted_on, shown_on, clean_on = np.full((3, len(loans.sequence)), NEVER)
    for days, shows in zip(firsts, (is_default, rows["closed"] | is_clean, is_clean), strict=True):
        np.minimum.at(days, loan[shows], day[shows].astype(np.int64))
    is_late = loans.is_final & (clean_on < defaulted_on) & (defaulted_on < NEVER)
    # Many files write 0 for a loss that is not known yet, or on every day but the write-off's.
    loss = np.full(len(loans.sequence), np.nan)
    loss[loan[(rows["loss"] == 0) & (rows["closed"] | rows["charged_off"])]] = 0
    lost = np.flatnonzero(rows["loss"] > 0)[::-1]
    losers, latest = np.unique(loan[lost], return_index=True)
    loss[losers] = rows["loss"][lost[latest]]
    loss[is_late] = np.nan
    has_defaulted: Bools = (defaulted_on < NEVER) & ~is_late
    shown_on[has_defaulted] = defaulted_on[has_defaulted]
    return Shown(has_defaulted, shown_on, loss)


def _is_last(rows: AnyArray) -> Bools:
    loan, day, is_last = rows["decision_sequence"], rows["as_of"], np.ones(len(rows), np.bool_)
    is_last[:-1] = (loan[1:] != loan[:-1]) | (day[1:] != day[:-1])
    return is_last
