"""A spec and a table in, a described model out."""

from dataclasses import dataclass

from api_schemas.models import Description
from api_schemas.specs import AnySpec
from service.limits import Limits
from service.tables.table import Table
from service.training.describe import describe
from service.training.fitted import State, solve
from service.training.problem import pose
from service.training.uncertainty import uncertainty_of
from solvers.recipe import Progress

# Every prediction of a classifier needs its calibration, so a small one is not made to wait.
_CALIBRATED_AT_ONCE_CELLS = 1_000_000


@dataclass(frozen=True)
class Trained:
    description: Description
    state: State  # plain values and arrays


def train(table: Table, spec: AnySpec, limits: Limits, progress: Progress | None = None) -> Trained:
    fitted = solve(pose(table, spec, limits), limits, progress)
    description, state = describe(fitted), fitted.to_state()
    rows = fitted.problem.rows
    if description.classes and rows.count * rows.terms <= _CALIBRATED_AT_ONCE_CELLS:
        state["uncertainty"] = uncertainty_of(fitted)
    return Trained(description, state)
