"""Renders a version as HTML. The same version and standing always give the same page."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from model_store import Version
from model_store.drafts import drafted_file
from model_store.findings import Standing
from scarf_core.certification.certificate import percent
from scarf_core.certification.limits import LIMITS
from scarf_core.errors import SettingsError
from scarf_core.families import FAMILIES
from scarf_core.metrics.diagnostics import FEWEST_ROWS
from training.evaluation.shapes import MOST_MOVED_FEATURES
from training.report import plots, wording
from training.report.budget_units import budget_in_own_units
from training.report.findings import FOUR_FIFTHS, findings, impact_reading
from training.report.reason_texts import reason_texts


def render(version: Version, standing: Standing | None = None) -> str:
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
    facts = version.describe() | (standing or Standing(version.summary.certificate)).describe()
    model, validation = version.model, version.validation
    diagnostics, lineage = validation.get("diagnostics"), validation.get("lineage", [])
    binary = model.schema.is_binary
    return environment.get_template("report.html").render(
        facts,
        binary=binary,
        prices=model.layer.costs,
        gate=model.severity,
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
        zip=zip,
        reason_texts=reason_texts(version),
        findings=findings(version),
        budget=budget_in_own_units(model),
        reliability_plot=diagnostics and plots.reliability(diagnostics["reliability"], binary),
        trade_off_plot=diagnostics and plots.trade_off(diagnostics["trade_off"], binary),
        FEWEST_ROWS=FEWEST_ROWS,
        FOUR_FIFTHS=FOUR_FIFTHS,
        against_approving_all=wording.against_approving_all,
        STATUSES=wording.STATUSES,
        LIMITS=LIMITS,
        DOUBTS=wording.DOUBTS,
        FAMILIES=FAMILIES,
        STRESSORS=wording.STRESSORS,
    )


def write_report(version: Version, path: Path, standing: Standing | None = None) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(
            f"The report is a web page, so end the name {path.name!r} in .html. "
            "For a PDF, print the page from a browser."
        )
    page = render(version, standing)
    with drafted_file(path) as file:
        file.write(page.encode(errors="replace"))  # a file's name need not be valid UTF-8
