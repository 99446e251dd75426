"""Reads a table as training does, but goes on past the questions at which training stops."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from training.data import ColumnNote, ColumnRules, LoanTable
from training.data.cells.column import Column
from training.data.files.source import Source
from training.data.inference.roles import SET_ASIDE
from training.data.load import code_table, read_cells, with_applications
from training.data.rules import OpenQuestionError
from training.evaluation.slices import leaking_slices
from training.inspection.profile import Profile, profile_of, tally_of

ON_DIRECTIONS = (
    "Where one is declared, a better value never raises the risk. These come from each column "
    "alone, and a wrong one costs accuracy, so keep only those that you know to be true."
)
_ON_LEAKS = "If the column is not known when the loan is decided, --drop it."
_KINDS = ("number", "category")


@dataclass(frozen=True)
class SurveyedColumn:
    """`role` is feature, target, protected, date, group or set_aside."""

    name: str
    role: str
    kind: str | None
    detail: str
    profile: Profile
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class Survey:
    """`table` is as it stands before the applications set anything aside.

    `rules` are the user's, and `guesses` the settings that stood in for answers to `questions`.
    """

    table: LoanTable
    source: Source
    rules: ColumnRules
    guesses: dict[str, Any]
    columns: list[SurveyedColumn]
    warnings: list[str]
    questions: list[str]

    @property
    def directions(self) -> dict[str, list[str]]:
        """For each setting that declares a direction, the numbers that alone run that way."""
        named = {
            key: [column.name for column in self.columns if column.profile.direction == key]
            for key in ("safer_when_higher", "riskier_when_higher")
        }
        return {key: names for key, names in named.items() if names}

    def describe(self) -> dict[str, Any]:
        columns = [asdict(column) for column in self.columns]
        return {
            "source": self.table.source,
            "rows": len(self.table.labels),
            "classes": list(self.table.schema.classes),
            "columns": [column | column.pop("profile") for column in columns],
            "warnings": self.warnings,
            "questions": self.questions,
        }


def survey(path: Path, rules: ColumnRules) -> Survey:
    cells, rules = read_cells(path, rules)
    guesses: dict[str, Any] = {}
    asked: dict[str, str] = {}
    while True:
        try:
            guessed = replace(rules, **guesses)
            table = code_table(replace(cells, columns=dict(cells.columns)), guessed)
            break
        except OpenQuestionError as question:
            if question.guess.keys() <= guesses.keys():
                raise
            guesses |= question.guess
            asked[question.column] = str(question)
    arrived = with_applications(table, guessed)
    leaks = {found.column: (f"{found.text} {_ON_LEAKS}",) for found in leaking_slices(arrived)}
    notes = [replace(n, doubts=(*n.doubts, *leaks.get(n.name, ()))) for n in arrived.columns]
    columns = [_finding(n, cells.columns.get(n.name), arrived, asked.get(n.name)) for n in notes]
    shown = {doubt for column in columns for doubt in column.doubts}
    warnings = [warning for warning in arrived.warnings if warning not in shown]
    return Survey(table, cells.source, rules, guesses, columns, warnings, list(asked.values()))


def _finding(
    note: ColumnNote, column: Column | None, table: LoanTable, question: str | None
) -> SurveyedColumn:
    role = "feature" if note.role in _KINDS else note.role.replace(SET_ASIDE, "set_aside")
    kind = note.kind or ("category" if role in ("target", "group") else None)
    at = table.schema.positions.get(note.name)
    if role == "feature" and at is not None:
        labels = table.labels if table.schema.is_binary else None
        profile = profile_of(table.schema.inputs[at], table.rows[:, at], labels)
    elif role == "date" and table.dates is not None:
        profile = Profile(float(np.isnan(table.dates).mean()))
    elif column is None:  # a derived field that is no feature
        profile = Profile(float(np.isnan(table.rows[:, at]).mean()) if at is not None else 1.0)
    else:
        profile = tally_of(column, with_values=role == "target")
    doubts = (question, *note.doubts) if question else note.doubts
    return SurveyedColumn(note.name, role, kind, note.detail, profile, doubts)
