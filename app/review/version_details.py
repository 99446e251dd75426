"""What the console needs of a version to show its cases."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from model_store.version import Outline
from scarf_core.arrays import Floats
from scarf_core.costs import Costs
from scarf_core.reasons.wording import readable
from scarf_core.rules.rulebook import Rule
from scarf_core.schema import Feature, Schema


@dataclass(frozen=True, eq=False)
class CaseColumn:
    """`feature` is None for one that neither the model nor a rule reads.

    `codes` are those of the reasons that rest on it. `scale` is the encoder's knots and scores.
    `typical` is NaN if the typical applicant has a gap there, and None if it cannot be told.
    """

    label: str
    level_labels: Mapping[str, str] = field(default_factory=dict)
    feature: Feature | None = None
    is_protected: bool = False
    codes: Collection[str] = ()
    typical: str | float | None = None
    scale: tuple[Floats, Floats] | None = None

    @property
    def is_read(self) -> bool:
        return self.scale is not None

    def gap_of(self, value: float) -> float | None:
        """How far a number is over the typical one, in standard deviations of the rank scale."""
        if self.feature is None or self.scale is None or not isinstance(self.typical, float):
            return None
        if math.isnan(self.typical) or {value, self.typical} & set(self.feature.special_codes):
            return None
        score, typical = np.interp([value, self.typical], *self.scale).tolist()
        return float(score - typical)


@dataclass(frozen=True, eq=False)
class VersionDetails:
    """`approvals_bad_rate` is that of automatic approvals among the test rows."""

    schema: Schema
    columns: dict[str, CaseColumn]
    rules: dict[str, Rule]
    costs: Costs
    approvals_bad_rate: float | None

    @classmethod
    def of(cls, version: Outline, shown: Collection[str] | None = None) -> Self:
        test = version.summary.test
        rules = {rule.code: rule for rule in version.layer.credit_policy.rules}
        bad_rate = test.rates.get("bad_rate") if test else None
        estimate = bad_rate.estimate if bad_rate else None
        columns = {n: c for n, c in _columns(version).items() if shown is None or n in shown}
        return cls(version.schema, columns, rules, version.layer.costs, estimate)


def _columns(version: Outline) -> dict[str, CaseColumn]:
    schema = version.schema
    labels: dict[str, dict[str | None, str]] = {name: {} for name in schema.columns}
    for label in version.reasons.labels:
        labels.setdefault(label.feature, {})[label.level] = label.text
    groups = {name: group.code for group in version.reasons.groups for name in group.features}
    columns = {}
    for name in schema.columns:
        at = schema.positions.get(name)
        columns[name] = CaseColumn(
            label=labels[name].get(None) or readable(name),
            level_labels={level: text for level, text in labels[name].items() if level is not None},
            feature=None if at is None else schema.inputs[at],
            is_protected=name in schema.protected,
            codes=(groups.get(name, name),),
        )
    for at, feature in enumerate(schema.features):
        typical, scale = _typical_value(version, at), version.encoder.knots_of(at)
        columns[feature.name] = replace(columns[feature.name], typical=typical, scale=scale)
    return columns


def _typical_value(version: Outline, position: int) -> str | float | None:
    """A version stores its typical applicant encoded, with a flag for a special code or a gap."""
    encoder, encoded = version.encoder, version.reasons.encoded
    feature = version.schema.features[position]
    for at in range(*encoder.code_starts[position : position + 2]):
        if encoded[encoder.code_columns[at]]:
            return float(encoder.codes[at])
    if (gap := encoder.gap_columns[position]) >= 0 and encoded[gap]:
        return math.nan
    knots, scores = encoder.knots_of(position)
    if feature.kind == "number":  # rounded, since between knots it is not exact
        return float(f"{np.interp(encoded[position], scores, knots):.9g}")
    alike = knots[scores == encoded[position]]
    return feature.levels[int(alike[0])] if len(alike) == 1 and feature.levels else None
