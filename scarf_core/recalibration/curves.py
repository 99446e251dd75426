"""A new calibration where there are labels, and the old one where there are too few."""

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.calibration import Calibrator
from scarf_core.calibration_fit import fit_calibrator
from scarf_core.schema import BAD

EDGE_ROWS = 10  # a range with fewer labels than this beyond it counts as unobserved


def refit_calibrator(old: Calibrator, raw: Floats, labels: Ints) -> Calibrator:
    """The old curve's ends move only as far as they must to keep the whole from falling."""
    new = fit_calibrator(raw, labels)
    scores = np.sort(raw[:, [BAD]] if raw.shape[1] == 2 else raw, axis=0)
    lowest, highest = scores[EDGE_ROWS], scores[-1 - EDGE_ROWS]
    edges = [lowest - 1e-9, lowest, highest, highest + 1e-9]
    knots = np.unique(np.concatenate([old.knots, new.knots, *edges]))
    curves = []
    for before, after, low, high in zip(old.curves, new.curves, lowest, highest, strict=True):
        kept = np.interp(knots, old.knots, before)
        fitted = np.interp(knots.clip(low, high), new.knots, after)
        fitted = np.where(knots < low, np.minimum(kept, fitted), fitted)
        curves.append(np.where(knots > high, np.maximum(kept, fitted), fitted))
    return Calibrator(new.method, knots, np.maximum.accumulate(curves, axis=1))
