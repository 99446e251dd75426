"""Turns conditions and formulas into a program over coded rows, checking names and kinds."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from itertools import pairwise

import numpy as np

from scarf_core.errors import SettingsError
from scarf_core.rules import program as op
from scarf_core.rules.program import Program
from scarf_core.rules.syntax import Atom, Expression, parse_formula
from scarf_core.schema import UNSEEN, Feature, Schema
from scarf_core.spelling import TRUTHS, find_column, suggestion, text_key

_ARITHMETIC = {ast.Add: op.ADD, ast.Sub: op.ADD, ast.Mult: op.MULTIPLY, ast.Div: op.DIVIDE}
_NEGATED: dict[type, type] = {
    ast.NotEq: ast.Eq,
    ast.NotIn: ast.In,
    ast.IsNot: ast.Is,
    ast.GtE: ast.Lt,
    ast.LtE: ast.Gt,
}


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
        raise SettingsError(f"{name!r} holds dates, and only numbers and categories can be read.")
    return schema.positions[name]


class Compiler:
    """Adds expressions to one `program`. A derived field is worked out again wherever it is read.

    With `as_written`, a column's `doubtful_codes` are numbers, and not gaps.

    It notes what it meets. `reads` has the columns, with those behind a derived field. `listed` has
    the values that each is tested for, and `thresholds` has each that is used as a number, with
    the numbers that it is compared with.
    `unknown_levels` pairs a column with each category that it cannot yet tell from other new ones.
    """

    def __init__(self, schema: Schema, program: Program, as_written: bool = False) -> None:
        self.program, self._schema, self._as_written = program, schema, as_written
        self.reads: set[str] = set()
        self.listed: defaultdict[str, set[float]] = defaultdict(set)
        self.thresholds: defaultdict[str, set[float]] = defaultdict(set)
        self.unknown_levels: list[tuple[str, str]] = []
        self.derived: dict[str, int] = {}
        self.inputs: dict[str, set[str]] = {}
        for field in schema.derived:
            self.reads = self.inputs[field.name] = set()
            formula = self._begin(parse_formula(field))
            self.derived[field.name] = (self._test if is_test(formula) else self._number)(formula)
        self.reads = set()

    def condition(self, expression: Expression) -> int:
        return self._test(self._begin(expression))

    def values(self, feature: Feature) -> int:
        """One column, with its special codes as gaps."""
        self.reads |= {feature.name, *self.inputs.get(feature.name, ())}
        if feature.name in self.derived:
            return self.derived[feature.name]
        step = self.program.add(op.COLUMN, self._schema.positions[feature.name])
        numbers = feature.doubtful_codes if self._as_written else ()
        if codes := [code for code in feature.special_codes if code not in numbers]:
            return self._unless(self.program.among(step, codes), step, op.MISSING_VALUE)
        return step

    def _begin(self, expression: Expression) -> ast.expr:
        self._expression, self._refusal = expression, expression.refusal
        self._features = {atom.start: self._find(atom) for atom in expression.columns()}
        return expression.tree

    def _test(self, node: ast.expr) -> int:
        add = self.program.add
        if isinstance(node, ast.BoolOp):
            parts = map(self._test, node.values)
            return reduce(self.program.either if isinstance(node.op, ast.Or) else self._both, parts)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return add(op.NOT, self._test(node.operand))
        if isinstance(node, ast.Compare):
            pairs = zip(node.ops, pairwise([node.left, *node.comparators]), strict=True)
            return reduce(self._both, (self._comparison(type(s), *sides) for s, sides in pairs))
        if isinstance(node, ast.IfExp):
            return add(op.IF, *map(self._test, (node.test, node.body, node.orelse)))
        if (feature := self._column(node)) and feature.is_flag:
            yes, no = (self._code(feature, node, Atom("truth", w, 0, 0)) for w in ("yes", "no"))
            answer = self._known(feature, [yes, no])
            is_other = add(op.NOT, self.program.among(answer, [yes, no]))
            return self._unless(is_other, self.program.among(answer, [yes]), op.MISSING_VALUE)
        raise self._refusal(node, "This is not true or false. Compare it with something")

    def _comparison(self, sign: type, left: ast.expr, right: ast.expr) -> int:
        if sign in _NEGATED:
            return self.program.add(op.NOT, self._comparison(_NEGATED[sign], left, right))
        if not any(map(self._column, (*ast.walk(left), *ast.walk(right)))):
            raise self._refusal(left, "This compares no column. A name goes bare or in backticks")
        if sign is ast.Is:
            return self._is_missing(left, right)
        if sign is ast.In:
            items = right.elts if isinstance(right, ast.List | ast.Tuple) else [right]
            if not items or not all(map(self._literal, items)):
                raise self._refusal(right, 'After `in` comes a list of values, such as ["a", "b"]')
            return self._among(left, items)
        for side, other in ((left, right), (right, left)):
            if sign is ast.Eq and self._literal(other):
                return self._among(side, [other])
        first, second = self._number(left), self._number(right)
        for side, other in ((left, right), (right, left)):
            if (feature := self._column(side)) and (literal := self._literal(other)):
                self.thresholds[feature.name].add(float(literal.text))
        sides = (second, first) if sign is ast.Gt else (first, second)
        return self.program.add(op.EQUAL if sign is ast.Eq else op.LESS, *sides)

    def _is_missing(self, left: ast.expr, right: ast.expr) -> int:
        word = self._expression.atom(right)
        if not (word and word.kind == "name" and word.text.lower() == "missing"):
            raise self._refusal(right, "Only `missing` can follow `is`. Write == to compare")
        if not (feature := self._column(left)):
            raise self._refusal(left, "Only a column can be missing")
        return self.program.add(op.IS_GAP, self.values(feature))

    def _among(self, node: ast.expr, items: list[ast.expr]) -> int:
        feature = self._column(node)
        literals = ((item, atom) for item in items if (atom := self._literal(item)))
        codes = [self._code(feature or Feature("", "number"), *pair) for pair in literals]
        return self.program.among(
            self._known(feature, codes) if feature else self._number(node), codes
        )

    def _known(self, feature: Feature, named: list[float]) -> int:
        """The column, unsettled where it has a value that neither training nor this test knows."""
        step, program = self.values(feature), self.program
        self.listed[feature.name].update(named)
        if not self._schema.is_closed(feature):
            return step
        if feature.kind == "category":
            return self._unless(program.among(step, [UNSEEN]), step, op.UNKNOWN_VALUE)
        is_known = program.among(step, {*feature.known_numbers, *named})
        return self._unless(program.add(op.NOT, is_known), step, op.UNKNOWN_VALUE)

    def _code(self, feature: Feature, node: ast.expr, literal: Atom) -> float:
        """What a coded row holds when the column has this value."""
        key, name = text_key(literal.text), feature.name
        if feature.kind == "number":
            if feature.is_flag and literal.kind != "number" and key in TRUTHS:
                return float(TRUTHS[key])
            if literal.kind != "number":
                raise self._refusal(node, "This is not a number, and is compared with one")
            if float(key) in feature.special_codes and float(key) not in feature.doubtful_codes:
                why = f"This special code counts as a gap. Write `{name} is missing`"
                raise self._refusal(node, why)
            return float(key)
        key = key.zfill(feature.digits) if key.isdigit() else key
        if np.isnan(code := feature.code(key)):
            raise self._refusal(node, f"This is a gap. Write `{name} is missing`")
        if UNSEEN <= code < 0:
            is_wordy = feature.levels and not any(level[-1].isdigit() for level in feature.levels)
            if literal.kind in ("number", "truth") and is_wordy and not feature.is_flag:
                raise self._refusal(node, f"{name!r} holds words, and this is not text in quotes")
            self.unknown_levels.append((name, key))
        return code

    def _number(self, node: ast.expr) -> int:
        add = self.program.add
        if isinstance(node, ast.BinOp):
            first, second = self._number(node.left), self._number(node.right)
            second = add(op.NEGATE, second) if isinstance(node.op, ast.Sub) else second
            return add(_ARITHMETIC[type(node.op)], first, second)
        if isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Not):
            inner = self._number(node.operand)
            return add(op.NEGATE, inner) if isinstance(node.op, ast.USub) else inner
        if isinstance(node, ast.IfExp):
            sides = self._number(node.body), self._number(node.orelse)
            return add(op.IF, self._test(node.test), *sides)
        if isinstance(node, ast.Call):
            return self._call(self._expression.function(node), map(self._number, node.args))
        if feature := self._column(node):
            if feature.kind == "number":
                self.thresholds.setdefault(feature.name, set())
                return self.values(feature)
            raise self._refusal(
                node,
                f"{feature.name!r} holds categories, which take only ==, != or `in`, with text in "
                "quotes. If it holds numbers, say so in [kinds]",
            )
        if (atom := self._expression.atom(node)) and atom.kind == "number":
            return self.program.constant(float(atom.text))
        raise self._refusal(node, "This is not a number, and one is needed here")

    def _call(self, function: str, arguments: Iterable[int]) -> int:
        add, steps = self.program.add, list(arguments)
        opposites = [add(op.NEGATE, step) for step in steps if function != "max"]
        compared = opposites if function == "min" else steps + opposites
        largest = reduce(lambda first, second: add(op.MAXIMUM, first, second), compared)
        return add(op.NEGATE, largest) if function == "min" else largest

    def _both(self, first: int, second: int) -> int:
        return self.program.add(op.AND, first, second)

    def _unless(self, test: int, step: int, obstacle: int) -> int:
        return self.program.add(op.IF, test, self.program.add(op.GAP, obstacle), step)

    def _column(self, node: ast.AST) -> Feature | None:
        return self._features.get(node.col_offset) if isinstance(node, ast.Name) else None

    def _find(self, atom: Atom) -> Feature:
        try:
            at = position_of(self._schema, atom.text, " If it is a value, put it in quotes.")
        except SettingsError as error:
            raise self._refusal(atom, str(error)) from None
        return self._schema.inputs[at]

    def _literal(self, node: ast.expr) -> Atom | None:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            atom = self._expression.atom(node.operand)
            return atom._replace(text=f"-{atom.text}") if atom and atom.kind == "number" else None
        atom = self._expression.atom(node)
        return atom if atom and atom.kind != "name" else None


def is_test(node: ast.expr) -> bool:
    """Whether a formula answers yes or no."""
    is_negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    is_choice = isinstance(node, ast.IfExp) and (is_test(node.body) or is_test(node.orelse))
    return is_negation or is_choice or isinstance(node, ast.Compare | ast.BoolOp)
