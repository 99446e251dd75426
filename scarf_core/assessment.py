"""What a model makes of some rows, before any policy acts on it."""

from dataclasses import dataclass

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.costs import LARGEST_SUM, Prospects
from scarf_core.encoding import States
from scarf_core.families.base import Prediction
from scarf_core.model import Model, Rule
from scarf_core.schema import GOOD
from scarf_core.severity import Severity


@dataclass(frozen=True, eq=False)
class Assessment:
    """One entry for each row. `gate` holds the causes that refer it whatever the policy says."""

    encoded: Floats
    states: States
    raw: Floats
    amounts: Floats
    prospects: Prospects
    severity: Severity
    gate: Ints
    may_approve: Bools
    worst: Prospects | None = None  # at the highest risk within the robustness budget

    def __len__(self) -> int:
        return len(self.raw)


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
    return Assessment(
        encoded=encoded,
        states=states,
        raw=raw,
        amounts=amounts,
        prospects=prospects_of(model.rule, raw, amounts),
        severity=severity,
        gate=gate,
        may_approve=not_vetoed(model, raw, amounts, severity.total),
    )


def prospects_of(rule: Rule, raw: Floats, amounts: Floats) -> Prospects:
    return rule.costs.prospects(rule.calibrator.apply(raw), amounts)


def not_vetoed(model: Model, raw: Floats, amounts: Floats, severity: Floats) -> Bools:
    allowed = np.ones(len(raw), np.bool_)
    for rule in model.vetoes:
        allowed = rule.policy.choose(prospects_of(rule, raw, amounts), severity, allowed)[0] == GOOD
    return allowed
