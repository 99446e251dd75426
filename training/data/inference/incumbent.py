"""The old score or the old decision, which a new model is compared with and never sees."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.errors import DataError
from scarf_core.metrics.performance import auc
from scarf_core.schema import BAD
from scarf_core.spelling import MISSING_WORDS, TRUTHS, name_words
from training.data.cells.column import Column, Places
from training.data.inference.features import CodedColumn
from training.data.inference.kinds import holds_truths
from training.data.loan_table import Incumbent

LEAST_Z = 2  # standard errors by which outcomes must lean, to show which way a column runs
FEWEST_SCORES = 4
# Words, by how far from approval they are.
_STEPS = {
    0.0: re.compile(r"approv(e|ed|al)|accept(ed)?|grant(ed)?|pass(ed)?|booked|funded"),
    0.5: re.compile(r"refer(red|ral)?|review(ed)?|manual"),
    1.0: re.compile(r"declined?|reject(ed)?|den(y|ied)|refused?|fail(ed)?"),
}
_NEGATIONS = frozenset({"not", "non", "no", "never"})
_GRADE = re.compile(r"[a-z]\d?")


def read_incumbent(
    column: Column, places: Places, as_numbers: Callable[[], CodedColumn] | None, is_pinned: bool
) -> tuple[Incumbent, list[str]]:
    """With warnings. `as_numbers` codes a column of numbers, which `[kinds]` may have pinned."""
    name = column.name

    def of(kind: Literal["score", "decision"], steps: list[float], sign: int = 0) -> Incumbent:
        return Incumbent(name, kind, np.array(steps, float)[column.index], sign)

    if holds_truths(column):
        # Under a name such as `approved` or `declined`, true means what the name says.
        sign = {0.0: -1, 1.0: 1}.get(_step(name), 0)
        return of("decision", [TRUTHS.get(key, np.nan) for key in column.keys], sign), []
    if as_numbers:
        coded = as_numbers()
        values = np.where(np.isin(coded.values, coded.feature.special_codes), np.nan, coded.values)
        count = len(np.unique(values[~np.isnan(values)]))
        if not count:
            raise DataError(f"The incumbent {name!r} is empty. Name another column.")
        if count < FEWEST_SCORES and not is_pinned:
            raise DataError(
                f"The incumbent {name!r} has only {count} different number(s), which could be "
                "scores or codes for decisions. Write decisions as approve, decline or refer. "
                "If they are scores, give the column the kind number in [kinds]."
            )
        codes = ", ".join(f"{code:.15g}" for code in coded.feature.special_codes)
        told = [f"In the incumbent {name!r}, {codes} was taken for no score."] * bool(codes)
        return Incumbent(name, "score", values), coded.warnings + told
    keys = ["" if key in MISSING_WORDS else key for key in column.keys]
    if grades := _grades(set(keys) - {""}):
        return of("score", [grades.get(key, np.nan) for key in keys]), []
    steps = [_step(key) for key in keys]
    if (unknown := np.isnan(steps) & np.array([*map(bool, keys)])).any():
        raise DataError(
            f"The incumbent {name!r} has cells that are no score, grade or known decision: "
            f"{places.describe(unknown[column.index])}. Write approve, decline or refer."
        )
    return of("decision", steps, sign=1), []


def oriented(incumbent: Incumbent, labels: Ints, fitting: Ints) -> Incumbent:
    """With its `sign`, which the fitting rows' outcomes give wherever its words do not."""
    if incumbent.sign:
        return incumbent
    rows = fitting[~np.isnan(incumbent.values[fitting])]
    values, labels = incumbent.values[rows], labels[rows]
    lean = _lean(values, labels)
    # Applicants who never got a loan show no defaults, and would pass for the approved ones.
    is_one_sided = len(np.unique(values[labels == BAD])) < 2
    if incumbent.kind == "decision" and (abs(lean) < LEAST_Z or is_one_sided):
        raise DataError(
            f"The incumbent {incumbent.column!r} holds yes and no, and neither its name nor the "
            "outcomes show which means approved. Name the column approved or declined, or write "
            "those words in it."
        )
    told_by: Literal["outcomes", "guess"] = "outcomes" if abs(lean) >= LEAST_Z else "guess"
    return replace(incumbent, sign=1 if lean >= 0 else -1, told_by=told_by)


def _lean(values: Floats, labels: Ints) -> float:
    """Mann and Whitney's z, with ties. It is positive if defaults have the higher values."""
    area = auc(np.column_stack([-values, values]), labels)
    shares = np.unique(values, return_counts=True)[1] / max(len(values), 1)
    if area is None or len(shares) < 2:
        return 0.0
    variance = (1 - np.sum(shares**3)) * np.sum(1 / np.bincount(labels)) / 12
    return float((area - 0.5) / np.sqrt(variance))


def _step(text: str) -> float:
    """NaN unless the words name one decision. `Auto-approved` does, and `not approved` does not."""
    words = name_words(text)
    steps = [step for step, pattern in _STEPS.items() if any(map(pattern.fullmatch, words))]
    if len(steps) > 1 and 0.5 in steps:  # a manual approval is an approval
        steps.remove(0.5)
    return steps[0] if len(steps) == 1 and _NEGATIONS.isdisjoint(words) else np.nan


def _grades(keys: set[str]) -> dict[str, float]:
    """A to G or A1 to G5, in order. Letters with gaps, such as A, D and R, may be decisions."""
    letters = "".join(sorted({key[0] for key in keys}))
    if not (letters.startswith("abc") and all(map(_GRADE.fullmatch, keys))):
        return {}
    return {key: float(place) for place, key in enumerate(sorted(keys))}
