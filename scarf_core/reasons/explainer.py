"""Finds the reasons for each decision."""

from dataclasses import replace
from typing import cast

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Bools, Floats
from scarf_core.assessment import Assessment, calibrated_scores
from scarf_core.decision import Decisions, apply_policy
from scarf_core.families.base import ExplainedFamily
from scarf_core.features.encoding import MISSING, OUT_OF_RANGE
from scarf_core.model import Model
from scarf_core.reasons import wording
from scarf_core.reasons.phrasebook import HALTED, POLICY, Phrasebook, Reason
from scarf_core.reasons.search import LEAST_HARM, MOST_REASONS, leading_features
from scarf_core.schema import GOOD

_GATE = (
    causes.INVALID_AMOUNT
    | causes.OUT_OF_RANGE
    | causes.TOO_MANY_MISSING
    | causes.UNUSUAL_INPUT
    | causes.UNFAMILIAR_GAPS
)


class Explainer:
    """Gives every decline and referral up to four reasons, the most important first."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._phrasebook = Phrasebook(model)
        typical, hoped = model.reasons.encoded, GOOD
        if not model.schema.is_binary:  # what counts is what sets the case apart from a typical one
            hoped = int(model.family.predict(typical[None].copy()).raw.argmax())
        self._attribute = cast(ExplainedFamily, model.family).attribution(typical, hoped)
        groups = {
            name: at for at, group in enumerate(model.reasons.groups) for name in group.features
        }
        self._feature_groups = np.array([groups[feature.name] for feature in model.schema.features])

    def explain(self, decisions: Decisions) -> list[list[Reason]]:
        model, assessment, result = self._model, decisions.assessment, decisions.result
        found_by_row = result.causes.tolist()
        reasons: list[list[Reason]] = [[] for _ in found_by_row]
        if model.schema.is_binary:
            rows = [row for row, action in enumerate(result.actions.tolist()) if action != GOOD]
            # Where the policy would approve, the applicant's risk is not why the case is referred.
            proposed = result.proposed.tolist()
            by_risk = causes.NOT_ROBUST | causes.BRAKE
            risky = [r for r in rows if proposed[r] != GOOD or found_by_row[r] & by_risk]
        else:
            rows = risky = [row for row, found in enumerate(found_by_row) if found]
        if not rows:
            return reasons
        leaders = dict(zip(risky, self._leading_features(assessment.encoded, risky), strict=True))
        amount_matters = self._turns_on_amount(decisions) if model.schema.amount else None
        for row in rows:
            values, states = assessment.encoded[row].tolist(), assessment.states[row].tolist()
            features, found = leaders.get(row, ()), found_by_row[row]
            by_amount = amount_matters is not None and bool(amount_matters[row])
            given = [self._phrasebook.for_risk(f, values[f], states[f]) for f in features if f >= 0]
            if found & _GATE or by_amount:
                by_code: dict[str, Reason] = {}
                gaps = self._gaps(assessment, row) if found & causes.UNFAMILIAR_GAPS else []
                for reason in self._for_gate(found, values, states, gaps, by_amount) + given:
                    by_code.setdefault(reason.code, reason)
                given = list(by_code.values())
            if found & causes.HALTED:
                given.insert(0, HALTED)
            reasons[row] = given[:MOST_REASONS] or [POLICY]
        return reasons

    def _leading_features(self, encoded: Floats, rows: list[int]) -> list[list[int]]:
        harms, owners = self._attribute(encoded.take(rows, 0)), self._model.encoder.column_features
        leaders: list[list[int]] = leading_features(harms, owners, self._feature_groups).tolist()
        return leaders

    def _turns_on_amount(self, decisions: Decisions) -> Bools:
        """Which rows are held back, but would be approved for a loan of the typical amount."""
        model, raw_scores = self._model, decisions.assessment.raw_scores
        capped: Bools = raw_scores.gate & causes.RISK_LIMIT != 0
        capped &= decisions.result.proposed == GOOD
        if not (model.layer.costs.per_loan and model.schema.is_binary):
            return capped
        amounts = np.full(len(raw_scores.raw), model.layer.costs.typical_amount)
        typical = calibrated_scores(model, replace(raw_scores, amounts=amounts, worst_raw=None))
        approvable = apply_policy(model.layer.policy, typical).proposed == GOOD
        return np.asarray(capped | approvable & (decisions.result.proposed != GOOD))

    def _gaps(self, assessment: Assessment, row: int) -> list[int]:
        """The features behind `unfamiliar_gaps`, the weightiest first."""
        check, weights = self._model.gaps, self._model.severity.gap_weights
        if assessment.gate[row] & causes.UNFAMILIAR_GAPS and weights is not None:
            weightiest = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()
            return [f for f in weightiest if assessment.states[row, f] == MISSING]
        assert check is not None
        assert assessment.gaps is not None
        features = np.flatnonzero(assessment.gaps.cells[row]).tolist()
        first, *rest = sorted(features, key=lambda feature: -check.harms[feature])
        return [first, *(feature for feature in rest if check.harms[feature] >= LEAST_HARM)]

    def _for_gate(
        self, found: int, values: list[float], states: list[int], gaps: list[int], by_amount: bool
    ) -> list[Reason]:
        schema, ellipsoid = self._model.schema, self._model.severity.ellipsoid
        named: list[tuple[int, str]] = []
        if found & causes.INVALID_AMOUNT and schema.amount:
            named.append((schema.positions[schema.amount], wording.INVALID_AMOUNT_TEXT))
        for cause, state, text in (
            (causes.OUT_OF_RANGE, OUT_OF_RANGE, wording.OUT_OF_RANGE_TEXT),
            (causes.TOO_MANY_MISSING, MISSING, wording.STATE_TEXTS[MISSING]),
        ):
            if found & cause:
                named += [(feature, text) for feature, held in enumerate(states) if held == state]
        # A formula may give a value in spite of a gap behind it.
        named += [(f, wording.STATE_TEXTS[max(states[f], MISSING)]) for f in gaps]
        if found & causes.UNUSUAL_INPUT:
            count = len(schema.features)
            observed = np.array(states[:count]) <= OUT_OF_RANGE
            offsets = np.where(observed, values[:count] - ellipsoid.centre, 0.0)
            shares = offsets * (ellipsoid.precision * offsets).sum(axis=1)
            named.append((int(shares.argmax()), wording.UNUSUAL_TEXT))
        if by_amount and schema.amount:
            named.append((schema.positions[schema.amount], wording.AMOUNT_TEXT))
        return [self._phrasebook.worded(feature, text) for feature, text in named]
