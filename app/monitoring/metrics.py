"""Prometheus metrics. No label takes its value from a request."""

import time
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from app.monitoring.counts import Counts, CountTable, Series
from model_store import Version
from scarf_core.causes import CAUSES
from scarf_core.scorer import Answer

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class _Counter(NamedTuple):
    name: str
    meaning: str
    labels: tuple[str, ...]

    def add(self, counts: Counts, amount: int, *labels: str) -> None:
        counts.cells((self.name, *labels))[0] += amount

    def family(self, totals: dict[Series, list[float]]) -> Metric:
        family = CounterMetricFamily(self.name, self.meaning, labels=self.labels)
        for labels, (count,) in _of(self.name, totals):
            family.add_metric(labels, count)
        return family


class _Histogram(NamedTuple):
    """Its cells are one for each bound, one for what lies beyond them, and the sum."""

    name: str
    meaning: str
    bounds: tuple[float, ...]
    labels: tuple[str, ...] = ()

    def observe(self, counts: Counts, values: Iterable[float], *labels: str) -> None:
        cells = counts.cells((self.name, *labels), len(self.bounds) + 2)
        for value in values:
            cells[bisect_left(self.bounds, value)] += 1
            cells[-1] += value

    def family(self, totals: dict[Series, list[float]]) -> Metric:
        family = HistogramMetricFamily(self.name, self.meaning, labels=self.labels)
        bounds = [*(str(float(bound)) for bound in self.bounds), "+Inf"]
        for labels, (*buckets, total) in _of(self.name, totals):
            family.add_metric(labels, list(zip(bounds, accumulate(buckets), strict=True)), total)
        return family


_DECISIONS = _Counter("scarf_decisions_total", "Decisions recorded.", ("decision", "model_version"))
_REFERRALS = _Counter("scarf_referrals_total", "Referrals, by first cause.", ("cause",))
_REQUESTS = _Counter("scarf_requests_total", "Calls answered.", ("route", "status"))
_SEVERITY = _Histogram(
    "scarf_severity",
    "Share of tuning rows less severe than the application.",
    (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999, 1),
)
_DISTANCE = _Histogram(
    "scarf_mahalanobis_distance",
    "Distance of the application from the training data.",
    (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 100),
)
_MISSING = _Histogram(
    "scarf_missing_fraction",
    "Share of the application's features that are missing.",
    (0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1),
)
_DURATION = _Histogram(
    "scarf_request_duration_seconds",
    "Time to answer.",
    (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60),
    ("route",),
)
_METRICS = (_DECISIONS, _REFERRALS, _REQUESTS, _SEVERITY, _DISTANCE, _MISSING, _DURATION)
# The alerts take rates over these routes, and `rate` misses all that a series' first sample holds.
_DECIDING_ROUTES = (
    "/decide",
    "/decide/batch",
    "/v2/models/{model}/infer",
    "/v2/models/{model}/versions/{version}/infer",
)
_STATUSES = (200, 400, 401, 403, 404, 409, 410, 413, 415, 422, 429, 500, 503)
# Times of the latest calls, which workers share like counts, and which no scrape shows.
_ANSWERED, _FAILED = ("last_answered",), ("last_failed",)
_MOMENTS = {200: _ANSWERED, 500: _FAILED, 503: _FAILED}


class Failure(NamedTuple):
    seconds_ago: float
    has_recovered: bool


class Metrics:
    """With shared `counts`, a scrape of any worker adds up all of them.

    A series that starts at zero lets Prometheus see its first increase.
    """

    def __init__(self, counts: Counts | None = None) -> None:
        self._counts = counts or Counts([CountTable()], 0)

    def expect_decisions(self) -> None:
        with (counts := self._counts).lock:
            for cause in CAUSES:
                _REFERRALS.add(counts, 0, cause)
            for histogram in (_SEVERITY, _DISTANCE, _MISSING):
                histogram.observe(counts, ())
            for route in _DECIDING_ROUTES:
                _DURATION.observe(counts, (), route)
                for status in _STATUSES:
                    _REQUESTS.add(counts, 0, route, str(status))

    def start_counting(self, version: Version) -> None:
        with self._counts.lock:
            for action in version.model.schema.actions:
                _DECISIONS.add(self._counts, 0, action, version.name)

    def count_decisions(self, answers: Sequence[Answer]) -> None:
        counts, parts = self._counts, [answer["severity_parts"] for answer in answers]
        with counts.lock:
            for answer in answers:
                _DECISIONS.add(counts, 1, answer["decision"], answer["model_version"])
                if causes := answer["referral_causes"]:
                    _REFERRALS.add(counts, 1, causes[0])
            _SEVERITY.observe(counts, [answer["severity"] for answer in answers])
            _DISTANCE.observe(counts, [part["mahalanobis"] for part in parts])
            _MISSING.observe(counts, [part["missing_fraction"] for part in parts])

    def count_request(self, route: str, status: int, seconds: float) -> None:
        with self._counts.lock:
            _REQUESTS.add(self._counts, 1, route, str(status))
            _DURATION.observe(self._counts, (seconds,), route)
            if (moment := _MOMENTS.get(status)) and route in _DECIDING_ROUTES:
                self._counts.cells(moment)[0] = time.time()

    def last_failure(self) -> Failure | None:
        """Of a deciding call in any worker, through a fault of the service's."""
        failed, answered = map(self._counts.greatest, (_FAILED, _ANSWERED))
        return Failure(time.time() - failed, answered > failed) if failed else None

    def families(self) -> list[Metric]:
        totals = self._counts.totals()
        return [metric.family(totals) for metric in _METRICS]


def render(metrics: Mapping[str, Metrics], gauges: Mapping[str, list[Metric]]) -> bytes:
    """The counts so far and this scrape's gauges, both by product. A name becomes a label."""
    merged: dict[str, Metric] = {}
    for product, counted in metrics.items():
        label = {"product": product} if product else {}
        for family in (*counted.families(), *gauges.get(product, ())):
            samples = [sample._replace(labels=sample.labels | label) for sample in family.samples]
            family.samples = []
            merged.setdefault(family.name, family).samples += samples
    return generate_latest(_Scrape(list(merged.values())))


def _of(name: str, totals: dict[Series, list[float]]) -> list[tuple[Series, list[float]]]:
    return [(series[1:], cells) for series, cells in totals.items() if series[0] == name]


class _Scrape(Collector):
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return self._families
