"""Looks for the change to each application that moves its risk the farthest."""

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.features.encoding import OUT_OF_RANGE
from scarf_core.model import Model
from scarf_core.schema import BAD

SAFER, RISKIER = -1, 1
RANDOM_TRIES = 32
GREEDY_STEPS = (0.6, 0.3)  # as shares of the radius


def misstated(
    model: Model, rows: Floats, radii: Floats, towards: int, rng: np.random.Generator
) -> Floats:
    """Coded rows, each within its radius of the original. A search may miss the worst."""
    search = _Search(model, rows, radii, towards)
    shape, honest = (len(rows), int(model.movable.sum())), search.reached.copy()
    slopes = np.zeros(shape)
    for feature, axis in enumerate(np.eye(shape[1])):
        up, down = search.attempt(axis), search.attempt(-axis)
        slopes[:, feature] = np.where(up > down, 1, -1) * (np.maximum(up, down) - honest).clip(0)
    search.attempt(slopes)
    for _ in range(RANDOM_TRIES):
        search.attempt(rng.normal(size=shape) ** 3)
    for step in GREEDY_STEPS:
        for axis in np.eye(shape[1]):
            stride = step * radii[:, None] * axis
            search.attempt(search.moves + stride)
            search.attempt(search.moves - stride)
    return search.in_table_units(rows)


class _Search:
    """Keeps each row's best move so far, in rank-scaled units."""

    def __init__(self, model: Model, rows: Floats, radii: Floats, towards: int) -> None:
        self._family, self._radii, self._towards = model.family, radii[:, None], towards
        self._features = np.flatnonzero(model.movable).tolist()
        self._knots = [model.encoder.knots_of(feature) for feature in self._features]
        self._encoded, states = model.encoder.encode(rows)
        self._scaled = self._encoded[:, self._features]
        # A gap or a special code cannot move, and no value scores beyond the scale's ends.
        self._free = states[:, self._features] <= OUT_OF_RANGE
        lowest, highest = np.array([scores[[0, -1]] for _, scores in self._knots]).T
        self._room = lowest - self._scaled, highest - self._scaled
        self.moves = np.zeros(self._scaled.shape)
        self.reached = self._outcome(self.moves)

    def attempt(self, directions: Floats) -> Floats:
        """Moves the whole radius along each direction, and returns the signed risk reached."""
        has_room = np.where(directions < 0, *self._room) != 0
        moves = directions * (self._free & has_room)
        lengths = np.linalg.norm(moves, axis=1, keepdims=True)
        moves = (moves / np.maximum(lengths, 1e-100) * self._radii).clip(*self._room)
        reached = self._outcome(moves)
        better = reached > self.reached
        self.moves[better], self.reached[better] = moves[better], reached[better]
        return reached

    def in_table_units(self, rows: Floats) -> Floats:
        changed = rows.copy()
        for at, (values, scores) in enumerate(self._knots):
            moved = self.moves[:, at] != 0
            wanted = self._scaled[moved, at] + self.moves[moved, at]
            changed[moved, self._features[at]] = np.interp(wanted, scores, values)
        return changed

    def _outcome(self, moves: Floats) -> Floats:
        self._encoded[:, self._features] = self._scaled + moves
        return self._towards * self._family.predict(self._encoded).raw[:, BAD]
