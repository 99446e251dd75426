"""What a model makes of some rows, before any policy acts on it."""

from dataclasses import dataclass

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Bools, Floats, Ints, require_array, require_within
from scarf_core.costs import LARGEST_SUM, Prospects
from scarf_core.encoding import States
from scarf_core.families.base import Prediction, Reach
from scarf_core.model import Model, Rule
from scarf_core.schema import BAD, GOOD
from scarf_core.severity import Severity


@dataclass(frozen=True, eq=False)
class Reading:
    """All that a rule needs of each row. `gate` holds causes that refer it in any case.

    `worst_raw` is the score at the highest risk within the robustness budget, if there is one.
    """

    raw: Floats
    amounts: Floats
    severity: Floats
    gate: Ints
    worst_raw: Floats | None = None

    def first(self, rows: int) -> "Reading":
        worst = None if self.worst_raw is None else self.worst_raw[:rows]
        return Reading(
            self.raw[:rows], self.amounts[:rows], self.severity[:rows], self.gate[:rows], worst
        )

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
class Judgement:
    """A reading under one model's calibration, costs and vetoes. `worst` is at `worst_raw`."""

    reading: Reading
    prospects: Prospects
    may_approve: Bools
    worst: "Judgement | None"

    def __len__(self) -> int:
        return len(self.reading.raw)

    @property
    def raw(self) -> Floats:
        return self.reading.raw

    @property
    def amounts(self) -> Floats:
        return self.reading.amounts

    @property
    def gate(self) -> Ints:
        return self.reading.gate


@dataclass(frozen=True, eq=False)
class Assessment(Judgement):
    """With what lies behind the reading, for replies, reasons and the monitor."""

    encoded: Floats
    states: States
    severity: Severity
    reach: Reach | None


def assess(model: Model, rows: Floats, prediction: Prediction | None = None) -> Assessment:
    """Assess coded rows. Training passes its cross-fitted `prediction` for the tuning rows."""
    encoded, states = model.encoder.encode(rows)
    raw, disagreement = prediction or model.family.predict(encoded)
    severity = model.severity.measure(encoded, states, disagreement)
    amounts, gate = np.zeros(len(rows)), severity.gate
    if model.schema.amount is not None:
        amounts = rows[:, model.schema.positions[model.schema.amount]]
        usable = (amounts >= 0) & (amounts <= LARGEST_SUM)
        amounts = np.where(usable, amounts, model.rule.costs.typical_amount)
        gate = gate | np.where(usable, 0, causes.INVALID_AMOUNT)
    reach = worst_raw = None
    if model.robustness is not None:
        reach = model.reach(encoded)
        highest = reach.highest[:, np.searchsorted(reach.radii, model.robustness.budget)]
        if (
            prediction is not None
        ):  # the bound knows the tuning rows, so only its width carries over
            highest = highest + (raw - model.family.predict(encoded).raw)[:, BAD]
        worst_raw = two_class(highest)
    found = judge(model, Reading(raw, amounts, severity.total, gate, worst_raw))
    return Assessment(
        found.reading,
        found.prospects,
        found.may_approve,
        found.worst,
        encoded,
        states,
        severity,
        reach,
    )


def judge(model: Model, reading: Reading) -> Judgement:
    allowed = np.ones(len(reading.raw), np.bool_)
    for veto in model.vetoes:
        allowed = (
            veto.policy.choose(_prospects(veto, reading), reading.severity, allowed)[0] == GOOD
        )
    worst = None
    if reading.worst_raw is not None:
        at_worst = Reading(reading.worst_raw, reading.amounts, reading.severity, reading.gate)
        worst = judge(model, at_worst)
    return Judgement(reading, _prospects(model.rule, reading), allowed, worst)


def two_class(risks: Floats) -> Floats:
    """Raw scores (n, 2) from those of the bad class."""
    raw = np.empty((len(risks), 2))
    raw[:, GOOD], raw[:, BAD] = 1 - risks, risks
    return raw


def _prospects(rule: Rule, reading: Reading) -> Prospects:
    return rule.costs.prospects(rule.calibrator.apply(reading.raw), reading.amounts)
