"""What new rows change for some loans: the rows to add, their outcomes and the sums of arrears."""

import math
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
import orjson

from app.ledger.events import NewEvent
from app.ledger.records import takes_offer
from app.ledger.servicing import Change, NewOutcome, Serviced
from app.ledger.timestamps import DAY
from app.loans.maturity import horizon_of, started_at
from app.loans.servicing.rows import NEVER, Definitions, Shown, merge, shown_by
from app.loans.status import STILL_OPEN, outcome_class
from app.loans.versions import version_or_champion
from app.settings import Settings
from model_store import ModelStore
from scarf_core.arrays import AnyArray, Floats, Ints
from scarf_core.drift.arrears import ArrearsCounts, Reports, count_arrears
from scarf_core.labels import NOT_BOOKED
from scarf_core.schema import BAD, Schema


class _Terms(NamedTuple):
    schema: Schema
    default_days: int
    horizon_days: float | None


class _Finding(NamedTuple):
    """What rows show of one loan. `day` is None if they show no outcome."""

    is_default: bool
    day: int | None
    loss: float | None


class Planner:
    """For one import. It writes nothing, so a step may be planned twice."""

    def __init__(self, store: ModelStore, settings: Settings, by: str) -> None:
        self._store, self._settings, self._by = store, settings, by
        self._terms_of = cache(self._read_terms)

    def plan(
        self, new: AnyArray, loans: list[Serviced], stored: AnyArray
    ) -> tuple[Change, Counter[str]]:
        terms = [self._terms_of(loan.version, loan.checksum) for loan in loans]
        definitions = _definitions(loans, terms)
        new = new[np.isin(new["decision_sequence"], definitions.sequence)]  # unless just purged
        erased = [loan.sequence for loan in loans if loan.erased_at]
        new["loss"][np.isin(new["decision_sequence"], erased)] = np.nan
        before, after, added, effects = merge(stored, new)
        was, now, fresh = (shown_by(rows, definitions) for rows in (before, after, added))
        outcomes, events = [], []
        for at, old, found in _findings(was, now):
            loan, schema = loans[at], terms[at].schema
            if not schema.is_binary:
                continue
            if outcome := _next_outcome(loan, schema, old, found, bool(fresh.is_default[at])):
                outcomes.append(outcome)
                if outcome.outcome != (outcome_class(schema, loan.outcome) or loan.outcome):
                    ended = "defaulted" if found.is_default else "repaid"
                    effects["reopened" if found.day is None else ended] += 1
                if outcome.correction:
                    named = {"decision_id": loan.decision_id, "was": loan.outcome}
                    details = named | {"outcome": outcome.outcome}
                    events.append(NewEvent("correction", self._by, None, details))
        decided_day = np.array([loan.decided_at // DAY for loan in loans], np.int64)
        risk = np.array(list(map(_counted_risk, loans)), np.float64)
        counts = (_count(rows, definitions.sequence, decided_day, risk) for rows in (before, after))
        return Change(added, outcomes, events, *counts), effects

    def _read_terms(self, name: str, checksum: str | None) -> _Terms:
        version, settings = version_or_champion(self._store, name, checksum), self._settings
        return _Terms(
            version.schema,
            settings.default_days_past_due or version.summary.certificate.default_days_past_due,
            horizon_of(version.summary, settings.outcome_horizon_days),
        )


def _definitions(loans: list[Serviced], terms: list[_Terms]) -> Definitions:
    starts = [started_at(loan.action, loan.decided_at, loan.reviewed_at) // DAY for loan in loans]
    horizons = np.ceil(np.array([known.horizon_days for known in terms], np.float64))
    default_days = np.array([known.default_days for known in terms], np.int64)
    return Definitions(
        np.array([loan.sequence for loan in loans], np.int64),
        default_days,
        np.nan_to_num(horizons + starts, nan=NEVER).astype(np.int64),
        horizons >= 2 * default_days,
    )


def _findings(was: Shown, now: Shown) -> list[tuple[int, _Finding, _Finding]]:
    """For the loans whose rows show an outcome, or did: the place, and the old and new finding."""
    places = np.flatnonzero((was.day < NEVER) | (now.day < NEVER))

    def listed(shown: Shown) -> list[_Finding]:
        return [
            _Finding(is_default, day if day < NEVER else None, None if math.isnan(loss) else loss)
            for is_default, day, loss in zip(*(c[places].tolist() for c in shown), strict=True)
        ]

    return list(zip(places.tolist(), listed(was), listed(now), strict=True))


def _next_outcome(
    loan: Serviced, schema: Schema, old: _Finding, found: _Finding, has_new_default: bool
) -> NewOutcome | None:
    """The report to add, if any. No row undoes a default that was reported as an outcome."""
    bad, good = schema.classes[BAD], schema.classes[1 - BAD]
    standing = outcome_class(schema, loan.outcome)
    label = STILL_OPEN if found.day is None else bad if found.is_default else good
    # Rows that showed a default stop doing so only when they are corrected.
    is_correction = standing == bad != label
    if found.is_default:
        if standing != bad and loan.is_corrected and old.is_default and not has_new_default:
            return None  # a person has undone it, and no row has said so since
    elif loan.outcome == NOT_BOOKED or (is_correction and not old.is_default):
        return None
    if label == STILL_OPEN:
        return NewOutcome(loan.sequence, label, None, None, is_correction) if standing else None
    is_kept = standing == label and found.loss == old.loss and loan.loss is not None
    loss = loan.loss if is_kept else found.loss
    if standing == label and found == old and loss == loan.loss:
        return None
    return NewOutcome(loan.sequence, label, (found.day or 0) * DAY, loss, is_correction)


def _counted_risk(loan: Serviced) -> float | None:
    """Only an automatic approval of what was asked counts. An erased one has lost its risk."""
    if loan.action != "approve" or takes_offer(loan.reply):
        return None
    risk: float | None = orjson.loads(loan.reply).get("probability_of_default")
    return risk


def _count(rows: AnyArray, sequence: Ints, decided_day: Ints, risk: Floats) -> ArrearsCounts:
    loan = sequence.searchsorted(rows["decision_sequence"])
    is_counted = ~np.isnan(risk[loan])
    rows, loan = rows[is_counted], loan[is_counted]
    day, days_past_due = (rows[name].astype(np.int64) for name in ("as_of", "days_past_due"))
    ends = rows["closed"], rows["charged_off"]
    return count_arrears(Reports(loan, decided_day[loan], risk[loan], day, days_past_due, *ends))
