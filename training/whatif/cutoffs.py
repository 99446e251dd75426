"""The `[cutoffs]` that decide a sample as some other policy does."""

import math
from dataclasses import replace

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.assessment import CalibratedScores
from scarf_core.decision import apply_policy
from scarf_core.model import Model
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.policy.cutoffs import Cutoffs
from scarf_core.schema import BAD, GOOD


def cutoffs_for(model: Model, scores: CalibratedScores) -> Cutoffs | None:
    """None if no cut-offs can, as where the amount moves them."""
    if not model.schema.is_binary:
        return None
    served, risks = apply_policy(model.layer.policy, scores), scores.expected.probabilities[:, BAD]
    low, high = (_edge(risks, side) for side in (served.proposed != GOOD, served.proposed == BAD))
    found = Cutoffs(min(low, high), high)
    return (
        found
        if np.array_equal(apply_policy(found.policy, scores).actions, served.actions)
        else None
    )


def declining_as(policy: CheapestPolicy, scores: CalibratedScores) -> float | None:
    """The `decline_from` that stands in for its declines. None if the costs alone choose them."""
    if policy.fixes_decline:
        return policy.decline_from
    if not (policy.decline_from or policy.referral_premium or policy.error_price):
        return None
    declined = apply_policy(replace(policy, approve_up_to=0.0), scores).proposed == BAD
    return _edge(scores.expected.probabilities[:, BAD], declined)


def _edge(risks: Floats, above: Bools) -> float:
    """The shortest decimal that is under the risks marked `above`, and over all lower ones."""
    high = float(risks[above].min(initial=1))
    low = float(risks[risks < high].max(initial=0))
    rounded = (math.floor(high * 10**digits) / 10**digits for digits in range(1, 11))
    return next((edge for edge in rounded if low < edge < high), high)
