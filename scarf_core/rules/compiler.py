"""Turns a condition into a function of coded rows, checking its names and kinds on the way.

A condition holds, fails, or is unsettled because a value is missing. `and` and `or` treat the last
as SQL treats null, so `age < 18 or bankrupt` holds for a bankrupt of unknown age.
"""

import ast
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.errors import SettingsError
from scarf_core.rules.syntax import Atom, Condition
from scarf_core.schema import UNSEEN, Feature, Schema
from scarf_core.spelling import TRUTHS, name_key, suggestion, text_key

Values = Callable[[Floats], Any]  # a number for each row or one for all, with NaN for a gap
Test = Callable[[Floats], tuple[Bools, Bools]]  # where it holds, and where it fails

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: lambda above, below: above / np.where(below == 0, np.nan, below),
}
# Each with its opposite. Both are false of NaN.
_COMPARISONS: dict[type, tuple[Callable[[Any, Any], Any], ...]] = {
    ast.Lt: (np.less, np.greater_equal),
    ast.LtE: (np.less_equal, np.greater),
    ast.Gt: (np.greater, np.less_equal),
    ast.GtE: (np.greater_equal, np.less),
    ast.Eq: (np.equal, lambda left, right: (left < right) | (left > right)),
}
_NEGATED: dict[type, type] = {ast.NotEq: ast.Eq, ast.NotIn: ast.In, ast.IsNot: ast.Is}


def find_column(wanted: str, names: Iterable[str]) -> str | None:
    """The name itself, or else the only one that differs in case, spaces or underscores."""
    alike = [name for name in names if name_key(name) == name_key(wanted)]
    return wanted if wanted in alike else alike[0] if len(alike) == 1 else None


def position_of(schema: Schema, wanted: str, advice: str = "") -> int:
    if wanted in schema.positions:
        return schema.positions[wanted]
    name = find_column(wanted, schema.columns)
    if name is None:
        hint = suggestion(wanted, schema.columns) or advice
        raise SettingsError(f"The table has no column {wanted[:100]!r}.{hint}")
    if name in (schema.target, schema.loss):
        raise SettingsError(f"{name!r} is an outcome, which is not known when a loan is decided.")
    if name not in schema.positions:
        raise SettingsError(f"{name!r} holds dates, and rules read only numbers and categories.")
    return schema.positions[name]


def values_of(schema: Schema, position: int) -> Values:
    """One column, with its special codes as gaps."""
    if not len(codes := np.array(schema.inputs[position].special_codes)):
        return lambda rows: rows[:, position]
    return lambda rows: np.where(
        (rows[:, position, None] == codes).any(1), np.nan, rows[:, position]
    )


class Compiler:
    """`reads` has the columns that the condition uses.

    `unknown_levels` pairs a column with each category that it cannot yet tell from other new ones.
    """

    def __init__(self, condition: Condition, schema: Schema) -> None:
        self._condition, self._schema, self._refusal = condition, schema, condition.refusal
        self._features = {atom.start: self._find(atom) for atom in condition.columns()}
        self.reads = {feature.name for feature in self._features.values()}
        self.unknown_levels: list[tuple[str, str]] = []
        self.test = self._test(condition.tree)

    def _test(self, node: ast.expr) -> Test:
        if isinstance(node, ast.BoolOp):
            parts = [self._test(part) for part in node.values]
            return _all(parts) if isinstance(node.op, ast.And) else _not(_all([*map(_not, parts)]))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return _not(self._test(node.operand))
        if isinstance(node, ast.Compare):
            pairs = zip(node.ops, pairwise([node.left, *node.comparators]), strict=True)
            return _all([self._comparison(type(sign), *sides) for sign, sides in pairs])
        if (feature := self._column(node)) and feature.is_flag:
            values = self._values(feature)
            yes, no = (self._code(feature, node, Atom("truth", w, 0, 0)) for w in ("yes", "no"))
            return lambda rows: (values(rows) == yes, values(rows) == no)
        raise self._refusal(node, "This is not true or false. Compare it with something")

    def _comparison(self, sign: type, left: ast.expr, right: ast.expr) -> Test:
        if sign in _NEGATED:
            return _not(self._comparison(_NEGATED[sign], left, right))
        if not any(atom.kind == "name" for atom in self._atoms(left, right)):
            raise self._refusal(left, "This compares no column. A name goes bare or in backticks")
        if sign is ast.Is:
            return self._is_missing(left, right)
        if sign is ast.In:
            items = right.elts if isinstance(right, ast.List | ast.Tuple) else [right]
            if not items or not all(map(self._literal, items)):
                raise self._refusal(right, 'After `in` comes a list of values, such as ["a", "b"]')
            return self._among(left, items)
        if sign is ast.Eq and self._literal(right):
            return self._among(left, [right])
        if sign is ast.Eq and self._literal(left):
            return self._among(right, [left])
        first, second, (holds, fails) = self._number(left), self._number(right), _COMPARISONS[sign]

        def compare(rows: Floats) -> tuple[Bools, Bools]:
            sides = first(rows), second(rows)
            return holds(*sides), fails(*sides)

        return compare

    def _is_missing(self, left: ast.expr, right: ast.expr) -> Test:
        word = self._condition.atom(right)
        if not (word and word.kind == "name" and word.text.lower() == "missing"):
            raise self._refusal(right, "Only `missing` can follow `is`. Write == to compare")
        if not (feature := self._column(left)):
            raise self._refusal(left, "Only a column can be missing")
        values = self._values(feature)
        return lambda rows: (gaps := np.isnan(values(rows)), ~gaps)

    def _among(self, node: ast.expr, items: list[ast.expr]) -> Test:
        feature = self._column(node)
        values = self._values(feature) if feature else self._number(node)
        literals = ((item, atom) for item in items if (atom := self._literal(item)))
        codes = np.unique(
            [self._code(feature or Feature("", "number"), *pair) for pair in literals]
        )

        def among(rows: Floats) -> tuple[Bools, Bools]:
            cells = values(rows)
            found = codes.take(codes.searchsorted(cells), mode="clip") == cells
            return found, ~(found | np.isnan(cells))

        return among

    def _code(self, feature: Feature, node: ast.expr, literal: Atom) -> float:
        """What a coded row holds when the column has this value."""
        key, name = text_key(literal.text), feature.name
        if feature.kind == "number":
            if feature.is_flag and literal.kind != "number" and key in TRUTHS:
                return float(TRUTHS[key])
            if literal.kind != "number":
                raise self._refusal(node, "This is not a number, and is compared with one")
            if float(key) in feature.special_codes:
                why = f"This special code counts as a gap. Write `{name} is missing`"
                raise self._refusal(node, why)
            return float(key)
        key = key.zfill(feature.digits) if key.isdigit() else key
        if np.isnan(code := feature.code(key)):
            raise self._refusal(node, f"This is a gap. Write `{name} is missing`")
        if code == UNSEEN:
            is_wordy = feature.levels and not any(level[-1].isdigit() for level in feature.levels)
            if literal.kind in ("number", "truth") and is_wordy and not feature.is_flag:
                raise self._refusal(node, f"{name!r} holds words, and this is not text in quotes")
            self.unknown_levels.append((name, key))
        return code

    def _number(self, node: ast.expr) -> Values:
        if isinstance(node, ast.BinOp):
            first, second = self._number(node.left), self._number(node.right)
            work = _ARITHMETIC[type(node.op)]
            return lambda rows: work(first(rows), second(rows))
        if isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Not):
            inner = self._number(node.operand)
            return (lambda rows: -inner(rows)) if isinstance(node.op, ast.USub) else inner
        if feature := self._column(node):
            if feature.kind == "number":
                return self._values(feature)
            raise self._refusal(
                node,
                f"{feature.name!r} holds categories, which take only ==, != or `in`, with text in "
                "quotes. If it holds numbers, say so in [kinds]",
            )
        if (atom := self._condition.atom(node)) and atom.kind == "number":
            constant = np.float64(float(atom.text))
            return lambda _: constant
        raise self._refusal(node, "This is not a number, and one is needed here")

    def _column(self, node: ast.expr) -> Feature | None:
        return self._features.get(node.col_offset) if isinstance(node, ast.Name) else None

    def _find(self, atom: Atom) -> Feature:
        try:
            at = position_of(self._schema, atom.text, " If it is a value, put it in quotes.")
        except SettingsError as error:
            raise self._refusal(atom, str(error)) from None
        return self._schema.inputs[at]

    def _values(self, feature: Feature) -> Values:
        return values_of(self._schema, self._schema.positions[feature.name])

    def _literal(self, node: ast.expr) -> Atom | None:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            atom = self._condition.atom(node.operand)
            return atom._replace(text=f"-{atom.text}") if atom and atom.kind == "number" else None
        atom = self._condition.atom(node)
        return atom if atom and atom.kind != "name" else None

    def _atoms(self, *nodes: ast.expr) -> list[Atom]:
        names = (part for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name))
        return [self._condition.atoms[name.col_offset] for name in names]


def _not(test: Test) -> Test:
    return lambda rows: test(rows)[::-1]


def _all(tests: list[Test]) -> Test:
    def every(rows: Floats) -> tuple[Bools, Bools]:
        holds, fails = zip(*(test(rows) for test in tests), strict=True)
        return reduce(np.logical_and, holds), reduce(np.logical_or, fails)

    return every if len(tests) > 1 else tests[0]
