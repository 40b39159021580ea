"""The counts of the rows that each model has served, and the latest verdict on them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import orjson
import sqlalchemy as sa

from service.storage.schema import drift_verdicts, models, traffic


class Period(NamedTuple):
    """Some rows that a model served from the time `first` to the time `last`, in Unix seconds."""

    model: str
    first: float
    last: float
    rows: int
    counts: bytes


class Verdict(NamedTuple):
    drifted: list[str]  # the features that drifted
    largest_psi: float
    predictions_psi: float
    predictions_drifted: bool


class TrafficSummary(NamedTuple):
    id: str
    name: str | None
    version: int | None
    rows: int
    verdict: Verdict | None


def add(db: sa.Connection, periods: Sequence[Period]) -> None:
    """Stores the periods, but for those of a model that has been deleted since."""
    stored = _stored(db, {period.model for period in periods})
    if rows := [period._asdict() for period in periods if period.model in stored]:
        db.execute(traffic.insert(), rows)


def periods_of(db: sa.Connection, model: str, since: float = 0) -> dict[int, Period]:
    """Gives the periods that end at or after `since`, by their positions."""
    query = sa.select(traffic.c.position, *traffic.c[Period._fields])
    rows = db.execute(query.where(traffic.c.model == model, traffic.c.last >= since))
    return {position: Period(*fields) for position, *fields in rows}


def replace(db: sa.Connection, positions: list[int], merged: Period) -> None:
    gone = [{"gone": position} for position in positions]
    db.execute(traffic.delete().where(traffic.c.position == sa.bindparam("gone")), gone)
    db.execute(traffic.insert(), merged._asdict())


def set_verdict(db: sa.Connection, model: str, verdict: Verdict) -> None:
    db.execute(drift_verdicts.delete().filter_by(model=model))
    db.execute(
        drift_verdicts.insert(), {"model": model, "verdict": orjson.dumps(verdict._asdict())}
    )


def summaries(
    db: sa.Connection, ids: Iterable[str] | None = None, limit: int | None = None
) -> dict[str, TrafficSummary]:
    """Describes the models that have served rows. The one that served last comes first."""
    totals = sa.select(
        traffic.c.model,
        sa.func.sum(traffic.c.rows).label("rows"),
        sa.func.max(traffic.c.last).label("last"),
    ).group_by(traffic.c.model)
    served = (totals if ids is None else totals.where(traffic.c.model.in_(ids))).subquery()
    query: sa.Executable = (
        sa.select(*models.c["id", "name", "version"], served.c.rows, drift_verdicts.c.verdict)
        .join(served, served.c.model == models.c.id)
        .outerjoin(drift_verdicts, drift_verdicts.c.model == models.c.id)
        .order_by(served.c.last.desc())
        .limit(limit)
    )
    return {
        id: TrafficSummary(id, name, version, int(rows), text and Verdict(**orjson.loads(text)))
        for id, name, version, rows, text in db.execute(query)
    }


def _stored(db: sa.Connection, ids: set[str]) -> set[str]:
    return set(db.scalars(sa.select(models.c.id).where(models.c.id.in_(ids))))
