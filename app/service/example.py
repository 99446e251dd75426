"""An application that a model accepts, for its documentation."""

import numpy as np

from scarf_core.model import Model

_PLAIN_AMOUNT = 1000.0


def example_features(model: Model) -> dict[str, str | float | None]:
    """The typical applicant against whom reasons are measured: medians and commonest levels."""
    schema, encoder = model.schema, model.encoder
    example: dict[str, str | float | None] = {}
    for position, feature in enumerate(schema.features):
        values, scores = encoder.knots_of(position)
        typical = model.reasons.encoded[position]
        if feature.kind == "number":
            example[feature.name] = _rounded(np.interp(typical, scores, values))
        elif feature.levels:
            example[feature.name] = feature.levels[int(values[np.abs(scores - typical).argmin()])]
        else:
            example[feature.name] = None
    for amount in schema.inputs[len(schema.features) :]:
        example[amount.name] = _rounded(
            min(max(_PLAIN_AMOUNT, encoder.lowest[-1]), encoder.highest[-1])
        )
    return example


def _rounded(value: float) -> float:
    short = float(f"{value:.6g}")
    return int(short) if short.is_integer() and abs(short) < 1e15 else short
