"""Finds a lender's model's features among a table's columns, and has them coded as it needs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from scarf_core.errors import DataError, SettingsError
from scarf_core.spelling import listed, suggestion
from training.data.cells.column import Column
from training.data.inference.roles import Roles
from training.data.models.base import Input, ModelFile
from training.data.names import NameIndex, is_unnamed
from training.data.rules import ColumnRules


def match_inputs(
    model: ModelFile, columns: Mapping[str, Column], rules: ColumnRules
) -> dict[int, Input]:
    """The features that bear on the score, under the table's names."""
    names = feature_names(model, columns, rules)
    index = NameIndex(known := [*columns, *rules.derived])
    found = [index.find(name) for name in names]
    inputs = model.inputs([columns.get(name or "") for name in found])
    if not inputs:
        raise DataError("The model gives every applicant the same score.")
    if absent := [names[place] for place in inputs if found[place] is None]:
        raise DataError(
            f"The table lacks {listed(absent)}, which the model reads."
            f"{suggestion(absent[0], set(known).difference(found))} Add or rename the column, or "
            "give its formula under [derived], such as grade_A = \"grade == 'A'\"."
        )
    inputs = {place: given._replace(name=found[place] or "") for place, given in inputs.items()}
    if len({given.name for given in inputs.values()}) < len(inputs):
        raise DataError("Two of the model's features have the name of one column. Rename one.")
    return inputs


def feature_names(model: ModelFile, columns: Iterable[str], rules: ColumnRules) -> Sequence[str]:
    """The model's own or, if it was fitted on an array, those of the columns in its order."""
    given = model.names
    if not (isinstance(given, int) or all(re.fullmatch(r"Column_\d+", name) for name in given)):
        return given
    count = given if isinstance(given, int) else len(given)
    others = {rules.target, rules.model_score, rules.date, rules.group, rules.loss, rules.loan_id}
    others |= {rules.incumbent, *rules.drop, *rules.protected}
    free = [name for name in columns if name not in others and not is_unnamed(name)]
    if len(names := list(rules.features) or free) != count:
        raise DataError(
            f"The model does not name its {count:,} features, and {len(names):,} columns could be "
            "them. Name them with --feature, in the order in which it was fitted."
        )
    return names


def rules_for(inputs: Mapping[int, Input], rules: ColumnRules) -> ColumnRules:
    """The rules under which the model's features, and no others, are the table's."""
    roles = dict.fromkeys(rules.drop, "dropped") | {
        rules.target: "the target",
        rules.model_score: "the model's score",
        rules.date: "the date",
        rules.group: "the group",
        rules.loss: "the loss",
        rules.loan_id: "the loans' id",
        rules.incumbent: "the incumbent",
    }
    kinds, codes = dict(rules.kinds), dict(rules.special_codes)
    for name, kind, _, special_codes in inputs.values():
        if name in roles:
            raise SettingsError(f"The model reads {name!r}, so it cannot be {roles[name]}.")
        if kind == "category" and name in (*rules.derived, rules.amount):
            raise SettingsError(
                f"The model takes {name!r} for a category, so it cannot be a number."
            )
        if name not in rules.derived:
            kinds[name] = kind
        if special_codes and name not in rules.derived:
            codes[name] = (*special_codes, *codes.get(name, ()))
    return replace(
        rules,
        features=tuple(given.name for given in inputs.values()),
        kinds=kinds,
        special_codes=codes,
        model_levels={given.name: given.levels for given in inputs.values()},
    )


def refuse_unusable(inputs: Mapping[int, Input], roles: Roles) -> None:
    usable = {column.feature.name for column in roles.features}
    for name in (given.name for given in inputs.values() if given.name not in usable):
        if name in roles.protected_names:
            raise SettingsError(
                f"The model reads {name!r}, which is protected or looks like a protected trait. If "
                "the law lets you use it, allow it with --allow-trait, and with it any such column "
                "that it is derived from. Otherwise fit the model again without it."
            )
        raise SettingsError(f"The model reads {name!r}, which is {roles.notes[name].detail}.")
