"""Puts reasons to decisions."""

from dataclasses import dataclass, replace

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.assessment import calibrated_scores
from scarf_core.decision import Decisions, apply_policy
from scarf_core.features.encoding import MISSING, OUT_OF_RANGE
from scarf_core.model import Model
from scarf_core.reasons import wording
from scarf_core.reasons.search import MOST_REASONS, rank_groups
from scarf_core.schema import GOOD

_GATE = (
    causes.INVALID_AMOUNT
    | causes.OUT_OF_RANGE
    | causes.TOO_MANY_MISSING
    | causes.UNUSUAL_INPUT
    | causes.UNFAMILIAR_GAPS
)


@dataclass(frozen=True)
class Reason:
    """`feature` is None for the stop switch, or when no feature counts against the applicant."""

    feature: str | None
    code: str
    text: str


_HALTED = Reason(None, "halted", wording.HALTED_TEXT)
_POLICY = Reason(None, "policy", wording.POLICY_TEXT)


class Explainer:
    """Gives every decline and referral up to four reasons, the most important first."""

    def __init__(self, model: Model) -> None:
        self._model = model
        schema, groups = model.schema, model.reasons.groups
        members = [[schema.positions[name] for name in group.features] for group in groups]
        self._members = np.array([np.isin(model.encoder.column_features, own) for own in members])
        self._first_members = np.array([*(own[0] for own in members), -1])
        self._joint = {group: np.array(own) for group, own in enumerate(members) if len(own) > 1}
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
        encoded, found_by_row = assessment.encoded[rows], verdicts.causes[rows]
        groups = rank_groups(model.family, encoded, model.reasons.encoded, self._members)
        if model.schema.is_binary:
            # Where the policy would approve, the applicant's risk is not why the case is referred.
            approvable = verdicts.proposed[rows] == GOOD
            groups[approvable & (found_by_row & causes.NOT_ROBUST == 0)] = -1
        for row, features, values, states, found, by_amount in zip(
            rows.tolist(),
            self._leading_features(groups, encoded).tolist(),
            encoded.tolist(),
            assessment.states[rows].tolist(),
            found_by_row.tolist(),
            self._turns_on_amount(decisions)[rows].tolist(),
            strict=True,
        ):
            own = [self._for_risk(feature, values, states) for feature in features if feature >= 0]
            if found & _GATE or by_amount:
                by_code: dict[str, Reason] = {}
                for reason in self._for_gate(found, values, states, by_amount) + own:
                    by_code.setdefault(reason.code, reason)
                own = list(by_code.values())
            if found & causes.HALTED:
                own.insert(0, _HALTED)
            reasons[row] = own[:MOST_REASONS] or [_POLICY]
        return reasons

    def _leading_features(self, groups: Ints, encoded: Floats) -> Ints:
        """For each group picked, the member whose own reset lowers the risk most. -1 stays."""
        model, leaders = self._model, self._first_members[groups]
        for group, features in self._joint.items():
            rows, places = np.nonzero(groups == group)
            if len(rows):
                members = model.encoder.column_features == features[:, None]
                best = rank_groups(model.family, encoded[rows], model.reasons.encoded, members, 1)
                # Where they matter only together, the one that differs most speaks for them.
                gaps = np.abs(encoded[rows] - model.reasons.encoded)[:, None] * members
                best = np.where(best[:, 0] >= 0, best[:, 0], gaps.sum(axis=2).argmax(axis=1))
                leaders[rows, places] = features[best]
        return leaders

    def _turns_on_amount(self, decisions: Decisions) -> Bools:
        """Which rows are held back, but would be approved for a loan of the typical amount."""
        model, raw_scores = self._model, decisions.assessment.raw_scores
        capped: Bools = raw_scores.gate & causes.RISK_LIMIT != 0
        capped &= decisions.verdicts.proposed == GOOD
        if not (model.layer.costs.per_loan and model.schema.is_binary):
            return capped
        amounts = np.full(len(raw_scores.raw), model.layer.costs.typical_amount)
        typical = calibrated_scores(model, replace(raw_scores, amounts=amounts, worst_raw=None))
        approvable = apply_policy(model.layer.policy, typical).proposed == GOOD
        return np.asarray(capped | approvable & (decisions.verdicts.proposed != GOOD))

    def _for_risk(self, feature: int, values: list[float], states: list[int]) -> Reason:
        reference = self._reference
        if states[feature] > OUT_OF_RANGE:
            return self._reason(feature, wording.STATE_TEXTS[states[feature]])
        if not self._comparable[feature]:
            return self._reason(feature, wording.DIFFERS_TEXT)
        higher = values[feature] > reference[feature]
        return self._reason(feature, wording.HIGHER_TEXT if higher else wording.LOWER_TEXT)

    def _for_gate(
        self, found: int, values: list[float], states: list[int], by_amount: bool
    ) -> list[Reason]:
        schema, severity = self._model.schema, self._model.severity
        ellipsoid = severity.ellipsoid
        named: list[tuple[int, str]] = []
        if found & causes.INVALID_AMOUNT and schema.amount:
            named.append((schema.positions[schema.amount], wording.INVALID_AMOUNT_TEXT))
        for cause, state, text in (
            (causes.OUT_OF_RANGE, OUT_OF_RANGE, wording.OUT_OF_RANGE_TEXT),
            (causes.TOO_MANY_MISSING, MISSING, wording.STATE_TEXTS[MISSING]),
        ):
            if found & cause:
                named += [(feature, text) for feature, own in enumerate(states) if own == state]
        if found & causes.UNFAMILIAR_GAPS and (weights := severity.gap_weights) is not None:
            weightiest = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()
            named += [(f, wording.STATE_TEXTS[MISSING]) for f in weightiest if states[f] == MISSING]
        if found & causes.UNUSUAL_INPUT:
            count = len(schema.features)
            observed = np.array(states[:count]) <= OUT_OF_RANGE
            offsets = np.where(observed, values[:count] - ellipsoid.centre, 0.0)
            shares = offsets * (ellipsoid.precision * offsets).sum(axis=1)
            named.append((int(shares.argmax()), wording.UNUSUAL_TEXT))
        if by_amount and schema.amount:
            named.append((schema.positions[schema.amount], wording.AMOUNT_TEXT))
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
