"""Pays for the imports, and for compiling least squares, before a caller has to."""

import gc
from contextlib import suppress
from importlib import import_module

from api_schemas import examples
from api_schemas.datasets import ReadOptions
from api_schemas.specs import SpecDocument
from service.errors import Unavailable
from service.limits import Limits
from service.storage import models, packing
from service.storage.store import Store
from service.tables.reading.read import read_table
from service.tables.table import Part
from service.training.describe import describe
from service.training.train import train

_SPECS = ({"type": "lasso-cv", "holdout": {}}, {"type": "ridge-cv"}, {"type": "ols"})


def warm_up_training() -> None:
    for name in ("tasks", "derived", "training"):  # the first two fill the registry
        import_module(f"service.jobs.{name}")
    table = read_table(examples.CSV.encode(), ReadOptions(), Limits())
    Part(table.rows, table.parts[0].to_ipc()).stored()
    for fields in _SPECS:
        spec = SpecDocument.model_validate({**examples.SPEC, **fields}).root
        fitted = train(table, spec, Limits())
        packing.pack(description=describe(fitted).model_dump_json(), state=fitted.to_state())


def warm_up_worker(store: Store) -> None:
    warm_up_training()
    with suppress(Unavailable):
        store.database.ask(models.changes)
    gc.freeze()  # what is loaded now stays for good, so collections need not visit it
    # A wide table makes millions of objects, which frequent collections would visit many times.
    gc.set_threshold(100_000)
