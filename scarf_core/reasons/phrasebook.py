"""Every reason that one model can give, in the lender's words wherever those apply."""

from collections.abc import Iterator
from dataclasses import dataclass

from scarf_core.features.encoding import MISSING, OUT_OF_RANGE, SPECIAL_CODE, UNSEEN_LEVEL
from scarf_core.model import Model
from scarf_core.reasons import wording
from scarf_core.reasons.directions import adverse_directions


@dataclass(frozen=True)
class Reason:
    """`feature` is None for a rule, the stop switch, or when no feature is to blame."""

    feature: str | None
    code: str
    text: str


HALTED = Reason(None, "halted", wording.HALTED_TEXT)
DECLINED_BEFORE = Reason(None, "declined_before", wording.DECLINED_BEFORE_TEXT)
POLICY = Reason(None, "policy", wording.POLICY_TEXT)


class Phrasebook:
    """Features are named by their position, and their values are encoded ones."""

    def __init__(self, model: Model) -> None:
        self._model = model
        schema, reasons, count = model.schema, model.reasons, len(model.schema.features)
        self._groups = {name: group for group in reasons.groups for name in group.features}
        self._labels = {(label.feature, label.level): label.text for label in reasons.labels}
        has_texts = any(group.text for group in reasons.groups)
        self._adverse = adverse_directions(model) if has_texts else [0] * count
        self._typical: list[float] = reasons.encoded.tolist()
        # Where the typical applicant has a gap or a special code, there is nothing to compare with.
        flags = slice(count, model.encoder.flags_end)
        self._blank = set(model.encoder.column_features[flags][reasons.encoded[flags] != 0])
        self._levels: dict[int, dict[float, str]] = {}
        for position, feature in enumerate(schema.features):
            if feature.kind == "category" and feature.levels:
                knots, scores = model.encoder.knots_of(position)
                levels = (feature.levels[int(knot)] for knot in knots)
                self._levels[position] = dict(zip(scores.tolist(), levels, strict=True))
        self._issued: dict[tuple[int, str, str], Reason] = {}

    def for_risk(self, feature: int, value: float, state: int) -> Reason:
        """Says how this value differs from the typical applicant's."""
        if state > OUT_OF_RANGE:
            return self.worded(feature, wording.STATE_TEXTS[state])
        levels = self._levels.get(feature)
        level = levels.get(value, "") if levels else ""
        if feature in self._blank:
            return self.worded(
                feature, wording.LEVEL_TEXT if level else wording.HAS_VALUE_TEXT, level
            )
        side, schema = 1 if value > self._typical[feature] else -1, self._model.schema
        if side == self._adverse[feature] and self._groups[schema.features[feature].name].text:
            return self.worded(feature, "")
        if level and schema.is_binary:
            template = wording.RISKIER_LEVEL_TEXT if side > 0 else wording.SAFER_LEVEL_TEXT
        elif level or schema.features[feature].is_flag:
            template, level = wording.LEVEL_TEXT, level or ("yes" if side > 0 else "no")
        else:
            template = wording.HIGHER_TEXT if side > 0 else wording.LOWER_TEXT
        return self.worded(feature, template, level)

    def worded(self, feature: int, template: str, level: str = "") -> Reason:
        """An empty `template` stands for the lender's text."""
        if reason := self._issued.get((feature, template, level)):
            return reason
        schema, labels = self._model.schema, self._labels
        name = schema.inputs[feature].name
        is_gap = template == wording.STATE_TEXTS[MISSING]
        written = wording.UNDERIVED_TEXT if is_gap and name in schema.formulas else template
        group, levels = self._groups.get(name), self._levels.get(feature)
        typical = levels.get(self._typical[feature], "") if levels else ""
        text = written.format(
            name=labels.get((name, None)) or wording.readable(name),
            peer="approved applicant" if schema.is_binary else "case",
            level=labels.get((name, level), level),
            typical=labels.get((name, typical), typical),
        )
        reason = (
            Reason(name, group.code, text or group.text or "")
            if group
            else Reason(name, name, text)
        )
        self._issued[feature, template, level] = reason
        return reason

    def every_reason(self) -> list[Reason]:
        schema = self._model.schema
        reasons = [
            reason for feature in range(len(schema.features)) for reason in self._about(feature)
        ]
        if schema.amount:
            texts = (wording.AMOUNT_TEXT, wording.INVALID_AMOUNT_TEXT, wording.OUT_OF_RANGE_TEXT)
            for text in (*texts, wording.STATE_TEXTS[MISSING]):
                reasons.append(self.worded(schema.positions[schema.amount], text))
        return list(dict.fromkeys([*reasons, POLICY, HALTED]))

    def lender_texts(self) -> list[tuple[Reason, int]]:
        """Each feature that has a text of the lender's, with the side that gets it: 1, -1 or 0."""
        return [
            (self.worded(position, ""), 0 if position in self._blank else self._adverse[position])
            for position, feature in enumerate(self._model.schema.features)
            if self._groups[feature.name].text
        ]

    def _about(self, position: int) -> Iterator[Reason]:
        feature, scores = (
            self._model.schema.features[position],
            self._model.encoder.knots_of(position)[1],
        )
        is_number = feature.kind == "number"
        for value in (scores[[0, -1]] if is_number else scores).tolist():
            gap = value - self._typical[position]
            # On the safer side of a declared direction, a value never adds to the risk.
            if position in self._blank or (gap and gap * feature.direction >= 0):
                yield self.for_risk(position, value, 0)
        yield self.worded(position, wording.STATE_TEXTS[MISSING])
        if feature.special_codes:
            yield self.worded(position, wording.STATE_TEXTS[SPECIAL_CODE])
        unfamiliar = wording.OUT_OF_RANGE_TEXT if is_number else wording.STATE_TEXTS[UNSEEN_LEVEL]
        yield self.worded(position, unfamiliar)
        yield self.worded(position, wording.UNUSUAL_TEXT)
