"""The size of change that provably leaves a decision as it is."""

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.assessment import Assessment, Reading, judge, two_class
from scarf_core.families.base import Reach
from scarf_core.model import Model


def robust_radii(model: Model, assessment: Assessment, reach: Reach) -> Floats:
    """The largest of the family's radii within which the policy's own choice cannot change.

    As risk rises the policy goes from approve to refer to decline and never back, so a choice
    that holds at both bounds holds between them.
    """
    reading, steps = assessment.reading, len(reach.radii)
    risks = np.column_stack([reading.raw[:, -1], reach.lowest, reach.highest])
    rows = np.arange(len(risks)).repeat(risks.shape[1])
    amounts, severity, gate = reading.amounts[rows], reading.severity[rows], reading.gate[rows]
    trials = judge(model, Reading(two_class(risks.ravel()), amounts, severity, gate))
    chosen = model.rule.policy.choose(trials.prospects, severity, trials.may_approve)[0]
    same = chosen.reshape(risks.shape)[:, 1:] == chosen[:: risks.shape[1], None]
    held = np.logical_and.accumulate(same[:, :steps] & same[:, steps:], axis=1).sum(axis=1)
    return np.asarray(np.append(0.0, reach.radii)[held])
