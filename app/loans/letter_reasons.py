"""The reasons that an applicant is given, apart from the causes that a reviewer is shown."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from app.ledger.records import Record
from app.loans.features import amount_reader, code_features
from app.loans.versions import find_version, load_version
from model_store import ModelStore
from model_store.version import Outline
from scarf_client import Reason, Verdict
from scarf_core.features.encoding import SPECIAL_CODE
from scarf_core.reasons import wording
from scarf_core.reasons.routing import is_raw_code, is_routing
from scarf_core.reasons.weak_points import weak_points


def offered_reasons(reply: Mapping[str, Any], version: Outline | None = None) -> list[Reason]:
    """Those of the reply's reasons that may stand in a letter.

    With its `version`, they lack the rules that refer, whose texts may be meant for a reviewer.
    """
    referring = version.layer.credit_policy.codes("refer") if version else set()
    every = map(Reason.read, reply.get("reasons", ()))
    given = (reason for reason in every if reason.feature or reason.code not in referring)
    jargon = wording.STATE_TEXTS[SPECIAL_CODE].format(name="")
    plain = wording.NO_FIGURE_TEXT.format(name="")
    return [replace(r, text=r.text.replace(jargon, plain)) for r in given if not is_routing(r.text)]


class VerdictWording:
    """What a reviewer's reasons say in a letter, on the decision with this `reply`.

    A code has the text that it has in the reply, or else that of the first version with one.
    """

    def __init__(self, reply: Mapping[str, Any], *versions: Outline | None) -> None:
        known = [version for version in versions if version]
        named = {
            reason.get(key) for reason in reply.get("reasons", ()) for key in ("code", "feature")
        }
        offered = offered_reasons(reply)
        ranked = [*offered, *(replace(r, code=r.feature) for r in offered if r.feature)]
        ranked += [reason for version in known for reason in _configured(version)]
        ranked += [r for version in known for r in _unmet(version) if r.code not in named]
        self._by_code = {r.code: r for r in reversed(ranked) if not is_routing(r.text)}
        self._named = named

    def of(self, given: str) -> Reason | None:
        """None for routing text, and for a code that has no other."""
        if given in self._by_code:
            return self._by_code[given]
        is_unfit = given in self._named or is_raw_code(given) or is_routing(given)
        return None if is_unfit else Reason(None, given, given)

    def of_verdict(self, verdict: Verdict) -> list[Reason]:
        """One that an earlier release recorded may hold routing text and raw codes."""
        found = []
        for given, text in zip(verdict.reasons, verdict.reason_texts, strict=True):
            reason = self.of(given)
            if text != given and not is_routing(text):  # its version may be gone by now
                reason = Reason(reason.feature if reason else None, given, text)
            found += [reason] if reason else []
        return _distinct(found)


def automatic_reasons(store: ModelStore, decline: Record) -> list[Reason]:
    """Why the model or a rule declined. Empty if nothing true and specific can be said."""
    reply, features = orjson.loads(decline.reply), orjson.loads(decline.features or "{}")
    marks = decline.model_version, decline.model_checksum
    reasons = offered_reasons(reply, version := find_version(store, *marks))
    if version:
        reasons = [
            *reasons[: len(reply.get("rules", ()))],
            *_on_amount(version, reply, features),
            *reasons,
        ]
    declining = version.layer.credit_policy.codes("decline") if version else set()
    by_rule = declining.intersection(reply.get("rules", ()))
    if not (reasons or by_rule) and (whole := load_version(store, *marks)):
        row = np.array(code_features(whole.model.schema, features))
        reasons = [Reason(r.feature, r.code, r.text) for r in weak_points(whole.model, row)]
    return _distinct(reasons)


def _on_amount(
    version: Outline, reply: Mapping[str, Any], features: Mapping[str, Any]
) -> list[Reason]:
    """Where a loan of the typical amount would be approved, says which way this one differs."""
    if not (read := amount_reader(version.schema)):
        return []
    is_high = read(features) > version.layer.costs.typical_amount
    template = wording.TOO_HIGH_TEXT if is_high else wording.TOO_LOW_TEXT
    ending = wording.AMOUNT_TEXT.format(name="")
    return [
        replace(reason, text=template.format(name=reason.text.removesuffix(ending)))
        for reason in map(Reason.read, reply["reasons"])
        if reason.text.endswith(ending)
    ]


def _configured(version: Outline) -> Iterable[Reason]:
    yield from (Reason(None, rule.code, rule.text) for rule in version.layer.credit_policy.rules)
    for group in version.reasons.groups:
        if group.text:
            yield Reason(None, group.code, group.text)
            yield from (Reason(name, name, group.text) for name in group.features)


def _unmet(version: Outline) -> Iterable[Reason]:
    """For a feature or a group that the lender gave no text."""
    labels = {label.feature: label.text for label in version.reasons.labels if label.level is None}

    def text(*names: str) -> str:
        named = (labels.get(name) or wording.readable(name) for name in names)
        return wording.UNMET_TEXT.format(name=" or ".join(named))

    for group in version.reasons.groups:
        yield from (Reason(name, name, text(name)) for name in group.features)
        yield Reason(None, group.code, text(*group.features))


def _distinct(reasons: Iterable[Reason]) -> list[Reason]:
    return list({reason.text: reason for reason in reasons}.values())
