"""A revision's policy: tested on the loans that its parent held out, or left untested."""

from dataclasses import replace

import numpy as np

from model_store import Version
from model_store.children import measured_again
from scarf_core.assessment import assess, calibrated_scores
from scarf_core.certification.certificate import LimitResult, gather_doubts
from scarf_core.decision import apply_policy, decide
from scarf_core.drift.reference import DriftReference
from scarf_core.metrics.performance import measure
from scarf_core.metrics.pooled_scores import PooledScores
from scarf_core.metrics.rule_counts import count_rules, rule_warnings
from scarf_core.model import Model
from scarf_core.offers import count_offers
from scarf_core.policy.ladder import Rung
from scarf_core.schema import BAD, GOOD
from training.data.book import like_the_book, with_losses
from training.evaluation.cautions import cautions
from training.evaluation.doubts import contradictions, latest_doubts
from training.families.assembly import Calibrated, certified
from training.revision.loans import HeldOut
from training.settings import Settings

NEEDS_THE_TABLE = "Revise it again with the table that trained it, or recalibrate it."
_MEASURED = ("rules", "diagnostics", "reasons", "offers")


def tested(
    parent: Version, model: Model, settings: Settings, loans: HeldOut, retest: int, new_rules: bool
) -> Version:
    """The test rows plan it: the model remembers its fitting rows, and the rest must certify."""
    assert parent.held_out is not None
    share, sampling = settings.loss_given_default, parent.held_out.sampling
    held, test = (with_losses(part, share) for part in loans)
    if not settings.limits.max_loss_rate:
        model = model.with_layer(amount_cap=None)
    prediction = model.family.predict(model.encoder.encode(test.rows)[0])
    tuning = test.rows, test.labels, prediction, assess(model, test.rows), test.losses
    calibrated = Calibrated(model, *tuning, sampling, len(test.labels), retest=retest)
    latest = None
    if test.dates is not None:
        latest = held if settings.horizon_days is not None and len(held.labels) else test
    chosen, certificate = certified(calibrated, held, settings, latest)
    model = replace(model, layer=chosen.layer)  # reasons keep their typical applicant

    usual = test.take(like_the_book(test.labels, sampling))
    decisions = decide(model, usual.rows)
    performance = measure(model, decisions, usual.labels, usual.losses)
    old = parent.summary.certificate
    # What these loans settle is looked for again, and every other doubt is inherited.
    settled = {"misspelt_rule": new_rules, "drift": settings.limits.stress > old.stress}
    found = [*contradictions(certificate, performance), *test.doubts * new_rules]
    if latest is not None:
        fitted = parent.summary.provenance.parts["fitting"] * parent.held_out.independent_share
        seen = latest_doubts(replace(calibrated, borrowers=round(fitted)), latest, settings)
        accepted = {doubt.kind for doubt in old.doubts if doubt.accepted}
        is_weaker = settings.limits.stress < old.stress
        found += (d for d in seen if d.kind == "drift" and (is_weaker or d.kind not in accepted))
    kinds = {doubt.kind for doubt in found}
    inherited = (d for d in old.doubts if d.kind not in kinds and not settled.get(d.kind))
    certificate = replace(certificate, doubts=gather_doubts([*inherited, *found]))

    both = test.followed_by(held)
    both = both.take(np.random.default_rng(0).permutation(like_the_book(both.labels, sampling)))
    counts = count_rules(model, both.rows, both.labels)
    pooled = PooledScores.of(model, assess(model, test.rows).raw_scores, test.labels, test.losses)
    held_out, reference = replace(parent.held_out, test=pooled), parent.reference
    if new_rules or not reference.knows_rules:  # the stored scores hold the old rules' verdicts
        held_out = replace(held_out, tuning=pooled)
        reference = DriftReference.fit(model, assess(model, both.rows))
    warnings = *test.warnings, *rule_warnings(counts), *cautions(settings, certificate, performance)
    provenance = replace(
        parent.summary.provenance, source=test.source, data_sha256=test.sha256, warnings=warnings
    )
    validation = measured_again(model, decisions, usual.labels)
    validation |= {"rules": counts, "offers": count_offers(model, usual.rows)}
    return replace(
        parent,
        summary=replace(
            parent.summary, certificate=certificate, test=performance, provenance=provenance
        ),
        model=model,
        reference=reference,
        validation=parent.validation | validation,
        held_out=held_out,
    )


def untested(parent: Version, model: Model, settings: Settings, new_rules: bool) -> Version:
    """It keeps the policy that its parent's test found, unless the lender's cut-offs replace it."""
    old, limits = parent.summary.certificate, settings.limits
    if settings.cutoffs or old.cutoffs:
        model = model.with_layer(policy=settings.cutoffs.policy)
    model = model.with_layer(ladder=_ladder_of(parent) if settings.brake == "auto" else ())
    results = {
        n: LimitResult(x, "untested", advice=NEEDS_THE_TABLE) for n, x in limits.given.items()
    }
    certificate = replace(
        old,
        status="untested" if results else "no_limits",
        limits=results,
        confidence=limits.confidence,
        stress=limits.stress,
        cutoffs=settings.cutoffs,
        loss_given_default=settings.loss_given_default if limits.max_loss_rate else None,
        rows=0,
        retest=0,
        skipped=True,
    )
    knows_rules = parent.reference.knows_rules and not new_rules
    return replace(
        parent,
        summary=replace(parent.summary, certificate=certificate, test=None),
        model=model,
        reference=replace(parent.reference, knows_rules=knows_rules),
        validation={key: part for key, part in parent.validation.items() if key not in _MEASURED},
    )


def _ladder_of(parent: Version) -> tuple[Rung, ...]:
    """A rung of 1 left the parent's approvals as they were, and must not let a looser policy by."""
    model = parent.model
    scores = calibrated_scores(model, parent.reference.scores)
    approved = apply_policy(model.layer.policy, scores).proposed == GOOD
    highest = float(scores.expected.probabilities[approved, BAD].max(initial=0))
    return tuple(
        replace(r, approve_up_to=min(r.approve_up_to, highest)) for r in model.layer.ladder
    )
