"""What a model makes of some rows, before any policy acts on it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.costs import LARGEST_SUM, ExpectedCosts
from scarf_core.families.base import Prediction, Reach, two_class
from scarf_core.features.encoding import States
from scarf_core.features.gaps import GapCheck
from scarf_core.features.severity import Severity
from scarf_core.model import DecisionLayer, Model
from scarf_core.rules.rulebook import Checks
from scarf_core.schema import BAD, GOOD


@dataclass(frozen=True, eq=False)
class RawScores:
    """All that a decision layer needs of each row. `gate` holds what overrules any policy.

    `worst_raw` is the score at which an approval must still hold: the highest risk within the
    robustness budget, and behind any unfamiliar gaps. It is None where there is neither.
    """

    raw: Floats
    amounts: Floats
    severity: Floats
    gate: Ints
    worst_raw: Floats | None = None

    def take(self, rows: Ints | slice) -> "RawScores":
        worst = None if self.worst_raw is None else self.worst_raw[rows]
        return RawScores(
            self.raw[rows], self.amounts[rows], self.severity[rows], self.gate[rows], worst
        )

    def without_rules(self) -> "RawScores":
        return replace(self, gate=self.gate & ~causes.OF_RULES)

    def check(self) -> None:
        require_array("raw", self.raw, np.float64, None, None)
        require_array("amounts", self.amounts, np.float64, len(self.raw))
        require_array("severity", self.severity, np.float64, len(self.raw))
        require_array("gate", self.gate, np.int64, len(self.raw))
        require_within("an amount", self.amounts, low=0, high=LARGEST_SUM)
        require_within("a severity", self.severity, low=-1e30, high=1e30)
        if self.worst_raw is not None:
            require_array("worst_raw", self.worst_raw, np.float64, *self.raw.shape)


@dataclass(frozen=True, eq=False)
class CalibratedScores:
    """Raw scores under one model's calibration, costs and vetoes. `worst` is at `worst_raw`."""

    raw_scores: RawScores
    expected: ExpectedCosts
    may_approve: Bools
    worst: "CalibratedScores | None"

    def __len__(self) -> int:
        return len(self.raw_scores.raw)

    @property
    def raw(self) -> Floats:
        return self.raw_scores.raw

    @property
    def amounts(self) -> Floats:
        return self.raw_scores.amounts

    @property
    def gate(self) -> Ints:
        return self.raw_scores.gate


class Gaps(NamedTuple):
    """Which cells (n, features) are unfamiliar gaps, and the scores had they gone unchecked."""

    cells: Bools
    unchecked: RawScores


@dataclass(frozen=True, eq=False)
class Assessment(CalibratedScores):
    """The scores and the inputs behind them, for replies, reasons and the monitor."""

    encoded: Floats
    states: States
    severity: Severity
    reach: Reach | None
    checks: Checks | None = None  # with a credit policy
    gaps: Gaps | None = None  # if any row has one


def assess(model: Model, rows: Floats, prediction: Prediction | None = None) -> Assessment:
    """Assess coded rows. Training passes its cross-fitted `prediction` for the tuning rows."""
    require(rows.shape[1:] == (len(model.schema.inputs),), "rows of the wrong width")
    rows = model.formulas.fill(rows)
    encoded, states = model.encoder.encode(rows)
    raw, disagreement = prediction or model.family.predict(encoded)
    severity = model.severity.measure(encoded, states, disagreement)
    amounts, gate = np.zeros(len(rows)), severity.gate
    if model.schema.amount is not None:
        amounts = rows[:, model.schema.positions[model.schema.amount]]
        usable = (amounts >= 0) & (amounts <= LARGEST_SUM)
        amounts = np.where(usable, amounts, model.layer.costs.typical_amount)
        gate = gate | np.where(usable, 0, causes.INVALID_AMOUNT)
    reach = worst_raw = checks = gaps = None
    if model.rulebook is not None:
        checks = model.rulebook.check(rows)
        gate = gate | model.rulebook.gate(rows, checks)
    if model.robustness is not None:
        reach = model.reach(encoded)
        highest = reach.highest_within(model.robustness.budget)
        # The family was fitted on the tuning rows, so the bound is moved to their held-out scores.
        if prediction is not None:
            highest = highest + (raw - model.family.predict(encoded).raw)[:, BAD]
        worst_raw = two_class(highest)
    raw_scores = RawScores(raw, amounts, severity.total, gate, worst_raw)
    if model.gaps and (cells := model.gaps.find(model.encoder, rows, encoded)) is not None:
        gaps, gappy = Gaps(cells, raw_scores), cells.any(axis=1)
        hidden = _hidden_risks(model, model.gaps, rows[gappy], cells[gappy])
        if prediction is not None:  # moved to the held-out scores, as the bound is
            hidden += (raw[gappy] - model.family.predict(encoded[gappy]).raw)[:, BAD]
        highest = (raw if worst_raw is None else worst_raw)[:, BAD].copy()
        highest[gappy] = np.maximum(highest[gappy], hidden)
        raw_scores = replace(raw_scores, worst_raw=two_class(highest))
    if model.support is not None:
        # A gap may hide the very value for which such applicants were turned away.
        unlike = model.support.excludes(encoded) | (gaps is not None and gaps.cells.any(axis=1))
        raw_scores = replace(raw_scores, gate=gate | unlike * causes.STOPPED_BY_ANCESTOR)
    found = calibrated_scores(model, raw_scores)
    return Assessment(
        found.raw_scores,
        found.expected,
        found.may_approve,
        found.worst,
        encoded,
        states,
        severity,
        reach,
        checks,
        gaps,
    )


def _hidden_risks(model: Model, check: GapCheck, rows: Floats, cells: Bools) -> Floats:
    """The highest raw risk that the gaps might hide, within any robustness budget."""
    encode = model.encoder.encode
    filled, risks = check.at_worst(
        rows, cells, lambda trials: model.family.predict(encode(trials)[0]).raw[:, BAD]
    )
    if model.robustness is None:
        return risks
    return model.reach(encode(filled)[0]).highest_within(model.robustness.budget)


def calibrated_scores(model: Model, raw_scores: RawScores) -> CalibratedScores:
    layers = (model.layer, *model.vetoes)
    if caps := [layer.amount_cap for layer in layers if layer.amount_cap is not None]:
        capped = np.where(raw_scores.amounts > min(caps), causes.RISK_LIMIT, 0)
        raw_scores = replace(raw_scores, gate=raw_scores.gate | capped)
    allowed = np.ones(len(raw_scores.raw), np.bool_)
    if model.vetoes or model.support:
        allowed = raw_scores.gate & causes.STOPPED_BY_ANCESTOR == 0
    for veto in model.vetoes:
        allowed = (
            veto.policy.choose(_expected(veto, raw_scores), raw_scores.severity, allowed)[0] == GOOD
        )
    worst = None
    if raw_scores.worst_raw is not None:
        at_worst = RawScores(
            raw_scores.worst_raw, raw_scores.amounts, raw_scores.severity, raw_scores.gate
        )
        worst = calibrated_scores(model, at_worst)
    return CalibratedScores(raw_scores, _expected(model.layer, raw_scores), allowed, worst)


def _expected(layer: DecisionLayer, raw_scores: RawScores) -> ExpectedCosts:
    return layer.costs.expected(layer.calibrator.apply(raw_scores.raw), raw_scores.amounts)


def robust_radii(model: Model, assessment: Assessment, reach: Reach) -> Floats:
    """The largest of the family's radii within which the policy's own choice cannot change.

    As risk rises the policy goes from approve to refer to decline and never back, so a choice
    that holds at both bounds holds between them.
    """
    raw_scores, steps = assessment.raw_scores, len(reach.radii)
    risks = np.column_stack([raw_scores.raw[:, -1], reach.lowest, reach.highest])
    rows = np.arange(len(risks)).repeat(risks.shape[1])
    varied = replace(raw_scores.take(rows), raw=two_class(risks.ravel()), worst_raw=None)
    trials = calibrated_scores(model, varied)
    chosen = model.layer.policy.choose(trials.expected, varied.severity, trials.may_approve)[0]
    same = chosen.reshape(risks.shape)[:, 1:] == chosen[:: risks.shape[1], None]
    held = np.logical_and.accumulate(same[:, :steps] & same[:, steps:], axis=1).sum(axis=1)
    return np.asarray(np.append(0.0, reach.radii)[held])
