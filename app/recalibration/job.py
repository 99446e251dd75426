"""One recalibration, from the request to a published child."""

import hashlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from app import promotion
from app.errors import RequestError
from app.ledger.database import Database
from app.ledger.decisions import Ledger
from app.monitoring.guarantee import remedy_for
from app.monitoring.monitor import Monitor
from app.recalibration import credit_policy
from app.recalibration.costs import check_new_reviews, costs_of
from app.recalibration.evidence import Evidence, recorded
from app.recalibration.history import doubts_of, history_of, matured, new_to_the_model
from app.recalibration.schemas import Recalibration
from app.settings import Settings
from model_store import ModelStore, Version
from model_store.children import inherited_validation, measured_again
from model_store.version import Provenance, Summary, library_versions
from scarf_core.assessment import assess
from scarf_core.certification.certificate import gather_doubts
from scarf_core.certification.limits import LIMITS
from scarf_core.decision import decide
from scarf_core.drift.reference import DriftReference
from scarf_core.features.fingerprints import model_part, row_hashes
from scarf_core.formats import share
from scarf_core.metrics.performance import Performance, measure
from scarf_core.metrics.rule_counts import count_rules, rule_warnings
from scarf_core.recalibration.refit import Child, recalibrate
from scarf_core.recalibration.rules import decides_otherwise, without_idle_inputs
from scarf_core.schema import Schema

LEDGER_PATIENCE_SECONDS = 600


def run(
    store: ModelStore,
    settings: Settings,
    request: Recalibration,
    read_rows: Callable[[Schema], Evidence] | None,
    by: str,
    champion: str | None,
    parent_name: str | None = None,
) -> dict[str, Any]:
    """Without `read_rows` it uses recorded outcomes. `champion` is from when it was asked for."""
    stored = store.load(parent_name or champion)
    rules, parent = credit_policy.asked_of(stored, request)
    costs = costs_of(parent.model.layer.costs, request.costs)
    changes = request.model_dump(include={"limits", "cutoffs"}, exclude_unset=True)
    inherited, schema = parent.summary.certificate, parent.model.schema
    limits = replace(inherited.asked, **changes.get("limits") or {})
    cutoffs = replace(inherited.cutoffs, **changes.get("cutoffs") or {})
    horizons = request.outcome_horizon_days, settings.outcome_horizon_days, inherited.horizon_days
    horizon = next((days for days in horizons if days is not None), None)
    loss_share = request.loss_given_default or inherited.loss_given_default
    patient = settings.model_copy(update={"ledger_timeout_seconds": LEDGER_PATIENCE_SECONDS})
    if read_rows:
        evidence = matured(read_rows(schema), horizon, request.as_of)
        evidence, warnings = new_to_the_model(evidence, parent), []
    else:
        with closing(Database.configured(store.root, patient)) as database:
            evidence = _recorded(store, Ledger(database), request, parent, horizon)
            warnings = _look_at_live_state(store, database, settings, stored)
    breach = next((doubt.text for doubt in store.doubts_after(parent.name)), None)
    rows, labels = evidence.rows, evidence.labels
    history = history_of(evidence, schema, loss_share, follows_breach=breach is not None)
    child = recalibrate(
        replace(parent.model, vetoes=(*parent.model.vetoes, *evidence.rungs)),
        parent.fitted_rows,
        rows,
        labels,
        request.sample,
        costs,
        limits,
        history,
        rules,
        has_ladder=_brake_of(parent) == "auto",
        cutoffs=cutoffs,
    )
    if evidence.rungs:
        warnings.append(
            "Some of these loans were approved under the brake, so the child approves no more "
            "than that rung did. To approve more again, release the brake of its parent."
        )
    check_new_reviews(parent, child, request.costs, rows)
    doubts = doubts_of(parent, child, evidence, breach, request.outcome_horizon_days)
    certificate = replace(
        child.certificate,
        doubts=gather_doubts(doubts),
        horizon_days=inherited.horizon_days if evidence.days is None else horizon,
        default_days_past_due=inherited.default_days_past_due,
        group=None if history.groups is None else schema.group,
        loss_given_default=loss_share if limits.max_loss_rate else None,
    )
    child = replace(child, certificate=certificate)
    before, after = (decide(model, rows[child.held]) for model in (parent.model, child.model))
    held_labels = labels[child.held]
    parents, childs = (
        measure(child.model, side, held_labels, child.held_losses) for side in (before, after)
    )
    used = np.append(child.tuning, child.held)
    counts = count_rules(child.model, rows[used], labels[used])
    validation = inherited_validation(parent) | measured_again(child.model, after, held_labels)
    made = replace(
        _version(parent, child, evidence, childs), validation=validation | {"rules": counts}
    )
    version = store.publish(replace(made, model=without_idle_inputs(made.model)), by)

    changed = before.result.actions != after.result.actions
    warnings += _needless(parent, child, parents, childs)
    warnings += credit_policy.unsupported(parent.model, child, rows[used])
    warnings += credit_policy.misspelt(stored.model.schema, schema, rows)
    warnings += rule_warnings(counts)
    debut = promotion.debut(store, settings, version.name, by, champion, request.promote)
    return {
        "version": version.name,
        "parent": parent.name,
        "promoted": debut.is_champion,
        "proposal_id": debut.proposal_id,
        "objections": list(map(asdict, debut.objections)),
        "certificate": version.summary.certificate.describe(),
        "comparison": {
            "rows": len(changed),
            "changed_decisions": int(changed.sum()),
            "changed_share": float(changed.mean()),
            "parent": _side(parent, parents),
            "child": _side(version, childs),
        },
        "rows": version.summary.provenance.parts | child.set_aside | evidence.left_out,
        "warnings": warnings + debut.warnings,
    }


def _recorded(
    store: ModelStore,
    ledger: Ledger,
    request: Recalibration,
    parent: Version,
    horizon: float | None,
) -> Evidence:
    if request.sample != "approved_only":
        raise RequestError(
            "Recorded outcomes exist only for approved loans, so the sample cannot be "
            "all_applicants. Leave it out, or give rows.",
            "sample",
        )
    if horizon is None:
        raise RequestError(
            "Recorded outcomes need a horizon: the days after which a loan's outcome is known. "
            "Give outcome_horizon_days (as a flag, --outcome-horizon-days), or set "
            "SCARF_OUTCOME_HORIZON_DAYS.",
            "outcome_horizon_days",
        )
    return recorded(store, ledger, parent, horizon)


def _look_at_live_state(
    store: ModelStore, database: Database, settings: Settings, parent: Version
) -> list[str]:
    """Brings the parent's finding up to date, and warns of drift that the child will inherit."""
    with closing(Monitor(database, store, settings)) as monitor:
        alarms = monitor.snapshot(parent).drift.firing
    if not alarms:
        return []
    return [f"The child will not clear the drift alarm ({', '.join(alarms)}). {remedy_for(alarms)}"]


def _needless(parent: Version, child: Child, before: Performance, after: Performance) -> list[str]:
    """An approved-only child can only tighten, so each needless one loses approvals for good."""
    old, new = parent.summary.certificate, child.certificate
    is_same = old.asked == new.asked and parent.model.layer.costs == child.model.layer.costs
    is_same &= old.cutoffs == new.cutoffs
    is_same &= parent.model.layer.credit_policy == child.model.layer.credit_policy
    rates = [
        (before.rates.get(LIMITS[name].rate_name), result)
        for name, result in old.limits.items()
        if LIMITS[name].is_observable
    ]
    is_within = all(rate and (rate.estimate or 0) <= result.limit for rate, result in rates)
    lost = before.shares.get("approve", 0) - after.shares.get("approve", 0)
    if (
        new.sample != "approved_only"
        or any(not doubt.accepted for doubt in new.doubts)
        or not (is_same and is_within and lost > 0)
    ):
        return []
    return [
        f"These outcomes give no reason to change {parent.name}: its latest approvals are within "
        f"its limits. The child turns away {share(lost)} of them, and a child of approved loans "
        "can never approve them again."
    ]


def _version(parent: Version, child: Child, evidence: Evidence, test: Performance) -> Version:
    hashes = row_hashes(model_part(child.model.schema, evidence.rows))
    provenance = Provenance(
        source=evidence.source,
        data_sha256=hashlib.sha256(hashes.tobytes() + evidence.labels.tobytes()).hexdigest(),
        seed=parent.summary.provenance.seed,
        parts={"tuning": len(child.tuning), "certification": len(child.held)},
        settings={
            "sample": child.certificate.sample,
            "limits": asdict(child.certificate.asked),
            "chosen": {"calibration": child.model.layer.calibrator.method},
            "test_part": "certification",
            "brake": _brake_of(parent),
        },
        libraries=library_versions(),
    )
    # The monitor compares traffic with the applicants that the new certificate covers.
    reference = parent.reference
    if child.certificate.sample == "all_applicants":
        used = evidence.rows[np.append(child.tuning, child.held)]
        reference = DriftReference.fit(child.model, assess(child.model, used))
    elif decides_otherwise(parent.model, child.model):
        reference = replace(reference, knows_rules=False)
    return Version(
        Summary(child.certificate, test, provenance, parent=parent.name),
        child.model,
        reference,
        fitted_rows=np.union1d(parent.fitted_rows, hashes[child.tuning]),
        certification_rows=np.unique(hashes[child.held if child.certificate.rows else []]),
        arrears=parent.arrears,
    )


def _brake_of(version: Version) -> str:
    return str(version.summary.provenance.settings.get("brake", "auto"))


def _side(version: Version, performance: Performance) -> dict[str, Any]:
    """`bounds` are from the version's own certificate, and `rates` from the held-out rows."""
    results = version.summary.certificate.limits
    return {
        "version": version.name,
        "cost": performance.cost,
        "shares": performance.shares,
        "bounds": {name: result.bound for name, result in results.items()},
        "rates": {name: asdict(rate) for name, rate in performance.rates.items()},
    }
