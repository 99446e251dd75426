"""Renders a lender's own template, which can only print, choose and loop over what it is given.

Without calls, arithmetic or assignment no value can grow, so two counts bound its time and size.
"""

import traceback
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import (
    StrictUndefined,
    Template,
    TemplateSyntaxError,
    Undefined,
    meta,
    nodes,
    pass_context,
)
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from scarf_core import formats
from scarf_core.errors import SettingsError

LONGEST_TEMPLATE, LONGEST_PAGE, MOST_TURNS = 50_000, 100_000, 200
_ALLOWED = (
    *(nodes.Output, nodes.TemplateData, nodes.Name, nodes.Const, nodes.Getattr, nodes.Getitem),
    *(nodes.If, nodes.CondExpr, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
    *(nodes.For, nodes.Tuple, nodes.List, nodes.Filter, nodes.Test),
)
_FILTERS = "money", "number", "default", "length", "items", "upper", "lower", "capitalize"
_TESTS = "defined", "none"


class TemplateError(SettingsError):
    """Its message quotes the template, and never a value that was given to it."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"The notice's template cannot be used: {problem}.")


@pass_context
def _counted(context: Context, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if next(context["loop turns"], None) is None:
            raise TemplateError(f"its loops take over {MOST_TURNS} turns")
        yield item


def _printable(value: object) -> object:
    if callable(value) and not isinstance(value, Undefined):
        raise TypeError("a method is no value")
    return "" if value is None else value


_JINJA = ImmutableSandboxedEnvironment(
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_printable,
    trim_blocks=True,
    lstrip_blocks=True,
)
_JINJA.globals.clear()
_JINJA.filters |= {
    "counted": _counted,
    "money": lambda value: None if value is None else f"{value:,.2f}".removesuffix(".00"),
    "number": lambda value: None if value is None else formats.number(value),
    "upper": lambda value: value and str(value).upper(),
    "lower": lambda value: value and str(value).lower(),
    "capitalize": lambda value: value and str(value).capitalize(),
}


def render(source: str, values: Mapping[str, Any]) -> str:
    template, pieces, size = _compiled(source, tuple(values)), [], 0
    try:
        for piece in template.generate({**values, "loop turns": iter(range(MOST_TURNS))}):
            pieces.append(piece)
            if (size := size + len(piece)) > LONGEST_PAGE:
                raise TemplateError(f"it writes over {LONGEST_PAGE:,} characters")
    except TemplateError:
        raise
    except Exception as error:
        raise TemplateError(
            f"line {_line_of(error)} reads a value that is absent or of another kind. Put what "
            "may be absent inside a test, such as {% if offer %}"
        ) from None
    return "".join(pieces)


@lru_cache(maxsize=16)
def _compiled(source: str, names: Collection[str]) -> Template:
    if len(source) > LONGEST_TEMPLATE:
        raise TemplateError(f"it is over {LONGEST_TEMPLATE:,} characters long")
    try:
        tree = _JINJA.parse(source)
        for node in tree.find_all(nodes.Node):
            if problem := _forbidden(node):
                raise TemplateError(
                    f"line {node.lineno} {problem}" if node.lineno else f"it {problem}"
                )
        if unknown := meta.find_undeclared_variables(tree).difference(names):
            raise TemplateError(f"it names {min(unknown)}, and is given only {', '.join(names)}")
        for loop in list(tree.find_all(nodes.For)):
            loop.iter = nodes.Filter(loop.iter, "counted", [], [], None, None, lineno=loop.lineno)
        tree.set_environment(_JINJA)
        return _JINJA.from_string(tree)
    except TemplateSyntaxError as error:
        raise TemplateError(f"line {error.lineno}: {str(error.message).rstrip('.')}") from None
    except (RecursionError, SyntaxError, ValueError, MemoryError):
        raise TemplateError("it is nested too deeply, or holds too long a number") from None


def _forbidden(node: nodes.Node) -> str | None:
    if not isinstance(node, _ALLOWED) or getattr(node, "recursive", False):
        return "reaches outside the sandbox, which allows only values, filters, if and for"
    name = getattr(node, "attr", None) or getattr(getattr(node, "arg", None), "value", "")
    if str(name).startswith("_") or (isinstance(node, nodes.Name) and node.name == "self"):
        return "reaches outside the sandbox, for a private name"
    if isinstance(node, nodes.Filter) and node.name not in _FILTERS:
        return f"uses the filter {node.name}, and the sandbox has only {', '.join(_FILTERS)}"
    if isinstance(node, nodes.Test) and node.name not in _TESTS:
        return f"uses the test {node.name}, and the sandbox has only {', '.join(_TESTS)}"
    return None


def _line_of(error: Exception) -> int:
    """Jinja puts the template's own lines into the traceback."""
    frames = traceback.walk_tb(error.__traceback__)
    return [1, *(line for frame, line in frames if frame.f_code.co_filename == "<template>")][-1]
