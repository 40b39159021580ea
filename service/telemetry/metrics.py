"""Prometheus metrics. Labels come from fixed sets, so callers cannot multiply the series."""

import os

from prometheus_client import REGISTRY, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

# prometheus_client reads this on import, and then keeps each process's counts in that folder.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_REQUESTS = Counter("riata_requests", "Requests answered.", ["method", "route", "status"])
_DURATION = Histogram(
    "riata_request_duration_seconds",
    "Time from a request's headers to the end of its answer.",
    ["method", "route"],
    buckets=(0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600),
)


def count_requests(method: str, route: str, status: int, seconds: list[float]) -> None:
    method = method if method in _METHODS else "other"
    _REQUESTS.labels(method, route, status).inc(len(seconds))
    duration = _DURATION.labels(method, route)
    for each in seconds:
        duration.observe(each)


def exposition(gauges: Collector) -> bytes:
    """Renders the counts of all workers together, whichever one is asked."""
    counts = MultiProcessCollector(None) if SHARED_FOLDER in os.environ else REGISTRY
    return generate_latest(counts) + generate_latest(gauges)
