"""Renders a version as HTML. The same version and track record always give the same page."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from model_store import Version
from model_store.findings import TrackRecord
from scarf_core.certification.certificate import Certificate
from scarf_core.certification.limits import LIMITS
from scarf_core.families import FAMILIES
from scarf_pages.rendering import page_environment, require_page_name, write_page
from training.evaluation.shapes import MOST_MOVED_FEATURES
from training.report import plots, wording
from training.report.budget_units import budget_in_own_units
from training.report.findings import findings
from training.report.reason_texts import reason_texts


def render(version: Version, record: TrackRecord | None = None) -> str:
    environment = page_environment("training.report")
    environment.filters["settings"] = wording.settings_in_force
    record = record or TrackRecord(version.summary.certificate)
    facts = version.describe() | record.describe()
    model, validation = version.model, version.validation
    diagnostics = validation.get("diagnostics")
    lineage = list(map(_with_todays_status, validation.get("lineage", [])))
    binary = model.schema.is_binary
    return environment.get_template("report.html").render(
        facts,
        binary=binary,
        doubts=record.certificate.doubts,
        prices=model.layer.costs,
        gate=model.severity,
        checks_gaps=model.checks_gaps,
        vetoes=len(model.vetoes),
        rulebook=model.rulebook,
        diagnostics=diagnostics,
        lineage=lineage,
        origin=lineage[0] if lineage else facts,
        columns=validation.get("columns", []),
        sensitivities=validation.get("sensitivities", []),
        stress=validation.get("stress"),
        benchmark=validation.get("benchmark"),
        groupings=validation.get("protected", []),
        shapes=validation.get("shapes"),
        shape_plot=plots.risk_shape,
        reversals=validation.get("reversals"),
        directions=wording.declared_directions(model.schema),
        directions_cost=validation.get("directions"),
        cost_of_directions=wording.cost_of_directions,
        MOST_MOVED_FEATURES=MOST_MOVED_FEATURES,
        reason_texts=reason_texts(version),
        findings=findings(version),
        budget=budget_in_own_units(model),
        reliability_plot=diagnostics and plots.reliability(diagnostics["reliability"], binary),
        trade_off_plot=diagnostics and plots.trade_off(diagnostics["trade_off"], binary),
        perfect_reviews=wording.perfect_reviews,
        against_approving_all=wording.against_approving_all,
        STATUSES=wording.STATUSES,
        LIMITS=LIMITS,
        DOUBTS=wording.DOUBTS,
        FAMILIES=FAMILIES,
        STRESSORS=wording.STRESSORS,
    )


def _with_todays_status(ancestor: dict[str, Any]) -> dict[str, Any]:
    """Release 1.1 recorded an ancestor as certified even with an open doubt."""
    certificate = TypeAdapter(Certificate).validate_python(ancestor["certificate"])
    return ancestor | {"certificate": certificate.describe()}


def write_report(version: Version, path: Path, record: TrackRecord | None = None) -> None:
    require_page_name(path, "report")
    write_page(render(version, record), path)
