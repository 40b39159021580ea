"""Keeps a model's stored counts few, by merging them as they age, and judges the latest."""

from collections import defaultdict
from collections.abc import Collection
from functools import reduce
from operator import add

import sqlalchemy as sa

from service.drift.counts import Counts
from service.drift.findings import feature_columns, score_columns
from service.drift.profile import RowCounter
from service.drift.significance import judge
from service.storage import traffic
from service.storage.traffic import Period, Verdict

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
# From each age on, the periods that end in one span of this length become one.
_SPANS = (
    (720 * _DAY, float("inf")),
    (60 * _DAY, 30 * _DAY),
    (2 * _DAY, _DAY),
    (_HOUR, _HOUR),
    (_MINUTE, _MINUTE),
)


def total_of(periods: Collection[Period]) -> Counts:
    return reduce(add, (Counts.from_bytes(period.counts) for period in periods))


def merged(periods: Collection[Period]) -> Period:
    models, firsts, lasts, rows, _ = zip(*periods, strict=True)
    return Period(models[0], min(firsts), max(lasts), sum(rows), total_of(periods).to_bytes())


def review(db: sa.Connection, model: str, counter: RowCounter, now: float) -> None:
    """Merges the model's old periods, and stores the verdict on its latest day of traffic."""
    if not (periods := traffic.periods_of(db, model)):
        return
    groups = defaultdict(list)
    for position, period in periods.items():
        if span := next((span for age, span in _SPANS if now - period.last >= age), None):
            groups[span, period.last // span].append(position)
    for positions in groups.values():
        if len(positions) > 1:
            traffic.replace(db, positions, merged([periods[position] for position in positions]))

    latest = max(period.last for period in periods.values())
    recent = total_of([period for period in periods.values() if period.last > latest - _DAY])
    psi, drifted = judge(counter, recent)
    features, scores = feature_columns(counter), score_columns(counter)
    verdict = Verdict(
        [name for name, column in features.items() if drifted[column]],
        float(psi[list(features.values())].max(initial=0)),
        float(psi[scores].max()),
        bool(drifted[scores].any()),
    )
    traffic.set_verdict(db, model, verdict)
