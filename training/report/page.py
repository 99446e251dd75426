"""Renders a version as HTML. The same version always gives the same page."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from model_store import Version
from scarf_core.certification.certificate import percent
from scarf_core.diagnostics import FEWEST_ROWS
from training.report import plots, wording
from training.report.budget_units import budget_in_own_units
from training.report.findings import FOUR_FIFTHS, findings, impact_reading


def render(version: Version) -> str:
    environment = Environment(
        loader=PackageLoader("training.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "share": wording.share,
        "figure": wording.figure,
        "count": "{:,}".format,
        "limit": percent,
        "settings": wording.settings_in_force,
        "impact_reading": impact_reading,
    }
    model, facts, validation = version.model, version.describe(), version.validation
    diagnostics, lineage = validation.get("diagnostics"), validation.get("lineage", [])
    binary = model.schema.is_binary
    return environment.get_template("report.html").render(
        facts,
        binary=binary,
        prices=model.rule.costs,
        gate=model.severity,
        vetoes=len(model.vetoes),
        diagnostics=diagnostics,
        lineage=lineage,
        origin=lineage[0] if lineage else facts,
        columns=validation.get("columns", []),
        sensitivities=validation.get("sensitivities", []),
        stress=validation.get("stress"),
        benchmark=validation.get("benchmark"),
        groupings=validation.get("protected", []),
        findings=findings(version),
        budget=budget_in_own_units(model),
        reliability_plot=diagnostics and plots.reliability(diagnostics["reliability"], binary),
        trade_off_plot=diagnostics and plots.trade_off(diagnostics["trade_off"], binary),
        LIMIT_MEANINGS=wording.LIMIT_MEANINGS,
        FEWEST_ROWS=FEWEST_ROWS,
        FOUR_FIFTHS=FOUR_FIFTHS,
        STATUSES=wording.STATUSES,
        LIMIT_NAMES=wording.LIMIT_NAMES,
        STRESSORS=wording.STRESSORS,
    )
