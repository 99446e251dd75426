"""Renders a version as HTML. The same version and track record always give the same page."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from model_store import Version
from model_store.findings import TrackRecord
from scarf_core.certification.certificate import Certificate
from scarf_core.certification.limits import LIMITS
from scarf_core.families import FAMILIES
from scarf_core.reasons.phrasebook import Phrasebook
from scarf_core.reasons.wording import LETTER_TEXTS
from scarf_core.rule_reasons import RuleReasons
from scarf_pages.rendering import page_environment, require_page_name, write_page
from training.evaluation.proxies import PROXY_AUC, is_proxy
from training.evaluation.shapes import MOST_MOVED_FEATURES
from training.report import plots, wording
from training.report.budget_units import budget_in_own_units
from training.report.findings import findings
from training.report.grades import measured_grades
from training.report.points import points_table

_STUDIES = ("columns", "sensitivities", "stress", "benchmark", "shapes", "reversals", "imported")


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
        facts | {name: validation.get(name) for name in _STUDIES},
        binary=binary,
        breach=record.breach,
        doubts=record.certificate.doubts,
        prices=model.layer.costs,
        gate=model.severity,
        checks_gaps=model.checks_gaps,
        vetoes=len(model.vetoes),
        has_support=model.support is not None,
        rulebook=model.rulebook,
        diagnostics=diagnostics,
        lineage=lineage,
        origin=lineage[0] if lineage else facts,
        groupings=validation.get("protected", []),
        proxies=validation.get("proxies"),
        is_proxy=is_proxy,
        PROXY_AUC=PROXY_AUC,
        bands=model.grades,
        band_rates=measured_grades(version),
        grades_are_exact=bool(validation.get("grades")),
        grid=model.offers,
        offer_counts=validation.get("offers"),
        shape_plot=plots.risk_shape,
        directions=wording.declared_directions(model.schema),
        directions_cost=validation.get("directions"),
        MOST_MOVED_FEATURES=MOST_MOVED_FEATURES,
        reason_texts=_reason_texts(version),
        findings=findings(version),
        card=model.family,
        points_table=points_table(model),
        budget=budget_in_own_units(model),
        reliability_plot=diagnostics and plots.reliability(diagnostics["reliability"], binary),
        trade_off_plot=plots.trade_off,
        wording=wording,
        LIMITS=LIMITS,
        FAMILIES=FAMILIES,
    )


def _reason_texts(version: Version) -> dict[str, Any]:
    """What a letter can say, for counsel to approve. Release 1.0 counted none: all are `others`."""
    phrasebook, counted = Phrasebook(version.model), version.validation.get("reasons")
    given = {(text["code"], text["text"]) for text in counted["texts"]} if counted else set()
    book = version.model.rulebook
    of_rules = RuleReasons(version.model, book).every_reason() if book else []
    reasons, features = of_rules + phrasebook.every_reason(), version.model.schema.features
    possible = dict.fromkeys((reason.code, reason.text) for reason in reasons)
    categories = {feature.name for feature in features if feature.kind == "category"}
    return {
        "counted": counted,
        "in_notices": [text.format(name="…") for text in LETTER_TEXTS],
        "others": [said for said in possible if said not in given],
        "lenders": [
            {"reason": reason, "side": side, "is_category": reason.feature in categories}
            for reason, side in phrasebook.lender_texts()
        ],
    }


def _with_todays_status(ancestor: dict[str, Any]) -> dict[str, Any]:
    """Release 1.1 recorded an ancestor as certified even with an open doubt."""
    certificate = TypeAdapter(Certificate).validate_python(ancestor["certificate"])
    return ancestor | {"certificate": certificate.describe()}


def write_report(version: Version, path: Path, record: TrackRecord | None = None) -> None:
    require_page_name(path, "report")
    write_page(render(version, record), path)
