"""Gives every column but the target its role."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scarf_core.arrays import Floats
from scarf_core.errors import DataError, SettingsError
from scarf_core.schema import Feature
from scarf_core.spelling import listed
from scarf_core.traits import ColumnSample, find_traits
from training.data.cells.column import Column, Places
from training.data.cells.numbers import DecimalEvidence, NumberCells, read_numbers
from training.data.files.source import Source
from training.data.inference.cautions import trait_warning
from training.data.inference.derived import inputs_named, work_out
from training.data.inference.features import CodedColumn, code_categories, code_losses, code_numbers
from training.data.inference.incumbent import read_incumbent
from training.data.inference.kinds import infer_kind
from training.data.inference.loan_date import likely_loan_dates, read_loan_dates
from training.data.inference.set_aside import Redundancy, identifier_reason, runs_in_order
from training.data.inference.special_codes import may_be_an_amount
from training.data.loan_table import ColumnNote, Incumbent
from training.data.names import is_unnamed, names_money
from training.data.rules import EVERY_COLUMN, ColumnRules, Kind

SET_ASIDE = "set aside"
SAMPLE_ROWS = 50_000


class Roles:
    """The features, protected columns, amount and dates of a table, with a note on each column."""

    def __init__(
        self, columns: list[Column], rules: ColumnRules, places: Places, source: Source
    ) -> None:
        self.features: list[CodedColumn] = []
        self.protected: dict[str, NDArray[Any]] = {}
        self.amount: Floats | None = None
        self.dates: Floats | None = None
        self.date_column: str | None = None
        self.day_first: bool | None = None
        self.losses: Floats | None = None
        self.incumbent: Incumbent | None = None
        self.notes: dict[str, ColumnNote] = {}
        self.doubts: defaultdict[str, list[str]] = defaultdict(list)
        self._rules, self._places, self._source = rules, places, source
        self.kinds: dict[str, Kind] = {}
        self._numbers: dict[str, NumberCells] = {}
        self._gap_words: set[str] = set()
        self._redundancy = Redundancy()
        self._columns = {column.name: column for column in columns}
        self.for_formulas: list[CodedColumn] = []  # the derived fields and all that they read
        self._decimals = DecimalEvidence(rules.decimal, source.separator)

        self._barred = {
            name: "the model does not read it"
            if rules.model_levels
            else "not among the features that were named"
            for name in (*self._columns, *rules.derived)
            if rules.features and name not in rules.features
        }
        self._barred |= dict.fromkeys(rules.drop, "dropped as asked")
        needed = {*rules.protected, rules.date, rules.amount, rules.loss, rules.incumbent}
        needed.add(rules.model_score)
        # A formula must not carry a trait into the model from a column that was dropped.
        needed.update(inputs_named(rules.derived_fields, self._columns))
        unread = {*rules.drop, rules.group} - needed
        for name in rules.drop:
            self._note(name, SET_ASIDE, self._barred[name])
        columns = [column for column in columns if column.name not in unread]
        for column in columns:
            self._read(column)
        self._traits = self._find_traits(columns)
        if rules.protect_traits:
            self._rules = rules = replace(rules, protected=(*rules.protected, *self._traits))
        self.protected_names = rules.protected
        dates = [n for n, kind in self.kinds.items() if kind == "date" and n not in rules.protected]
        self._is_one_of_several = not rules.date and len(dates) > 1
        likely = likely_loan_dates(dates) if self._is_one_of_several else dates
        self._date = rules.date or (likely[0] if len(likely) == 1 else None)
        for column in columns:  # first, so that any copy of one is set aside
            if column.name in rules.protected:
                self._assign_protected(column)
        for column in columns:
            self._assign(column)
        if rules.derived:
            self._assign_derived()
        for name, trait in self._traits.items():
            self.doubts[name].append(trait_warning(name, trait, rules.protect_traits))
        if self._is_one_of_several and self.dates is None:
            self.doubts[dates[0]].append(
                f"None of {listed(dates)} was taken for the loans' date, so nothing checks for "
                "immature loans or rising defaults. If one is, name it with --date."
            )

    def code_for_rules(self, name: str) -> CodedColumn | None:
        """Any column but a date, whatever its role."""
        column = self._columns[name]
        if name not in self.kinds:
            self._read(column)
        if self.kinds[name] == "date":
            return None
        coded = self._code(column)
        self.doubts[name] += [text for text in coded.warnings if text not in self.doubts[name]]
        if name in self.protected:
            self._note(name, "protected", "for audit and rules only; the model never sees it")
        self._tell_of_guessed_codes(coded.feature)
        return coded

    def model_scores(self) -> Floats:
        name = self._rules.model_score or ""
        self._note(name, SET_ASIDE, "your model's score, which was reproduced")
        column, cells = self._columns[name], self._numbers[name]
        return code_numbers(column, cells, self._rules, self._decimals, self._places).values

    def _read(self, column: Column) -> None:
        cells = self._numbers[column.name] = read_numbers(column)
        self.kinds[column.name] = self._kind(column)
        if self.kinds[column.name] == "number":
            self._decimals.add(column.name, cells)
            self._gap_words |= cells.markers

    def _find_traits(self, columns: list[Column]) -> dict[str, str]:
        """Among the columns to which the user gave no other role."""
        rules, samples = self._rules, list[ColumnSample]()
        for column in columns:
            if self.kinds[column.name] == "number":
                rows = column.index[:: 1 + len(column.index) // SAMPLE_ROWS]
                numbers = self._numbers[column.name].values(rules.decimal)[rows]
                samples.append(ColumnSample(column.name, numbers=numbers))
            else:
                samples.append(ColumnSample(column.name, set(column.keys)))
        return self._unsettled_traits(samples)

    def _unsettled_traits(self, samples: list[ColumnSample]) -> dict[str, str]:
        rules = self._rules
        settled = {*rules.protected, *rules.allow_traits}
        roles = rules.date, rules.amount, rules.loss, rules.incumbent, rules.model_score
        settled.update(filter(None, roles))
        return {name: trait for name, trait in find_traits(samples).items() if name not in settled}

    def _tell_of_guessed_codes(self, feature: Feature) -> None:
        """Rules treat special codes as missing, and only a feature's note would list them."""
        name, rules = feature.name, self._rules
        is_shown = name == rules.amount or any(c.feature.name == name for c in self.features)
        if feature.special_codes and self._guesses_codes(name) and not is_shown:
            codes = ", ".join(f"{code:.15g}" for code in feature.special_codes)
            but = " A rule that holds of the number still fires." * bool(feature.doubtful_codes)
            warning = (
                f"Rules count {codes} in {name!r} as missing, since it looks like a special code."
                f"{but} Give the column's codes in [special_codes], or [] if it has none."
            )
            self.doubts[name] += [warning] * (warning not in self.doubts[name])

    def _guesses_codes(self, name: str) -> bool:
        return self._rules.special_codes.keys().isdisjoint((name, EVERY_COLUMN))

    def _kind(self, column: Column) -> Kind:
        rules, name = self._rules, column.name
        if name in (rules.date, rules.amount, rules.loss, rules.model_score):
            return "date" if name == rules.date else "number"
        if name in rules.kinds:
            return rules.kinds[name]
        kind = infer_kind(column, self._numbers[name])
        if kind == "number" and name in self._source.categories and not column.is_text:
            return "category"
        if kind == "date" and not rules.infer:
            return "number" if self._numbers[name].readable.any() else "category"
        return kind

    def _assign(self, column: Column) -> None:
        if column.name == self._rules.incumbent:
            self._assign_incumbent(column)
        elif self.kinds[column.name] == "date":
            self._assign_date(column)
        elif column.name == self._rules.loss:
            cells = self._numbers[column.name]
            self.losses = code_losses(column, cells, self._rules, self._decimals, self._places)
            self._note(column.name, SET_ASIDE, "the money that a loan lost; never a feature")
        elif column.name in self._barred and column.name != self._rules.amount:
            if column.name not in self.notes:
                self._note(column.name, SET_ASIDE, self._barred[column.name])
        elif column.name not in self._rules.protected:
            self._assign_feature(self._code(column))

    def _code(self, column: Column) -> CodedColumn:
        cells = self._numbers[column.name]
        if self.kinds[column.name] != "number":
            return code_categories(column, cells, self._rules, self._places, self._gap_words)
        coded = code_numbers(column, cells, self._rules, self._decimals, self._places)
        guessed = coded.feature.special_codes if self._guesses_codes(column.name) else ()
        doubtful = tuple(filter(may_be_an_amount, guessed))
        return replace(coded, feature=replace(coded.feature, doubtful_codes=doubtful))

    def _assign_derived(self) -> None:
        rules, count = self._rules, len(self._places.lines)
        fields, behind = work_out(rules, self._columns, self.code_for_rules, count)
        inputs = map(self.code_for_rules, inputs_named(rules.derived_fields, self._columns))
        self.for_formulas = [*filter(None, inputs), *fields]
        traits = self._unsettled_traits(
            [ColumnSample(c.feature.name, (), c.values) for c in fields]
        )
        self._traits |= traits
        protected = {*rules.protected, *(traits if rules.protect_traits else ())}
        for coded in fields:
            name = coded.feature.name
            self.kinds[name] = "number"
            if read := sorted(protected & behind[name]):
                if name in (*rules.allow_traits, rules.amount):
                    raise SettingsError(
                        f"{name!r} is derived from the protected column {read[0]!r}, so it cannot "
                        f"be allowed or be the amount unless {read[0]!r} is allowed too."
                    )
                self._traits.pop(name, None)
            if read or name in protected:
                self.protected[name] = coded.values
                self.protected_names += (name,) * (name not in self.protected_names)
                why = f", since it reads {listed(read)}" if read else ""
                self._note(name, "protected", f"derived; the model never sees it{why}")
                continue
            if rules.incumbent in behind[name]:
                self._barred[name] = "it reads the incumbent"
            self._assign_feature(coded)
            note = self.notes[name]
            self._note(name, note.role, "; ".join(filter(None, ("derived", note.detail))))

    def _assign_protected(self, column: Column) -> None:
        coded = self._code(column)
        self._redundancy.reason(coded)
        if self.kinds[column.name] == "number":
            self.protected[column.name] = coded.values
            self.doubts[column.name] += coded.warnings
        else:
            gaps = set(coded.feature.missing_markers)
            keys = ["" if key in gaps else key for key in column.keys]
            self.protected[column.name] = np.array(keys, dtype=object)[column.index]
        self._note(column.name, "protected", "for audit only; the model never sees it")

    def _assign_incumbent(self, column: Column) -> None:
        name = column.name
        as_numbers = partial(self._code, column) if self.kinds[name] == "number" else None
        old, warnings = read_incumbent(column, self._places, as_numbers, name in self._rules.kinds)
        self.incumbent = old
        self.doubts[name] += warnings
        missing = np.isnan(old.values).sum()
        gaps = f"; missing from {missing:,} row(s)" if missing else ""
        self._note(name, SET_ASIDE, f"the incumbent {old.kind}; never a feature{gaps}")

    def _assign_date(self, column: Column) -> None:
        name, dates = column.name, None
        if name == self._date:
            try:
                dates = read_loan_dates(column, self._numbers[name], self._rules, self._places)
            except DataError:
                if not self._is_one_of_several:  # a wrong guess must not refuse the table
                    raise
        if dates:
            self.dates, self.date_column, self.day_first = dates.days, name, dates.day_first
            self.doubts[name] += dates.warnings
            self._note(name, "date", dates.detail)
        elif name not in self.protected:
            hint = "" if self._rules.date else "; if it orders the loans, name it with --date"
            self._note(name, SET_ASIDE, f"a date is never a feature{hint}")

    def _assign_feature(self, coded: CodedColumn) -> None:
        rules, name = self._rules, coded.feature.name
        is_amount = name == rules.amount
        if is_amount:
            self.amount = coded.values
        self.doubts[name] += coded.warnings
        reason = self._barred.get(name)
        if rules.infer and not reason and name not in rules.model_levels:
            if not is_amount and name not in rules.kinds and name not in rules.derived:
                reason = self._as_identifier(coded)
            reason = reason or self._redundancy.reason(coded)
        if reason is None:
            self.features.append(coded)
        elif reason == "empty" and is_unnamed(name) and not (is_amount or name in rules.derived):
            return
        detail = [reason or coded.detail, "the costs' amount" if is_amount else ""]
        self._note(
            name, SET_ASIDE if reason else coded.feature.kind, "; ".join(filter(None, detail))
        )

    def _as_identifier(self, coded: CodedColumn) -> str | None:
        name = coded.feature.name
        if reason := identifier_reason(coded):
            self.doubts[name].append(
                f"Set aside {name!r}, which looks like {reason}. "
                "To use it, give it a kind in [kinds]."
            )
        elif runs_in_order(coded) and not names_money(name):
            self.doubts[name].append(
                f"Column {name!r} never repeats and runs in order. If it is an id, --drop it."
            )
        return reason

    def _note(self, name: str, role: str, detail: str) -> None:
        self.notes[name] = ColumnNote(name, role, detail)
