"""Works out the typical applicant against whom reasons are measured, and the reasons' names."""

from collections.abc import Mapping, Sequence

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.errors import SettingsError
from scarf_core.model import Label, ReasonGroup
from scarf_core.schema import Schema
from scarf_core.spelling import suggestion, text_key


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


def resolve_labels(schema: Schema, given: Mapping[str, str]) -> tuple[Label, ...]:
    """A key is a column's name, or `name=level`. The credit policy may name any column."""
    names, features = schema.columns, {feature.name: feature for feature in schema.features}
    known = {name.casefold(): name for name in names} | {name: name for name in names}
    labels: dict[tuple[str, str | None], Label] = {}
    for key, text in given.items():
        written, level = key, None
        if "=" in key and key.casefold() not in known:
            written, level = (part.strip() for part in key.split("=", 1))
        if (name := known.get(written) or known.get(written.casefold())) is None:
            raise SettingsError(
                f"[labels] names {written!r}, which is not a column that an application can have."
                + suggestion(written, names)
            )
        if not text.strip():
            raise SettingsError(f"The label of {key!r} is empty. Write one, or remove it.")
        level = level if level is None else text_key(level)
        if level is not None and name in features and level not in features[name].levels:
            raise SettingsError(
                f"[labels] names {key!r}, but {name!r} has no such category."
                + suggestion(level, features[name].levels)
            )
        if (name, level) in labels:
            raise SettingsError(f"[labels] names {key!r} twice, in two spellings. Keep one.")
        labels[name, level] = Label(name, level, text.strip())
    return tuple(labels.values())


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
