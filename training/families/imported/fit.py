"""Takes a lender's model as it is. Every fitting row tunes, since none of them fitted it."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from scarf_core.arrays import Floats, Ints
from scarf_core.errors import DataError, SettingsError
from scarf_core.families import IMPORTED
from scarf_core.families.base import BinnedFamily
from scarf_core.schema import BAD, GOOD, Schema
from training.data import LoanTable
from training.data.models.base import Reading
from training.families.base import FittedFamily, FittingRows, Progress, silent
from training.settings import Settings

LEAST_Z = 2.0  # standard errors by which outcomes must follow the score, to show which way it runs
WEIGHED_ROWS = 2000


def settings_for(table: LoanTable, settings: Settings) -> Settings:
    if table.imported is None:
        if settings.family == IMPORTED:
            raise SettingsError("Give the file of the model to import with --model.")
        return settings
    if settings.preset or settings.robust_budget or settings.family not in (None, IMPORTED):
        raise SettingsError(
            "--model is served as it is, so it takes no family, preset or robust_budget."
        )
    return replace(settings, family=IMPORTED)


def fit(data: FittingRows, settings: Settings, progress: Progress = silent) -> FittedFamily:
    assert data.imported is not None
    reading = data.imported.reading
    binned = reading.bins.of(data.rows)
    slope, intercept = _log_odds_line(reading.scores(binned), data.labels)
    _check_directions(data.schema, reading, 1 if slope > 0 else -1)
    family, rows = reading.family(slope, intercept), np.arange(len(binned))
    shares = _shares(family, binned[:WEIGHED_ROWS])
    return FittedFamily(family, rows, family.predict(binned), {}, shares, reading.bins)


def _log_odds_line(scores: Floats, labels: Ints) -> tuple[float, float]:
    """A model may score repayment or default, and no file says which."""
    middle, spread = scores.mean(), scores.std()
    lean = np.corrcoef(scores, labels)[0, 1] * np.sqrt(len(labels)) if spread else 0.0
    if abs(lean) < LEAST_Z:
        raise DataError(
            f"On the {len(labels):,} loans that tune it, the model's score says nothing of who "
            "defaults. Check that it was made for this outcome, or give more loans."
        )
    line = LogisticRegression().fit((scores[:, None] - middle) / spread, labels)
    slope = float(line.coef_[0, 0] / spread)
    return slope, float(line.intercept_[0] - slope * middle)


def _check_directions(schema: Schema, reading: Reading, sign: int) -> None:
    for at, feature in enumerate(schema.features):
        if feature.direction and -sign * feature.direction in reading.moves(at):
            key = "riskier_when_higher" if feature.direction > 0 else "safer_when_higher"
            raise SettingsError(
                f"{key} names {feature.name!r}, but the model cannot be shown to keep that "
                "direction. Remove it, or fit the model again with that constraint."
            )


def _shares(family: BinnedFamily, binned: Floats) -> Floats:
    """Of the log odds by which applicants differ from one in the middle."""
    middle = np.quantile(binned, 0.5, axis=0, method="lower")
    weights = np.abs([family.attribution(middle, at)(binned) for at in (GOOD, BAD)]).sum(
        axis=(0, 1)
    )
    return np.asarray(weights / (weights.sum() or 1.0))
