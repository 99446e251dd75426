"""Reasons for a declined applicant who is nowhere worse than the typical approved one."""

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.assessment import assess
from scarf_core.features.encoding import MISSING
from scarf_core.model import Model
from scarf_core.reasons import wording
from scarf_core.reasons.phrasebook import Phrasebook, Reason
from scarf_core.reasons.search import MOST_REASONS
from scarf_core.schema import BAD

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_LEAST_SHARE = 0.25  # of the largest gain, that a later reason must have


def weak_points(model: Model, row: Floats) -> list[Reason]:
    """The features in which another usual value would lower this coded row's risk most."""
    changes = []
    for at, feature in enumerate(model.schema.features):
        knots = model.encoder.knots_of(at)[0]
        if feature.kind == "number" and len(knots):
            knots = np.quantile(knots, _QUANTILES, method="nearest")
        changes += [(at, value) for value in knots.tolist()]
    trials = np.tile(row, (len(changes) + 1, 1))
    for trial, (at, value) in zip(trials[1:], changes, strict=True):
        trial[at] = value
    risks = assess(model, trials).raw_scores.raw[:, BAD]
    gains, phrasebook, found = risks[0] - risks[1:], Phrasebook(model), dict[str, Reason]()
    for place in np.argsort(-gains, kind="stable"):
        if gains[place] <= _LEAST_SHARE * max(gains.max(), 0):
            break
        at, better = changes[place]
        reason = phrasebook.worded(at, _template(model, at, row[at], better))
        found.setdefault(reason.code, reason)
    return list(found.values())[:MOST_REASONS]


def _template(model: Model, at: int, value: float, better: float) -> str:
    feature = model.schema.features[at]
    if np.isnan(value):
        return wording.STATE_TEXTS[MISSING]
    if value in feature.special_codes:
        return wording.NO_FIGURE_TEXT
    if feature.kind == "category" or feature.is_flag:
        return wording.RISKY_LEVEL_TEXT
    return wording.TOO_HIGH_TEXT if value > better else wording.TOO_LOW_TEXT
