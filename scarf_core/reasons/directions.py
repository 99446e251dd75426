"""The direction in which each feature is adverse. A lender's text is given only on that side."""

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.model import Model
from scarf_core.schema import BAD

LEAST_Z = 2.0  # a weaker trend may be chance
SIMULATED_ROWS = 4000


def trends(encoded: Floats, has_value: Bools, risks: Floats) -> tuple[int, ...]:
    """For each feature, 1 if `risks` rise with it, -1 if they fall, and 0 if neither is clear.

    Each is taken alone, as a lender means "too high". With the others held still, a smaller loan
    at the same instalment is a dearer one, and the direction may turn.
    """
    found = []
    for feature, seen in enumerate(has_value.T):
        values, seen_risks = encoded[seen, feature], risks[seen]
        varies = len(seen_risks) and np.ptp(values) and np.ptp(seen_risks)
        z = np.corrcoef(values, seen_risks)[0, 1] * np.sqrt(len(seen_risks)) if varies else 0.0
        found.append(int(np.sign(z)) if abs(z) >= LEAST_Z else 0)
    return tuple(found)


def adverse_directions(model: Model) -> list[int]:
    """The declared direction, or else the trend. A category's levels are in order of risk."""
    schema = model.schema
    measured = model.reasons.trends or _simulated_trends(model)
    return [
        1 if feature.kind == "category" and schema.is_binary else feature.direction or trend
        for feature, trend in zip(schema.features, measured, strict=True)
    ]


def _simulated_trends(model: Model) -> tuple[int, ...]:
    """Release 1.0 stored no trends, but it stored the correlations to draw applicants from."""
    ellipsoid, features = model.severity.ellipsoid, len(model.schema.features)
    # NumPy promises that this generator never changes, so neither do the reasons.
    noise = np.random.RandomState(0).standard_normal((features, SIMULATED_ROWS))
    offsets = np.linalg.solve(np.linalg.cholesky(ellipsoid.precision).T, noise).T
    encoded = np.zeros((SIMULATED_ROWS, model.encoder.width))
    encoded[:, :features] = ellipsoid.centre + offsets
    raw = model.family.predict(encoded).raw
    risks = raw[:, BAD] if model.schema.is_binary else 1 - raw.max(axis=1)
    return trends(encoded, np.ones(offsets.shape, np.bool_), risks)
