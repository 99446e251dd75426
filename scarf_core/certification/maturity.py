"""The day to which the ages of a table's loans are counted."""

import time

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.errors import DataError

DAY_SECONDS = 86_400


def export_day(days: Floats, as_of: float | None, horizon_days: float) -> float:
    """The day on which the table was exported: `as_of`, or else the latest of `days`.

    Today would be wrong, since an old export lacks later defaults. All days count from 1970.
    """
    drawn = float(np.nanmax(days)) if as_of is None else as_of
    # A day's grace for time zones. One mistyped year would make every loan look old enough.
    if horizon_days and drawn >= time.time() // DAY_SECONDS + 2:
        raise DataError(
            f"The table cannot have been drawn on {np.datetime64(int(drawn), 'D')}, "
            f"{'its latest date' if as_of is None else 'which as_of gives'}, since that is in the "
            "future. Give the day on which it was drawn with --as-of."
        )
    return drawn
