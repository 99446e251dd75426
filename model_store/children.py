"""What a recalibration and a revision keep of their parent's validation."""

from typing import Any

from model_store.version import Version
from scarf_core.arrays import Ints
from scarf_core.decision import Decisions
from scarf_core.metrics.diagnostics import diagnose
from scarf_core.metrics.grade_rates import grade_rates
from scarf_core.model import Model
from scarf_core.reasons.tally import tally
from scarf_core.scorer import Scorer


def inherited_validation(parent: Version) -> dict[str, Any]:
    """The studies that need the training table stay as the first ancestor left them."""
    lineage = [*parent.validation.get("lineage", ()), parent.summary.describe()]
    return parent.validation | {"lineage": lineage, "offers": None}


def measured_again(model: Model, decisions: Decisions, labels: Ints) -> dict[str, Any]:
    return {
        "diagnostics": diagnose(model, decisions, labels),
        "grades": grade_rates(model.grades, decisions.assessment.expected.probabilities, labels),
        "reasons": tally(Scorer(model).columns(decisions)["reasons"]),
    }
