"""What was computed for a model on first request, such as its path."""

import sqlalchemy as sa

from service.storage import holdings, lookups
from service.storage.artefacts import Artefact
from service.storage.schema import derivations, models, now

# Callers choose the questions, so without a bound they could fill the disk by reading.
_MOST_FOR_A_MODEL = 32
LEDGER = "ledger"  # made in training for a refresh to start from, and never crowded out


def find(db: sa.Connection, model: str, question: str) -> Artefact | None:
    row = db.execute(derivations.select().filter_by(model=model, question=question)).first()
    return Artefact(row.key, row.sha256) if row else None


def add(db: sa.Connection, model: str, question: str, file: Artefact) -> None:
    lookups.by_id(db, models, model, "id")
    newest_first = derivations.select().filter_by(model=model).order_by(sa.desc("created_at"))
    for age, row in enumerate(db.execute(newest_first).all(), 1):
        if row.question == question or (age >= _MOST_FOR_A_MODEL and row.question != LEDGER):
            db.execute(derivations.delete().filter_by(model=model, question=row.question))
            holdings.discard(db, row.key)
    answer = {"model": model, "question": question, "created_at": now()}
    db.execute(derivations.insert(), answer | file._asdict())
    holdings.hold(db, model, [file.key])
