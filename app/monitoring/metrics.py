"""Prometheus metrics. No label takes its value from a request."""

from collections import Counter as Tally
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from model_store import Version
from scarf_core.causes import CAUSES
from scarf_core.scorer import Answer

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60)


class Metrics:
    """With a `shared_folder`, a scrape of any worker adds up all of them."""

    def __init__(self, shared_folder: str | None = None) -> None:
        own = self._registry = CollectorRegistry()
        if shared_folder:
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry, shared_folder)

        def counter(name: str, meaning: str, *labels: str) -> Callable[..., Counter]:
            return cache(Counter(name, meaning, labels, registry=own).labels)

        def histogram(name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Histogram:
            return Histogram(name, meaning, labels, buckets=buckets, registry=own)

        self._decisions = counter(
            "scarf_decisions_total", "Decisions recorded.", "decision", "model_version"
        )
        self._referrals = counter("scarf_referrals_total", "Referrals, by first cause.", "cause")
        self._requests = counter("scarf_requests_total", "Calls answered.", "route", "status")
        self._severity = histogram(
            "scarf_severity",
            "Share of tuning rows less severe than the application.",
            (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999, 1),
        )
        self._distance = histogram(
            "scarf_mahalanobis_distance",
            "Distance of the application from the training data.",
            (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 100),
        )
        self._missing = histogram(
            "scarf_missing_fraction",
            "Share of the application's features that are missing.",
            (0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1),
        )
        self._duration = cache(
            histogram("scarf_request_duration_seconds", "Time to answer.", _SECONDS, "route").labels
        )
        for cause in CAUSES:
            self._referrals(cause)

    def start_counting(self, version: Version) -> None:
        """A series that starts at zero lets Prometheus see its first increase."""
        for action in version.model.schema.actions:
            self._decisions(action, version.name)

    def count_decisions(self, version: str, answers: Sequence[Answer]) -> None:
        for action, count in Tally(answer["decision"] for answer in answers).items():
            self._decisions(action, version).inc(count)
        for answer in answers:
            if causes := answer["referral_causes"]:
                self._referrals(causes[0]).inc()
            parts = answer["severity_parts"]
            self._severity.observe(answer["severity"])
            self._distance.observe(parts["mahalanobis"])
            self._missing.observe(parts["missing_fraction"])

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._duration(route).observe(seconds)

    def render(self, gauges: Iterable[Metric]) -> bytes:
        """The counts so far, with gauges that were computed for this scrape."""
        return generate_latest(_Scrape([*self._registry.collect(), *gauges]))


class _Scrape(Collector):
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterator[Metric]:
        for family in self._families:
            # Several workers have no creation times, and one worker should look the same.
            family.samples = [s for s in family.samples if not s.name.endswith("_created")]
            yield family
