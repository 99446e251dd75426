"""The settings that change no decision, and so leave a certificate as it is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from model_store import Version
from scarf_core.certification.certificate import DoubtKind, gather_doubts
from scarf_core.grades import Grade
from scarf_core.model import NoticeSettings, ReasonGroup
from scarf_core.policy.grid import OfferGrid
from scarf_core.reasons.reference import complete_groups, resolve_labels
from scarf_core.traits import refuse_protected
from scarf_pages.notice import check_template


def _with_reasons(version: Version, given: Sequence[ReasonGroup]) -> Version:
    model, groups = version.model, []
    others = {group.code: group for group in model.reasons.groups}
    for new in given:
        refuse_protected(model.schema, new.features, f"Reason {new.code!r}")
        old = others.pop(new.code, new)
        features = old.features if new.features == (new.code,) else new.features
        groups.append(ReasonGroup(new.code, features, new.text or old.text))
    taken = {name.casefold() for group in groups for name in group.features}
    for old in others.values():
        if left := tuple(name for name in old.features if name.casefold() not in taken):
            groups.append(replace(old, features=left))
    complete = complete_groups(model.schema, groups)
    is_same = {*complete} == {*model.reasons.groups}
    return version if is_same else _with_wording(version, groups=complete)


def _with_labels(version: Version, given: Mapping[str, str]) -> Version:
    every = (*version.model.reasons.labels, *resolve_labels(version.model.schema, given))
    latest = {(label.feature, label.level): label for label in every}
    return _with_wording(version, labels=tuple(latest.values()))


def _with_wording(version: Version, **changes: Any) -> Version:
    reasons = replace(version.model.reasons, **changes)
    return replace(version, model=replace(version.model, reasons=reasons))


def _with_accepted_doubts(version: Version, given: Mapping[DoubtKind, str]) -> Version:
    old = version.summary.certificate
    certificate = replace(old, doubts=gather_doubts(old.doubts, given))
    return replace(version, summary=replace(version.summary, certificate=certificate))


def _with_grades(version: Version, given: Sequence[Grade]) -> Version:
    if tuple(given) == version.model.grades:
        return version
    model = replace(version.model, grades=tuple(given))
    return replace(version, model=model, validation=version.validation | {"grades": None})


def _with_offers(version: Version, given: OfferGrid) -> Version:
    if given == version.model.offers:
        return version
    model = replace(version.model, offers=given)
    return replace(version, model=model, validation=version.validation | {"offers": None})


def _with_notice(version: Version, given: NoticeSettings) -> Version:
    return replace(version, model=replace(version.model, notice=given))


# For each key of the file, how its value enters a version.
TEXTS: dict[str, Callable[[Version, Any], Version]] = {
    "reasons": _with_reasons,
    "labels": _with_labels,
    "accepted_doubts": _with_accepted_doubts,
    "grades": _with_grades,
    "offers": _with_offers,
    "notice": _with_notice,
}


def with_texts(version: Version, given: Mapping[str, Any]) -> Version:
    for key, apply in TEXTS.items():
        if key in given:
            version = apply(version, given[key])
    check_template(version.model.notice.template, version.model.grades)
    return version
