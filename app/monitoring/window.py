"""The latest applications in the ledger, as the champion sees them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
import orjson
from threadpoolctl import ThreadpoolController

from app.ledger import monitor_queries
from app.ledger.database import Database
from model_store import ModelStore, Version
from model_store.errors import StoreError
from scarf_core.arrays import Floats
from scarf_core.decision import Decisions, decide
from scarf_core.drift.detection import Drift, detect_drift
from scarf_core.errors import FeatureError
from scarf_core.schema import BAD, GOOD, Schema


@dataclass(frozen=True)
class Predicted:
    """What the calibrated probabilities expect: of approvals, and for each application."""

    bad_rate: float | None
    cost: float | None


@dataclass(frozen=True)
class WindowView:
    drift: Drift
    predicted: Predicted
    skipped: int


class Window:
    """Reads and assesses again only when the window or the champion has changed."""

    def __init__(self, database: Database, store: ModelStore, size: int) -> None:
        self._database, self._store, self._size = database, store, size
        self._inputs: dict[str, set[tuple[str, str]]] = {}
        self._coded: dict[str, dict[int, Floats]] = {}  # the last window, by version and sequence
        self._libraries = ThreadpoolController()
        self._last: tuple[str, monitor_queries.Span, WindowView] | None = None

    def examine(self, version: Version) -> WindowView:
        span, model = monitor_queries.latest_span(self._database, self._size), version.model
        if self._last is None or self._last[:2] != (version.name, span):
            rows = self._coded_rows(version, span)
            decisions = decide(model, rows)
            # BLAS threads would spin on the cores that are deciding.
            with self._libraries.limit(limits=1, user_api="blas"):
                drift = detect_drift(model, version.reference, decisions)
            view = WindowView(drift, _predict(model.schema, decisions), span.size - len(rows))
            self._last = version.name, span, view
        return self._last[2]

    def _coded_rows(self, version: Version, span: monitor_queries.Span) -> Floats:
        schema = version.model.schema
        needed = self._inputs[version.name] = _inputs_of(schema)
        # A version that never asked for a feature says nothing about that feature's feed.
        is_comparable = cache(lambda name: needed <= self._inputs_read_by(name))
        known, coded = self._coded.get(version.name, {}), {}
        for sequence, decided_by, features in monitor_queries.requests_in(self._database, span):
            if sequence in known:
                coded[sequence] = known[sequence]
            elif is_comparable(decided_by):
                values = orjson.loads(features)
                with suppress(FeatureError):
                    coded[sequence] = np.array([f.code(values.get(f.name)) for f in schema.inputs])
        self._coded = {version.name: coded}
        return np.array(list(coded.values())).reshape(-1, len(schema.inputs))

    def _inputs_read_by(self, name: str) -> set[tuple[str, str]]:
        if name not in self._inputs:
            try:
                self._inputs[name] = _inputs_of(self._store.load(name).model.schema)
            except StoreError:
                return set()
        return self._inputs[name]


def _inputs_of(schema: Schema) -> set[tuple[str, str]]:
    return {(feature.name, feature.kind) for feature in schema.inputs}


def _predict(schema: Schema, decisions: Decisions) -> Predicted:
    actions, expected = decisions.verdicts.actions, decisions.assessment.expected
    risks = expected.probabilities[actions == GOOD, BAD]
    costs = expected.costs[np.arange(len(actions)), actions]
    return Predicted(
        bad_rate=float(risks.mean()) if schema.is_binary and len(risks) else None,
        cost=float(costs.mean()) if len(costs) else None,
    )
