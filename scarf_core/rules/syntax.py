"""Reads the text of a rule's condition or a derived field's formula. Nothing in it is ever run."""

import ast
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from scarf_core.errors import SettingsError
from scarf_core.schema import MAX_TEXT_LENGTH, Derived

LONGEST = 10_000  # characters, which leaves room for a list of postcodes
MOST_OPERATORS = 150
DEEPEST = 50

_TOKEN = re.compile(
    r"""(?P<space>\s+)
    | (?P<keyword>(?ai:and|or|not|in|is)\b)
    | (?P<truth>(?ai:true|false)\b)
    | (?P<number>(?a:(\d+(_\d+)*(\.\d*)?|\.\d+)([eE][+-]?\d+)?)(?![\w.]))
    | (?P<name>[^\W\d]\w*|`[^`]+`)
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<operator>[<>=!]=|[-+*/<>(\[])
    | (?P<mark>[)\],])""",
    re.VERBOSE,
)
_ALLOWED = (
    *(ast.Name, ast.Load, ast.List, ast.Tuple, ast.Compare, ast.cmpop, ast.BoolOp, ast.boolop),
    *(ast.UnaryOp, ast.Not, ast.USub, ast.UAdd, ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div),
    *(ast.IfExp, ast.Call),
)
_FUNCTIONS = {"min": "two or more numbers", "max": "two or more numbers", "abs": "one number"}
_GRAMMAR = (
    "Write only columns, numbers, quoted text, comparisons, in, + - * /, and, or, not, min, max, "
    "abs, and `A if TEST else B`"
)
_STRAYS = dict.fromkeys("\"'`", "This quote is not closed, or holds no name") | {
    "=": "Write == to compare",
    "&": "Write `and`",
    "|": "Write `or`",
    "%": "Write a percentage as the number that the column holds",
}
_UNREADABLE = "This cannot be read. A name with spaces or signs goes in backticks: `net income`"


class Atom(NamedTuple):
    """A name or a literal, without its quotes, and the characters that it spans."""

    kind: Literal["name", "number", "text", "truth"]
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Expression:
    """Every `ast.Name` of `tree` stands for the atom that starts where it does."""

    owner: str
    source: str
    tree: ast.expr
    atoms: dict[int, Atom]

    @property
    def meaning(self) -> tuple[object, ...]:
        """Equal for expressions that differ only in spacing, quotes or needless brackets."""
        shape = re.sub("'_+'", "", ast.dump(self.tree))
        return shape, *((atom.kind, atom.text) for atom in self.atoms.values())

    def atom(self, node: ast.expr) -> Atom | None:
        return self.atoms[node.col_offset] if isinstance(node, ast.Name) else None

    def function(self, call: ast.Call) -> str:
        atom = self.atom(call.func)
        if not (atom and atom.kind == "name" and (name := atom.text.lower()) in _FUNCTIONS):
            raise self.refusal(call, f"This is not allowed. {_GRAMMAR}")
        if not call.args or (len(call.args) == 1) != (name == "abs"):
            raise self.refusal(call, f"{name} takes {_FUNCTIONS[name]}")
        return name

    def columns(self) -> Iterator[Atom]:
        """The names that stand for columns, which a function and the word after `is` do not."""
        words = {
            right.col_offset
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Compare)
            for operator, right in zip(node.ops, node.comparators, strict=True)
            if isinstance(operator, ast.Is | ast.IsNot)
        }
        words |= {n.func.col_offset for n in ast.walk(self.tree) if isinstance(n, ast.Call)}
        return (atom for at, atom in self.atoms.items() if atom.kind == "name" and at not in words)

    def refusal(self, part: ast.expr | Atom, why: str) -> SettingsError:
        at = part.start if isinstance(part, Atom) else part.col_offset
        return _refusal(self.owner, self.source, at, why)


def parse(owner: str, source: str) -> Expression:
    """Python's parser sees only the operators, so its own literals and keywords mean nothing."""
    source = source.strip()
    if len(source) > LONGEST:
        raise _refusal(owner, source, LONGEST, f"It may have at most {LONGEST:,} characters")
    outline, atoms = _outline(owner, source)
    try:
        expression = Expression(owner, source, ast.parse(outline, mode="eval").body, atoms)
    except SyntaxError as error:
        at = error.offset - 1 if error.offset else len(source)
        why = "This bracket has no partner" if re.search("closed|match", error.msg) else _UNREADABLE
        why = "An `if` needs its `else`" if "'else'" in error.msg else why
        raise _refusal(owner, source, at, why if at < len(source) else "It is unfinished") from None
    _check(expression, expression.tree, 1)
    return expression


@lru_cache(maxsize=1024)
def parse_formula(field: Derived) -> Expression:
    return parse(f"Derived field {field.name!r}", field.formula)


def _outline(owner: str, source: str) -> tuple[str, dict[int, Atom]]:
    """The source with each atom blanked to a name of the same length, and the atoms."""
    parts, atoms, at, operators, brackets = [], {}, 0, 0, 0
    follows_value = False
    while at < len(source):
        if not (token := _TOKEN.match(source, at)):
            why = _UNREADABLE if source[at].isalnum() else _STRAYS.get(source[at], _GRAMMAR)
            raise _refusal(owner, source, at, why)
        kind, text = token.lastgroup, token[0]
        if follows_value and text.lower() in ("if", "else"):  # elsewhere, they may be columns
            kind = "keyword"
        if kind != "space":
            follows_value = kind not in ("keyword", "operator") and text != ","
        operators += kind in ("keyword", "operator")
        brackets += (text in ("(", "[")) - (text in (")", "]"))
        if brackets > DEEPEST or operators > MOST_OPERATORS:
            raise _refusal(owner, source, at, "It is too long or nested too deeply. Split it")
        if kind == "number" and not math.isfinite(float(text)):
            raise _refusal(owner, source, at, "This number is too large")
        if kind != "space" and len(text) > MAX_TEXT_LENGTH:
            raise _refusal(owner, source, at, f"This is over {MAX_TEXT_LENGTH:,} characters long")
        if kind in ("name", "number", "text", "truth"):
            bare = text[1:-1] if text[0] in "\"'`" else text
            atoms[at] = Atom(kind, bare, at, token.end())  # type: ignore[arg-type]
            parts.append("_" * len(text))
        else:
            parts.append(" " * len(text) if kind == "space" else text.lower())
        at = token.end()
    return "".join(parts), atoms


def _check(expression: Expression, node: ast.expr, depth: int) -> None:
    if depth > DEEPEST:
        raise expression.refusal(node, "It is nested too deeply. Split it")
    children = list(ast.iter_child_nodes(node))
    signs = [child for child in children if not isinstance(child, ast.expr)]
    if not all(isinstance(part, _ALLOWED) for part in (node, *signs)):
        raise expression.refusal(node, f"This is not allowed. {_GRAMMAR}")
    if (atom := expression.atom(node)) and atom.end != node.end_col_offset:
        raise expression.refusal(node, _UNREADABLE)
    if isinstance(node, ast.Call):
        expression.function(node)
    for child in children:
        if isinstance(child, ast.expr):
            _check(expression, child, depth + 1)


def _refusal(owner: str, source: str, at: int, why: str) -> SettingsError:
    near = f" ({source[at : at + 30]!r})" if at < len(source) else ""
    ending = "" if why.endswith(("?", ".")) else "."
    return SettingsError(f"{owner}, at character {at + 1}{near}: {why}{ending}")
