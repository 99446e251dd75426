"""The latest applications in the ledger, as the champion sees them."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
import orjson
from threadpoolctl import ThreadpoolController

from app.ledger import monitor_queries
from app.ledger.database import Database
from app.loans.features import code_features
from app.loans.versions import find_version
from model_store import ModelStore, Version
from scarf_core.arrays import Floats
from scarf_core.decision import Decisions, apply_brake, decide
from scarf_core.drift.detection import CHANCE, Drift, detect_drift
from scarf_core.errors import FeatureError
from scarf_core.model import Model
from scarf_core.policy.ladder import rung_at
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
    newest: int  # the sequence of its last decision
    held: Callable[[float], float | None]  # the share that the brake refers at a stress


class Window:
    """Reads and assesses again only when the window or the champion has changed.

    What it keeps is by checksum, since a restored store can give a name to another version.
    """

    def __init__(self, database: Database, store: ModelStore, size: int) -> None:
        self._database, self._store, self._size = database, store, size
        self._coded: dict[str, dict[int, Floats]] = {}  # the last window, by sequence
        self._libraries = ThreadpoolController()
        self._last: tuple[str, monitor_queries.Span, WindowView] | None = None

    def examine(self, version: Version) -> WindowView:
        span = monitor_queries.latest_span(self._database, self._size)
        checksum = version.summary.checksum
        if self._last is None or self._last[:2] != (checksum, span):
            decisions, drift = self._assess(version, self._coded_rows(version, span), CHANCE)
            predicted = _predict(version.model.schema, decisions)
            held = _held_share(version.model, decisions)
            view = WindowView(drift, predicted, span.size - drift.rows, span.last, held)
            self._last = checksum, span, view
        return self._last[2]

    def examine_sample(self, version: Version, sequences: list[int], chance: float) -> Drift:
        """As if these decisions were the window."""
        requests = monitor_queries.requests_at(self._database, sequences)
        coded = map(self._coder(version), requests)
        return self._assess(version, (row for row in coded if row is not None), chance)[1]

    def _assess(
        self, version: Version, rows: Iterable[Floats], chance: float
    ) -> tuple[Decisions, Drift]:
        model = version.model
        decisions = decide(model, np.array(list(rows)).reshape(-1, len(model.schema.inputs)))
        # BLAS threads would spin on the cores that are deciding.
        with self._libraries.limit(limits=1, user_api="blas"):
            return decisions, detect_drift(model, version.reference, decisions, chance)

    def _coded_rows(self, version: Version, span: monitor_queries.Span) -> Iterable[Floats]:
        checksum = version.summary.checksum
        code, known, coded = self._coder(version), self._coded.get(checksum, {}), {}
        for request in monitor_queries.requests_in(self._database, span):
            row = known[request.sequence] if request.sequence in known else code(request)
            if row is not None:
                coded[request.sequence] = row
        self._coded = {checksum: coded}
        return coded.values()

    def _coder(self, version: Version) -> Callable[[monitor_queries.Request], Floats | None]:
        """From a request to its row, if it can be compared."""
        schema = version.model.schema

        @cache
        def is_comparable(name: str, checksum: str | None) -> bool:
            """Only if the deciding version read all these features. Callers may omit others."""
            if name == version.name and checksum in version.summary.ledger_marks:
                return True
            other = find_version(self._store, name, checksum)
            return other is not None and _inputs_of(schema) <= _inputs_of(other.schema)

        def code(request: monitor_queries.Request) -> Floats | None:
            if is_comparable(request.version, request.checksum):
                with suppress(FeatureError):
                    return np.array(code_features(schema, orjson.loads(request.features)))
            return None

        return code


def _held_share(model: Model, decisions: Decisions) -> Callable[[float], float | None]:
    """It keeps only the shares, and not the decisions."""

    def share(stress: float) -> float | None:
        braked = apply_brake(model, decisions.assessment, decisions.result, stress)
        return (
            float((braked.actions != decisions.result.actions).mean()) if len(braked[0]) else None
        )

    ladder = model.layer.ladder
    shares = {stress: share(stress) for stress in (*(rung.stress for rung in ladder), math.inf)}
    return lambda stress: shares.get(rung_at(ladder, stress).stress, shares[math.inf])


def _inputs_of(schema: Schema) -> set[tuple[str, str]]:
    return {(feature.name, feature.kind) for feature in schema.sent.values()}


def _predict(schema: Schema, decisions: Decisions) -> Predicted:
    actions, expected = decisions.result.actions, decisions.assessment.expected
    risks = expected.probabilities[actions == GOOD, BAD]
    costs = expected.costs[np.arange(len(actions)), actions]
    return Predicted(
        bad_rate=float(risks.mean()) if schema.is_binary and len(risks) else None,
        cost=float(costs.mean()) if len(costs) else None,
    )
