"""Derived fields: the one place that works them out."""

from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.errors import SettingsError
from scarf_core.rules.compiler import Compiler
from scarf_core.rules.program import UNDEFINED, Program
from scarf_core.rules.syntax import Atom, Expression, parse_formula
from scarf_core.schema import Derived, Schema
from scarf_core.spelling import find_column, name_key

MOST_FIELDS = 200


def in_working_order(formulas: Mapping[str, str]) -> tuple[Derived, ...]:
    """Each field after those that it reads. Refuses one that is unreadable or circular."""
    if len(formulas) > MOST_FIELDS:
        raise SettingsError(f"[derived] has {len(formulas):,} fields, and {MOST_FIELDS} may be.")
    fields = {name: Derived(name, formula) for name, formula in formulas.items()}
    for name in fields:
        if not (name_key(name) and name.isprintable()) or "`" in name or len(name) > 100:
            raise SettingsError(f"[derived] cannot name a field {name[:100]!r}. Use plain words.")
        if sum(name_key(other) == name_key(name) for other in fields) > 1:
            raise SettingsError(f"[derived] names {name!r} twice, in two spellings. Keep one.")
    reads = {name: dict(_named(parse_formula(field), fields)) for name, field in fields.items()}
    try:
        return tuple(fields[name] for name in TopologicalSorter(reads).static_order())
    except CycleError as error:
        circle = error.args[1][::-1]
        why = f"This is circular: {' reads '.join(circle)}"
        raise parse_formula(fields[circle[0]]).refusal(reads[circle[0]][circle[1]], why) from None


def columns_named(field: Derived, columns: Iterable[str]) -> list[str]:
    """Those of the columns that its formula names."""
    return list(dict(_named(parse_formula(field), list(columns))))


def meaning(condition: Expression, schema: Schema) -> tuple[object, ...]:
    """Changes if the condition does, or the formula of any field behind it."""
    names, formulas = dict(_named(condition, schema.formulas)), set()
    for field in reversed(schema.derived):
        if field.name in names:
            formulas.add((name_key(field.name), parse_formula(field).meaning))
            names.update(_named(parse_formula(field), schema.formulas))
    return condition.meaning, frozenset(formulas)


def _named(expression: Expression, names: Iterable[str]) -> Iterator[tuple[str, Atom]]:
    for atom in expression.columns():
        if name := find_column(atom.text, names):
            yield name, atom


class Formulas:
    """A schema's derived fields, compiled. `inputs` has every column behind each."""

    def __init__(self, schema: Schema) -> None:
        compiler = Compiler(schema, Program())
        self.inputs, self.unknown_levels = compiler.inputs, compiler.unknown_levels
        self._positions = np.array([schema.positions[name] for name in compiler.derived], np.int64)
        self._runner = compiler.program.finished(list(compiler.derived.values()))

    def fill(self, rows: Floats) -> Floats:
        """Coded rows with their derived cells worked out anew."""
        if not self.inputs:
            return rows
        values, filled = self._runner.run(rows)[0], rows.copy()
        values[np.isinf(values)] = np.nan
        filled[:, self._positions] = values
        return filled

    def undefined(self, rows: Floats) -> dict[str, int]:
        """In how many rows each field divides by zero or overflows."""
        counts = np.count_nonzero(self._runner.run(rows)[1] & UNDEFINED, axis=0)
        return dict(zip(self.inputs, counts.tolist(), strict=True))
