"""What a new champion means for callers, judged by the latest calls that others decided."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from math import isnan
from typing import Any

import orjson
from pydantic import BaseModel, Field

from app.ledger import monitor_queries
from app.ledger.database import LEDGER_FILE, Database
from app.settings import Settings, read_settings
from model_store import ModelStore
from model_store.errors import StoreError
from model_store.state import State
from model_store.version import Summary
from scarf_core.errors import FeatureError, ScarfError
from scarf_core.schema import UNSEEN, Schema

RECENT_APPLICATIONS = 1000
LEDGER_PATIENCE_SECONDS = 2
MOST_NAMED = 10  # in one warning


class Traffic(BaseModel):
    """Each count is of applications, and each has its features beside it."""

    applications: int
    refused: int = Field(description="Would get a 422.")
    refused_for: dict[str, int] = Field(description="By the first feature at fault.")
    incomplete: int = Field(description="Would be decided with no usable value for a new input.")
    incomplete_for: dict[str, int]


class Impact(BaseModel):
    replaces: str | None
    added: list[str] = []
    removed: list[str] = []
    changed_kind: dict[str, str] = Field(default={}, description="With each one's new kind.")
    traffic: Traffic | None = Field(default=None, description="Null if no call could be read.")
    warnings: list[str] = Field(default=[], description="All of the above that matters, in words.")


def change_champion(
    store: ModelStore, change: Callable[[], State], settings: Settings | None = None
) -> tuple[State, Impact]:
    """The change comes first, so that no fault of the ledger can delay or prevent it."""
    before, state = store.state(), change()
    impact = _impact(store, str(state.champion), before.champion, settings)
    if (ended := before.challenger) and not state.challenger and ended.version != state.champion:
        impact.warnings.append(f"The challenge of {ended.version} has ended with its champion.")
    return state, impact


def _impact(
    store: ModelStore, name: str, replaces: str | None, settings: Settings | None
) -> Impact:
    impact = Impact(replaces=replaces)
    if replaces == name:
        return impact
    try:
        version = store.load(name)
        schema = version.model.schema
        new, former = _kinds(schema), None
        with suppress(StoreError):  # a rollback is often away from a damaged version
            former = store.load(replaces).model if replaces else None
        if former is not None:
            old = _kinds(former.schema)
            impact.added = [own for own in new if own not in old]
            impact.removed = [own for own in old if own not in new]
            impact.changed_kind = {n: kind for n, kind in new.items() if old.get(n, kind) != kind}
            impact.warnings += _changes_in_words(name, impact)
            if stops := version.model.lacks(former):
                impact.warnings.append(
                    f"{name} follows its own credit policy, so it may approve applicants whom "
                    f"{replaces} stopped by {', '.join(stops)}."
                )
        calls = _recent_calls(store, version.summary, settings or read_settings())
    except ScarfError as error:
        impact.warnings.append(f"Recent calls were not checked against {name}. {error}")
        return impact
    if calls:
        never_sent = [own for own in new if all(own not in call for call in calls)]
        impact.traffic = _try(schema, calls, {*impact.added, *impact.changed_kind, *never_sent})
        impact.warnings += _traffic_in_words(name, impact.traffic)
    return impact


def _kinds(schema: Schema) -> dict[str, str]:
    return {feature.name: feature.kind for feature in schema.inputs}


def _recent_calls(store: ModelStore, champion: Summary, settings: Settings) -> list[dict[str, Any]]:
    if settings.database_url is None and not (store.root / LEDGER_FILE).exists():
        return []
    brisk = settings.model_copy(update={"ledger_timeout_seconds": LEDGER_PATIENCE_SECONDS})
    with closing(Database.configured(store.root, brisk)) as database:
        database.skip_preparing()
        found = monitor_queries.requests_before(database, champion, RECENT_APPLICATIONS)
    return list(map(orjson.loads, found))


def _try(schema: Schema, calls: list[dict[str, Any]], new_inputs: set[str]) -> Traffic:
    refused, lacking, incomplete = Counter[str](), Counter[str](), 0
    watched = [(at, own) for at, own in enumerate(schema.inputs) if own.name in new_inputs]
    for call in calls:
        try:
            row = schema.code_row(call)
        except FeatureError as error:
            refused[error.feature] += 1
            continue
        gaps = [
            own.name
            for at, own in watched
            if isnan(row[at])
            or (row[at] <= UNSEEN and own.kind == "category" and own in schema.features)
        ]
        lacking.update(gaps)
        incomplete += bool(gaps)
    return Traffic(
        applications=len(calls),
        refused=refused.total(),
        refused_for=dict(refused.most_common()),
        incomplete=incomplete,
        incomplete_for=dict(lacking.most_common()),
    )


def _changes_in_words(name: str, impact: Impact) -> Iterator[str]:
    for verb, features in (
        ("adds", impact.added),
        ("removes", impact.removed),
        ("changes the kind of", list(impact.changed_kind)),
    ):
        if features:
            yield f"Compared with {impact.replaces}, {name} {verb} {_listed(features)}."


def _traffic_in_words(name: str, traffic: Traffic) -> Iterator[str]:
    def share(count: int) -> str:
        total = traffic.applications
        return f"{count:,} of the last {total:,} applications ({count / total:.1%})"

    if traffic.refused:
        yield (
            f"{name} would refuse {share(traffic.refused)} with a 422, because of "
            f"{_listed(traffic.refused_for)}. Change the callers, or the champion."
        )
    if traffic.incomplete:
        yield (
            f"{name} would decide {share(traffic.incomplete)} with no usable value for "
            f"{_listed(traffic.incomplete_for)}. Check what the callers send."
        )


def _listed(features: Iterable[str]) -> str:
    names = list(map(repr, features))
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + f" and {more:,} more" * (more > 0)
