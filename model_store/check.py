"""The one check that stands before every change of who decides."""

from collections.abc import Iterator

from model_store import traffic
from model_store.findings import TrackRecord
from model_store.objections import Objection
from model_store.traffic import Calls
from model_store.version import Outline, Version
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.certificate import Certificate
from scarf_core.certification.limits import LIMITS
from scarf_core.formats import percent
from scarf_core.rules.formulas import meaning
from scarf_core.spelling import listed, name_key


def against_itself(name: str, record: TrackRecord) -> Iterator[Objection]:
    """The objections to a version that hold whichever champion it would replace."""
    certificate = record.certificate
    for limit, result in certificate.limits.items():
        asked = f"{limit} at {percent(result.limit)}"
        if result.status == "infeasible":
            yield Objection(
                "infeasible",
                f"{name} is infeasible: it could not prove {asked}. "
                f"{result.advice or 'Train with a looser limit, or on more loans.'}",
            )
        elif result.status == "untested" and (LIMITS[limit].is_observable or certificate.skipped):
            yield Objection("drops_limit", f"{name} leaves {asked} untested. {result.advice}")
    for doubt in certificate.open_doubts:
        yield Objection(
            "doubted",
            f"{name} has the doubt {doubt.kind}. {doubt.text} If the doubt is groundless, accept "
            "this objection, or train with your reason under [accepted_doubts].",
        )
    if breach := record.breach:
        yield Objection(
            "breached",
            f"Live outcomes have breached the certificate of {name}. {breach.text} Correct any "
            "outcome that is wrong, or recalibrate it with a --stress and use that version.",
        )


def against_champion(
    version: Version, champion: Outline, calls: Calls | None, as_challenger: bool
) -> Iterator[Objection]:
    """What would be lost or broken by the change. `calls` is None if they cannot be read."""
    yield from _dropped_rules(version.outline, champion)
    yield from _dropped_limits(version.outline, champion)
    for text in _broken_calls(version, champion, calls, as_challenger):
        yield Objection("breaks_callers", text)


def _dropped_rules(new: Outline, champion: Outline) -> Iterator[Objection]:
    ours, theirs = new.layer.credit_policy, champion.layer.credit_policy
    kept = {(meaning(rule.condition, new.schema), rule.action) for rule in ours.rules}
    finals = {meaning(rule.condition, new.schema) for rule in ours.rules if rule.final}
    codes, required = {rule.code for rule in ours.rules}, set(map(name_key, ours.required))
    for rule in theirs.rules:
        if (meaning(rule.condition, champion.schema), rule.action) not in kept:
            yield Objection(
                "drops_rule",
                f"{new.name} {'rewrites' if rule.code in codes else 'lacks'} the rule {rule.code}, "
                f"by which {champion.name} {rule.action}s when {rule.when!r}. To keep the rule, "
                "train with it under [[rules]], and with the same formulas for its fields.",
            )
        elif rule.final and meaning(rule.condition, champion.schema) not in finals:
            yield Objection(
                "drops_rule",
                f"{new.name} lets a person overturn the rule {rule.code}, which is final in "
                f"{champion.name}. To keep it so, train with `final = true` under that rule.",
            )
    if gone := [name for name in theirs.required if name_key(name) not in required]:
        yield Objection(
            "drops_rule",
            f"{new.name} does not require {listed(gone)}, as {champion.name} does. To keep that, "
            "train with the same `required`.",
        )


def _dropped_limits(new: Outline, champion: Outline) -> Iterator[Objection]:
    ours, theirs = new.summary.certificate, champion.summary.certificate
    for limit, result in theirs.limits.items():
        if result.passed and (loss := _loosening(limit, ours, theirs)):
            yield Objection(
                "drops_limit",
                f"{champion.name} has {limit} at {percent(result.limit)}, and {new.name} {loss}.",
            )


def _loosening(limit: str, ours: Certificate, theirs: Certificate) -> str | None:
    old, new = theirs.limits[limit].limit, ours.limits.get(limit)
    restore = f"Train with --{limit.replace('_', '-')} {old:g}"
    if new is None:
        return f"has no such limit. {restore}"
    if new.limit > old:
        return f"loosens it to {percent(new.limit)}. {restore}"
    old_level, new_level = (
        scale_odds(side.limits[limit].limit, 1 / LIMITS[limit].shift(side.stress, 1))
        for side in (theirs, ours)
    )
    if new_level > old_level:
        return (
            f"lowers its stress from {theirs.stress:g} to {ours.stress:g}. "
            f"Train with --stress {theirs.stress:g}"
        )
    if ours.confidence < theirs.confidence:
        return (
            f"lowers its confidence from {percent(theirs.confidence)} to "
            f"{percent(ours.confidence)}. Train with --confidence {theirs.confidence:g}"
        )
    return None


def _broken_calls(
    version: Version, champion: Outline, calls: Calls | None, as_challenger: bool
) -> Iterator[str]:
    name, ours, theirs = version.name, version.model.schema, champion.schema
    watched = traffic.new_inputs(ours, theirs)
    effect = f"and leave them to {champion.name}" if as_challenger else "with a 422"
    if calls is None or calls:
        yield from traffic.other_shape(name, ours, champion.name, theirs)
    if (
        as_challenger
        and theirs.extra_fields == "refuse"
        and (barred := [n for n in watched if n not in theirs.columns])
    ):
        watched = [n for n in watched if n not in barred]
        yield (
            f"{champion.name} refuses calls that hold {listed(barred)}, so as challenger {name} "
            "would always find them missing. First promote a champion that was trained with "
            "--drop for them, which accepts them."
        )
    if calls is None:
        if changed := [*watched, *(n for n in theirs.columns if n not in ours.columns)]:
            yield (
                f"{name} differs from {champion.name} in {listed(changed)}, and the ledger cannot "
                "be read to check recent calls. Try again when it can be."
            )
        return
    # What the champion refuses too is not broken by this change.
    calls = traffic.readable(theirs, calls)
    if version.outline.checks_gaps and not champion.checks_gaps:
        watched += [n for n in traffic.never_sent(ours, calls) if n in theirs.sent]
    yield from traffic.try_calls(version, calls, watched).in_words(name, effect)
