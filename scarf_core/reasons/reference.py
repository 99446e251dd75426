"""Works out the typical applicant against whom reasons are measured, and the reasons' groups."""

from collections.abc import Sequence

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.errors import SettingsError
from scarf_core.model import ReasonGroup
from scarf_core.schema import Schema
from scarf_core.spelling import suggestion


def complete_groups(schema: Schema, given: Sequence[ReasonGroup]) -> tuple[ReasonGroup, ...]:
    """The user's groups, then one for each feature that they leave out."""
    free = {feature.name.casefold(): feature.name for feature in schema.features}
    known = dict(free)
    groups = []
    for group in given:
        members = []
        for name in group.features:
            if name.casefold() not in known:
                raise SettingsError(
                    f"Reason {group.code!r} names {name!r}, which is not a feature of the model."
                    + suggestion(name, known.values())
                )
            if name.casefold() not in free:
                raise SettingsError(f"Feature {name!r} is in two reasons. Keep it in one.")
            members.append(free.pop(name.casefold()))
        groups.append(ReasonGroup(group.code, tuple(members), group.text))
    return (*groups, *(ReasonGroup(name, (name,)) for name in free.values()))


def typical_applicant(schema: Schema, rows: Floats) -> Floats:
    """One coded row: the median of each number and the commonest level of each category.

    A gap or special code stands in where it is commoner than any amount at all.
    """
    typical = np.empty((1, rows.shape[1]))
    for position, feature in enumerate(schema.inputs):
        column = rows[:, position]
        is_amount = ~np.isnan(column) & ~np.isin(column, feature.special_codes)
        if feature.kind == "category":
            is_amount[:] = False
        states, counts = np.unique(column[~is_amount], return_counts=True)
        if is_amount.sum() >= counts.max(initial=0):
            typical[0, position] = np.quantile(column[is_amount], 0.5, method="lower")
        else:
            typical[0, position] = states[counts.argmax()]
    return typical
