"""What a version would make of the calls that its callers have lately sent."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isnan
from typing import Any

from pydantic import BaseModel, Field

from model_store.version import Version
from scarf_core.errors import FeatureError
from scarf_core.formats import share
from scarf_core.schema import UNSEEN, Schema
from scarf_core.spelling import listed

Calls = Sequence[Mapping[str, Any]]  # the features of each


class Traffic(BaseModel):
    """Counts of applications, each with a breakdown by the feature at fault."""

    applications: int
    refused: int = Field(description="Would get a 422.")
    refused_for: dict[str, int] = Field(description="By the first feature at fault.")
    incomplete: int = Field(description="Would be decided with no usable value for a new input.")
    incomplete_for: dict[str, int]

    def in_words(self, name: str, effect: str = "with a 422") -> Iterator[str]:
        def how_many(count: int) -> str:
            total = self.applications
            return f"{count:,} of the last {total:,} applications ({share(count / total)})"

        if self.refused:
            yield (
                f"{name} would refuse {how_many(self.refused)} {effect}, because of "
                f"{listed(list(self.refused_for))}. Change what the callers send, or train on a "
                "table that has those columns, with --drop for any that the model is not to read."
            )
        if self.incomplete:
            yield (
                f"{name} would decide {how_many(self.incomplete)} with no usable value for "
                f"{listed(list(self.incomplete_for))}. Callers can send a column once the champion "
                "accepts it, as one that was trained with --drop for it does. Promote such a "
                "version first and then change the callers, or leave the column out."
            )


def input_kinds(schema: Schema) -> dict[str, str]:
    return {feature.name: feature.kind for feature in schema.sent.values()}


def new_inputs(schema: Schema, former: Schema) -> list[str]:
    """Those that `former` does not read, or reads as another kind."""
    old = input_kinds(former)
    return [name for name, kind in input_kinds(schema).items() if old.get(name) != kind]


def other_shape(name: str, schema: Schema, champion: str, former: Schema) -> Iterator[str]:
    """The ledger holds values by column, so it shows neither their paths nor any extra fields."""
    paths, old = schema.nesting.paths, former.nesting.paths
    is_needed = set(schema.sent if schema.extra_fields == "ignore" else former.columns)
    may_be_nested = old or former.extra_fields == "ignore"
    placed = (n for n in former.columns if n in is_needed and may_be_nested)
    if moved := [n for n in placed if paths.get(n, (n,)) != old.get(n, (n,))]:
        yield (
            f"{name} does not look for {listed(moved)} where callers of {champion} put them. "
            "Train with the same [sources], unless the callers are ready for the change."
        )
    if former.extra_fields == "ignore" and schema.extra_fields == "refuse":
        yield (
            f"{name} refuses the extra fields that {champion} ignores, and the ledger does not "
            'show whether callers send any. Train with extra_fields = "ignore".'
        )


def never_sent(schema: Schema, calls: Calls) -> list[str]:
    return [name for name in schema.sent if all(name not in call for call in calls)]


def readable(schema: Schema, calls: Calls) -> Calls:
    def is_readable(call: Mapping[str, Any]) -> bool:
        try:
            schema.code_row(schema.flatten(dict(call)))
        except FeatureError:
            return False
        return True

    return list(filter(is_readable, calls))


def try_calls(version: Version, calls: Calls, watched: Iterable[str]) -> Traffic:
    """A `watched` input counts if calls lack it over twice as often as the training rows did."""
    schema, refused = version.model.schema, Counter[str]()
    lacking: dict[str, list[int]] = {name: [] for name in watched}
    for place, call in enumerate(calls):
        try:
            row = schema.code_row(schema.flatten(dict(call)))
        except FeatureError as error:
            refused[error.feature] += 1
            continue
        for name, places in lacking.items():
            at = schema.positions[name]
            is_category = at < len(schema.features) and schema.features[at].kind == "category"
            if isnan(row[at]) or (is_category and row[at] <= UNSEEN):
                places.append(place)
    rates = version.reference.missing_rates + version.reference.unseen_rates
    usual = dict(zip(schema.positions, rates.tolist(), strict=False))
    read = len(calls) - refused.total()
    unusual = {
        name: places
        for name, places in lacking.items()
        if len(places) > 2 * usual.get(name, 0) * read or len(places) == read > 0
    }
    return Traffic(
        applications=len(calls),
        refused=refused.total(),
        refused_for=dict(refused.most_common()),
        incomplete=len(set().union(*unusual.values())),
        incomplete_for=dict(Counter({n: len(p) for n, p in unusual.items()}).most_common()),
    )
