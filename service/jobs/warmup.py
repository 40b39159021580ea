"""Trains on the example table, which compiles the kernels that a caller's first fit needs."""

from api_schemas import examples
from api_schemas.datasets import ReadOptions
from api_schemas.specs import SpecDocument
from service.limits import Limits
from service.tables.reading.read import read_table
from service.training.describe import describe
from service.training.train import train

_SPECS = ({"type": "ridge-cv"}, {"type": "ridge-cv", "cv": {"folds": 5}}, {"type": "ols"})


def rehearse_training() -> None:
    """Compiles all of least squares but the active-set method."""
    table = read_table(examples.CSV.encode(), ReadOptions(), Limits())
    for fields in _SPECS:
        spec = SpecDocument.model_validate({**examples.SPEC, **fields}).root
        describe(train(table, spec, Limits()))
