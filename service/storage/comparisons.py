"""Comparisons in the catalogue. Each is a record of its own, and outlives its models."""

from dataclasses import asdict
from typing import Any

import orjson
import sqlalchemy as sa

from api_schemas.comparisons import Results
from service.storage import lookups
from service.storage.artefacts import digest
from service.storage.lookups import Retry, Row
from service.storage.schema import comparisons, jobs, new_id, now

_LISTED = ("position", "id", "created_at", "dataset", "summary")


def add(db: sa.Connection, results: Results, retry: Retry | None) -> Row:
    """If another try of the request has finished first, its comparison stands."""
    if earlier := made_earlier(db, retry):
        return earlier
    document = results.model_dump_json().encode()
    row = {"id": new_id(), "created_at": now(), "dataset": results.dataset, "results": document}
    row["summary"] = summary_of(orjson.loads(document))
    db.execute(comparisons.insert(), row | (asdict(retry) if retry else {}))
    return lookups.by_id(db, comparisons, str(row["id"]))


def summary_of(results: dict[str, Any]) -> bytes:
    """The JSON that a list shows."""
    entries = results["models"]
    summary = {"target": entries[0]["spec"]["target"], "metric": results["metric"]}
    return orjson.dumps(summary | {"models": [entry["model"] for entry in entries]})


def find(db: sa.Connection, comparison: str) -> Row:
    return lookups.by_id(db, comparisons, comparison)


def made_earlier(db: sa.Connection, retry: Retry | None) -> Row | None:
    return lookups.earlier(db, comparisons, retry)


def retry_of_spec(retry: Retry | None, index: int) -> Retry | None:
    """Each spec's job has a key of its own, so tries that overlap or break off share its model."""
    return retry and Retry(f"{_job_key_prefix(retry)}{index}", retry.fingerprint)


def page(
    db: sa.Connection, limit: int, cursor: str | None, filters: dict[str, str]
) -> tuple[list[dict[str, Any]], str | None]:
    query = sa.select(*comparisons.c[_LISTED]).filter_by(**filters)
    rows, following = lookups.page(db, query, limit, cursor)
    return [{**row._mapping, **orjson.loads(row.summary)} for row in rows], following


def delete(db: sa.Connection, comparison: str) -> None:
    row = lookups.by_id(db, comparisons, comparison, "idempotency_key", "fingerprint")
    db.execute(comparisons.delete().filter_by(id=comparison))
    if row.idempotency_key:  # The key is free again, so it must not find the old jobs.
        prefix = _job_key_prefix(Retry(row.idempotency_key, row.fingerprint))
        of_its_specs = jobs.c.idempotency_key.startswith(prefix)
        db.execute(jobs.update().where(of_its_specs).values(idempotency_key=None))


def _job_key_prefix(retry: Retry) -> str:
    return f"comparison-{digest((retry.fingerprint + retry.idempotency_key).encode())}-"
