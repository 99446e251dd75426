"""The report's table of grades."""

from typing import Any

from model_store import Version
from scarf_core.assessment import calibrated_scores
from scarf_core.metrics.grade_rates import grade_rates
from training.data.book import like_the_book


def measured_grades(version: Version) -> list[dict[str, Any]] | None:
    """Grades that a revision changed are measured on the pooled scores, if the version has any."""
    stored: list[dict[str, Any]] | None = version.validation.get("grades")
    model, kept = version.model, version.held_out
    if stored or not (model.grades and kept):
        return stored
    scores, labels, _ = kept.test.loans()
    assert labels is not None
    usual = like_the_book(labels, kept.sampling)
    probabilities = calibrated_scores(model, scores).expected.probabilities
    return grade_rates(model.grades, probabilities[usual], labels[usual])
