"""The derived fields of a training table, as columns beside those that were read."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from scarf_core.rules.compiler import is_test
from scarf_core.rules.formulas import Formulas, columns_named
from scarf_core.rules.syntax import parse_formula
from scarf_core.schema import Derived, Feature, Schema
from training.data.inference.features import CodedColumn
from training.data.rules import ColumnRules


def inputs_named(fields: Sequence[Derived], columns: Collection[str]) -> list[str]:
    """Those of the table's columns that any formula names."""
    return list(dict.fromkeys(name for field in fields for name in columns_named(field, columns)))


def work_out(
    rules: ColumnRules,
    columns: Collection[str],
    code: Callable[[str], CodedColumn | None],
    rows: int,
) -> tuple[list[CodedColumn], dict[str, set[str]]]:
    """Each field in the lender's order, and the columns behind each. A date has no `code`."""
    fields = rules.derived_fields
    named = (name for name in inputs_named(fields, columns) if name != rules.loss)
    inputs = [coded for name in named if (coded := code(name))]
    made = {
        f.name: Feature(f.name, "number", is_flag=is_test(parse_formula(f).tree)) for f in fields
    }
    features = (*(column.feature for column in inputs), *(made[name] for name in rules.derived))
    schema = Schema(features, rules.target, (), tuple(columns), loss=rules.loss, derived=fields)
    formulas = Formulas(schema)
    cells = np.column_stack([*(column.values for column in inputs), np.empty((rows, len(fields)))])
    values = np.ascontiguousarray(formulas.fill(cells)[:, len(inputs) :].T)
    return list(map(CodedColumn, features[len(inputs) :], values)), formulas.inputs
