"""Fills `Version.validation`, whose layout is in docs/reference/report.md."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.decision import Decisions, decide
from scarf_core.errors import ScarfError
from scarf_core.metrics.diagnostics import diagnose
from scarf_core.metrics.fairness import compare_groups
from scarf_core.metrics.grade_rates import grade_rates
from scarf_core.metrics.rule_counts import count_rules
from scarf_core.model import Model
from scarf_core.offers import count_offers
from scarf_core.reasons.tally import tally
from scarf_core.scorer import Scorer
from training.data import LoanTable
from training.data.book import like_the_book
from training.data.split import Split
from training.evaluation.benchmark import logistic_benchmark
from training.evaluation.incumbent import against_incumbent
from training.evaluation.proxies import find_proxies
from training.evaluation.shapes import reversals, risk_shapes
from training.evaluation.stress import stress_test
from training.families.base import FittingRows
from training.families.boosted.fit import cost_of_directions
from training.settings import Settings

MOST_CERTIFICATION_ROWS = 50_000
MOST_SENSITIVITIES = 15


def validate(
    model: Model,
    table: LoanTable,
    split: Split,
    data: FittingRows,
    sensitivities: Floats | None,
    decisions: Decisions,
    settings: Settings,
) -> dict[str, Any]:
    """`decisions` are the model's on the test part. Nothing found here changes the model."""
    rng = np.random.default_rng([settings.seed, 9])
    held = rng.permutation(split.certification)[:MOST_CERTIFICATION_ROWS]
    usual, test = held[like_the_book(table.labels[held], data.sampling)], table.take(split.test)
    # No rule is fitted, so every row can be counted.
    book = like_the_book(table.labels, data.sampling) if model.rulebook else usual[:0]
    probabilities = decisions.assessment.expected.probabilities
    return {
        "rules": count_rules(model, table.rows[book], table.labels[book]),
        "diagnostics": diagnose(model, decisions, test.labels)
        | {"incumbent": against_incumbent(test, decisions, settings.seed)},
        "reasons": tally(Scorer(model).columns(decisions)["reasons"]),
        "grades": grade_rates(model.grades, probabilities, test.labels),
        "offers": count_offers(model, test.rows),
        "columns": [asdict(note) | {"doubts": list(note.doubts)} for note in table.columns],
        "sensitivities": _main_sensitivities(model, sensitivities),
        "stress": _if_possible(lambda: stress_test(model, data.rows, test, sensitivities, rng)),
        "benchmark": _if_possible(
            lambda: logistic_benchmark(data, table.take(held), test, decisions, settings)
        ),
        "protected": _protected(model, table, np.append(split.test, usual), decisions),
        "proxies": find_proxies(model, table, settings.seed),
        **_responses(model, data, test, sensitivities),
        "directions": _if_possible(lambda: _directions(data, settings)),
    }


def _directions(data: FittingRows, settings: Settings) -> dict[str, Any] | None:
    if not any(feature.direction for feature in data.schema.features):
        return None
    held, free = cost_of_directions(data, settings)
    return None if held is None or free is None else {"auc": held, "auc_without": free}


def _responses(
    model: Model, data: FittingRows, test: LoanTable, shares: Floats | None
) -> dict[str, Any]:
    """Only for two classes, since with more there is no single risk to plot."""
    if shares is None or not model.schema.is_binary:
        return {}
    ranked = np.argsort(-shares, kind="stable")
    return {
        "shapes": risk_shapes(model, data.rows, test.rows, ranked),
        "reversals": reversals(model, data.rows, test.rows, ranked),
    }


def _main_sensitivities(model: Model, shares: Floats | None) -> list[dict[str, Any]]:
    if shares is None:
        return []
    return [
        {"feature": model.schema.features[at].name, "share": float(shares[at])}
        for at in np.argsort(-shares, kind="stable")[:MOST_SENSITIVITIES]
        if shares[at] > 0
    ]


def _protected(
    model: Model, table: LoanTable, unseen: Ints, first: Decisions
) -> list[dict[str, Any]]:
    """The certification rows join the test rows, since small groups need all they can get."""
    if not table.protected:
        return []
    actions = first.result.actions
    if len(rest := unseen[len(actions) :]):
        actions = np.append(actions, decide(model, table.rows[rest]).result.actions)
    return [
        compare_groups(name, values[unseen], actions, model.schema)
        for name, values in table.protected.items()
    ]


def _if_possible(side_study: Callable[[], dict[str, Any] | None]) -> dict[str, Any] | None:
    """A table too odd for a side study still gets its model, and the report notes the gap."""
    try:
        return side_study()
    except (ArithmeticError, ValueError, ScarfError):
        return None
