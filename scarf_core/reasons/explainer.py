"""Puts reasons to decisions."""

from dataclasses import dataclass

import numpy as np

from scarf_core import causes
from scarf_core.decision import Decisions
from scarf_core.encoding import MISSING, OUT_OF_RANGE
from scarf_core.model import Model
from scarf_core.reasons import wording
from scarf_core.reasons.search import MOST_REASONS, rank_groups
from scarf_core.schema import GOOD

_GATE = causes.INVALID_AMOUNT | causes.OUT_OF_RANGE | causes.TOO_MANY_MISSING | causes.UNUSUAL_INPUT


@dataclass(frozen=True)
class Reason:
    """`feature` is None only when no feature counts against the applicant."""

    feature: str | None
    code: str
    text: str


class Explainer:
    """Gives every decline and referral up to four reasons, the most important first."""

    def __init__(self, model: Model) -> None:
        self._model = model
        schema, groups = model.schema, model.reasons.groups
        self._features = [[schema.positions[name] for name in group.features] for group in groups]
        self._members = np.array(
            [np.isin(model.encoder.column_features, features) for features in self._features]
        )
        self._groups = {name: group for group in groups for name in group.features}
        self._reference: list[float] = model.reasons.encoded.tolist()
        # A comparison of size needs a number on both sides.
        flagged = model.encoder.column_features[len(schema.features) :][
            model.reasons.encoded[len(schema.features) :] != 0
        ]
        self._comparable = [
            feature.kind == "number" and position not in flagged
            for position, feature in enumerate(schema.features)
        ]
        self._issued: dict[tuple[int, str], Reason] = {}

    def explain(self, decisions: Decisions) -> list[list[Reason]]:
        model, assessment, verdicts = self._model, decisions.assessment, decisions.verdicts
        adverse = verdicts.actions != GOOD if model.schema.is_binary else verdicts.causes != 0
        rows = adverse.nonzero()[0]
        reasons: list[list[Reason]] = [[] for _ in range(len(assessment))]
        if not len(rows):
            return reasons
        encoded = assessment.encoded[rows]
        picks = rank_groups(model.family, encoded, model.reasons.encoded, self._members)
        for row, groups, values, states, found in zip(
            rows.tolist(),
            picks.tolist(),
            encoded.tolist(),
            assessment.states[rows].tolist(),
            verdicts.causes[rows].tolist(),
            strict=True,
        ):
            own = [self._for_group(group, values, states) for group in groups if group >= 0]
            if found & _GATE:
                by_code: dict[str, Reason] = {}
                for reason in self._for_gate(found, values, states) + own:
                    by_code.setdefault(reason.code, reason)
                own = list(by_code.values())[:MOST_REASONS]
            reasons[row] = own or [_without_feature(found)]
        return reasons

    def _for_group(self, group: int, values: list[float], states: list[int]) -> Reason:
        reference, features = self._reference, self._features[group]
        feature = features[0]
        if len(features) > 1:
            feature = max(features, key=lambda f: abs(values[f] - reference[f]))
        if states[feature] > OUT_OF_RANGE:
            return self._reason(feature, wording.STATE_TEXTS[states[feature]])
        if not self._comparable[feature]:
            return self._reason(feature, wording.DIFFERS_TEXT)
        higher = values[feature] > reference[feature]
        return self._reason(feature, wording.HIGHER_TEXT if higher else wording.LOWER_TEXT)

    def _for_gate(self, found: int, values: list[float], states: list[int]) -> list[Reason]:
        schema, ellipsoid = self._model.schema, self._model.severity.ellipsoid
        named: list[tuple[int, str]] = []
        if found & causes.INVALID_AMOUNT and schema.amount:
            named.append((schema.positions[schema.amount], wording.INVALID_AMOUNT_TEXT))
        for cause, state, text in (
            (causes.OUT_OF_RANGE, OUT_OF_RANGE, wording.OUT_OF_RANGE_TEXT),
            (causes.TOO_MANY_MISSING, MISSING, wording.STATE_TEXTS[MISSING]),
        ):
            if found & cause:
                named += [(feature, text) for feature, own in enumerate(states) if own == state]
        if found & causes.UNUSUAL_INPUT:
            count = len(schema.features)
            observed = np.array(states[:count]) <= OUT_OF_RANGE
            offsets = np.where(observed, values[:count] - ellipsoid.centre, 0.0)
            shares = offsets * (ellipsoid.precision * offsets).sum(axis=1)
            named.append((int(shares.argmax()), wording.UNUSUAL_TEXT))
        return [self._reason(feature, text) for feature, text in named]

    def _reason(self, feature: int, template: str) -> Reason:
        if reason := self._issued.get((feature, template)):
            return reason
        schema = self._model.schema
        name = schema.inputs[feature].name
        group = self._groups.get(name)
        peer = "approved applicant" if schema.is_binary else "case"
        text = template.format(name=wording.readable(name), peer=peer)
        # The lender's text describes an adverse value, so it would be untrue of a gap.
        if group and group.text and "{peer}" in template:
            text = group.text
        reason = self._issued[feature, template] = Reason(name, group.code if group else name, text)
        return reason


def _without_feature(found: int) -> Reason:
    if found & causes.HALTED:
        return Reason(None, "halted", wording.HALTED_TEXT)
    return Reason(None, "policy", wording.POLICY_TEXT)
