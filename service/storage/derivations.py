"""What was computed for a model on first request, such as its path."""

import sqlalchemy as sa

from service.storage import holdings, lookups
from service.storage.artefacts import Artefact
from service.storage.schema import derivations, models, now

# Callers choose what is derived, so without a bound they could fill the disk by reading.
_MOST_FOR_A_MODEL = 32
# Training stores this for a refresh to start from, and it is never crowded out.
STATISTICS = "ledger"
_KEPT = (STATISTICS, "profile/")  # The counts of served rows are in the bins of the profile.


def find(db: sa.Connection, model: str, derivation: str) -> Artefact | None:
    row = db.execute(derivations.select().filter_by(model=model, question=derivation)).first()
    return Artefact(row.key, row.sha256) if row else None


def add(db: sa.Connection, model: str, derivation: str, file: Artefact) -> None:
    lookups.by_id(db, models, model, "id")
    newest_first = derivations.select().filter_by(model=model).order_by(sa.desc("created_at"))
    for age, row in enumerate(db.execute(newest_first).all(), 1):
        crowded_out = age >= _MOST_FOR_A_MODEL and not row.question.startswith(_KEPT)
        if row.question == derivation or crowded_out:
            db.execute(derivations.delete().filter_by(model=model, question=row.question))
            holdings.discard(db, row.key)
    added = {"model": model, "question": derivation, "created_at": now()}
    db.execute(derivations.insert(), added | file._asdict())
    holdings.hold(db, model, [file.key])
