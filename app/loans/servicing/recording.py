"""Records servicing rows. A row that cannot be true is counted and named, and has no effect."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.events import log_store
from app.ledger.outcome_history import Claim
from app.ledger.outcomes import Receipt, add_claims
from app.ledger.servicing import ROW, open_loans, take_step
from app.ledger.timestamps import DAY
from app.loans.booking import may_have_lost_zeros
from app.loans.servicing.matching import AMBIGUOUS, UNKNOWN, match_rows
from app.loans.servicing.planning import Planner
from app.loans.servicing.receipt import MOST_NAMED, Absent, ServicingReceipt, Skipped
from app.loans.status import STILL_OPEN
from app.settings import Settings
from model_store import ModelStore
from scarf_core.arrays import AnyArray, Bools, Floats, Ints
from scarf_core.labels import NOT_BOOKED

# On SQLite, decisions wait while a step is written.
STEP_LOANS, STEP_ROWS = 2000, 5000


class Sent(NamedTuple):
    """Rows by column. `loan` is a place in `ids`, whose first `by_decision` name decisions.

    `day` counts from 1970. What is not given is an empty id or NaN. Sorted ids are found fastest.
    """

    ids: AnyArray
    by_decision: int
    loan: Ints
    day: AnyArray
    days_past_due: AnyArray
    closed: Bools
    charged_off: Bools
    loss: Floats
    place: Ints
    correction: Bools


def record_servicing(
    database: Database,
    store: ModelStore,
    settings: Settings,
    sent: Sent,
    by: str,
    from_file: bool = False,
) -> ServicingReceipt:
    """A loan's rows, outcome and sums are committed together, so a failed call can be repeated."""
    receipt = ServicingReceipt()
    rows, retries = _usable_rows(database, sent, from_file, receipt)
    if not len(rows):
        return receipt
    if rows["correction"].any():
        log_store(database, store)
    planner, effects = Planner(store, settings, by), Counter[str]()
    for sequences, some in _steps(rows):
        effects += take_step(database, sequences, partial(planner.plan, some), by)
    vars(receipt).update(effects)
    # One loan counts once. Left open, its retries would pass for loans with no outcome.
    add_claims(database, {key: [Claim(NOT_BOOKED, None)] for key in retries}, by, Receipt())
    receipt.absent = _absent(database, int(rows["as_of"].max()))
    return receipt


def _usable_rows(
    database: Database, sent: Sent, from_file: bool, receipt: ServicingReceipt
) -> tuple[AnyArray, set[int]]:
    """The rows in order of their loans, and the sequences of those loans' retries."""
    ids, left = sent.ids, np.arange(len(sent.loan), dtype=np.int32)

    def skip(why: Skipped, is_skipped: Bools) -> AnyArray:
        """Gives those of `left` that remain."""
        rows = left[is_skipped]
        loans, first = np.unique(sent.loan[rows], return_index=True)
        why.count, why.places = len(rows), sent.place[rows[:MOST_NAMED]].tolist()
        why.ids = [ids[loan] for loan in loans[np.argsort(first)][:MOST_NAMED] if ids[loan]]
        return left[~is_skipped]

    # Only a loan that has ended needs no days past due. For any other, a gap does not mean 0.
    has_gap = np.isnan(sent.days_past_due) & ~sent.closed & ~sent.charged_off
    has_id = (ids != "")[sent.loan]
    left = skip(receipt.incomplete, has_gap | np.isnan(sent.day) | ~has_id)
    left = skip(receipt.negative_days, sent.days_past_due[left] < 0)
    last_day = (timestamps.now() + timestamps.FURTHEST_AHEAD) // DAY
    left = skip(receipt.future, sent.day[left] > last_day)
    zeros_lost = from_file and may_have_lost_zeros(ids[sent.by_decision :])
    day = sent.day[left].astype(np.int32)
    sequence, first_day, retries = match_rows(
        database, ids, sent.by_decision, sent.loan[left], day, zeros_lost
    )
    is_early = (sequence >= 0) & (day < first_day)
    skip(receipt.unknown, sequence == UNKNOWN)
    skip(receipt.ambiguous, sequence == AMBIGUOUS)
    skip(receipt.before_decision, is_early)
    taken = np.flatnonzero((sequence >= 0) & ~is_early)
    taken = taken[np.argsort(sequence[taken], kind="stable")]
    rows, left = np.empty(len(taken), ROW), left[taken]
    rows["decision_sequence"], rows["as_of"] = sequence[taken], day[taken]
    rows["days_past_due"] = np.nan_to_num(sent.days_past_due[left])
    for name in ("closed", "charged_off", "loss", "correction"):
        rows[name] = getattr(sent, name)[left]
    pairs = np.array([(loan, key) for loan in retries for key in retries[loan]], int).reshape(-1, 2)
    is_serviced = np.isin(pairs, rows["decision_sequence"])
    return rows, set(pairs[is_serviced[:, 0] & ~is_serviced[:, 1], 1].tolist())


def _steps(rows: AnyArray) -> Iterator[tuple[list[int], AnyArray]]:
    """Whole loans: their sequences, and their rows."""
    starts = np.flatnonzero(np.diff(rows["decision_sequence"], prepend=-1, append=-1))
    loans, first = rows["decision_sequence"][starts[:-1]], 0
    while first < len(loans):
        end = min(
            first + STEP_LOANS, len(loans), int(starts.searchsorted(starts[first] + STEP_ROWS))
        )
        yield loans[first:end].tolist(), rows[starts[first] : starts[end]]
        first = end


def _absent(database: Database, day: int) -> Absent:
    """By the ledger and not the file, so that a month may come in several parts."""
    month = np.datetime64(day, "D").astype("datetime64[M]")
    absent = Absent(str(month))
    for count, ids in open_loans(database, month, STILL_OPEN):
        absent.open_loans += count
        absent.count += len(ids)
        absent.ids += ids[: MOST_NAMED - len(absent.ids)]
    absent.lacks_most = 2 * absent.count > absent.open_loans
    return absent
