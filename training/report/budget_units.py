"""What the robustness budget allows in each covered feature's own units."""

from typing import NamedTuple

import numpy as np

from scarf_core.formats import number
from scarf_core.model import Model

QUARTILE = 0.6745  # of a standard normal, which the rank scale follows


class Leeway(NamedTuple):
    """How far a typical value may move. None means any distance: the rank scale ends there."""

    value: float
    down: float | None
    up: float | None

    def in_words(self) -> tuple[str, str]:
        down, up = ("any amount" if by is None else _plain(by, 2) for by in (self.down, self.up))
        return _plain(self.value, 4), f"down {down}, up {up}"


def budget_in_own_units(model: Model) -> dict[str, list[Leeway]]:
    """At up to three typical values, with the whole budget spent on that one feature."""
    if model.robustness is None:
        return {}
    return {
        model.schema.features[feature].name: _leeways(model, feature, model.robustness.budget)
        for feature in np.flatnonzero(model.movable).tolist()
    }


def _leeways(model: Model, feature: int, budget: float) -> list[Leeway]:
    values, scores = model.encoder.knots_of(feature)
    typical = model.encoder.fills[feature] + np.array([-QUARTILE, 0, QUARTILE])
    nearest = values[np.abs(scores - typical[:, None]).argmin(axis=1)]
    leeways = []
    for value in sorted({float(f"{value:.4g}") for value in nearest}):
        score = np.interp(value, values, scores)
        low, high = np.interp([score - budget, score + budget], scores, values).tolist()
        down = None if score - budget <= scores[0] else value - low
        leeways.append(Leeway(value, down, None if score + budget >= scores[-1] else high - value))
    return leeways


def _plain(value: float, digits: int) -> str:
    return number(float(f"{value:.{digits}g}"))
