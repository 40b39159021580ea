"""A spec and a table in, a described model out."""

from dataclasses import dataclass

from api_schemas.models import Description
from api_schemas.specs import AnySpec
from service.limits import Limits
from service.tables.table import Table
from service.training.classification import calibrated
from service.training.column_names import resolve_columns
from service.training.data import prepare
from service.training.decisions import with_positive_class
from service.training.describe import describe
from service.training.fitted import State, require_affordable, solve
from service.training.incremental.from_moments import WITHOUT_MAE, Refreshed
from service.training.incremental.refreshing import prepare_from
from service.training.incremental.statistics import (
    SufficientStatistics,
    keeps_statistics,
    update_statistics,
)
from service.training.roles import with_holdout_like
from solvers import Progress

_READING = 0.8  # the pass's share of the time, where the rows far outnumber the terms


@dataclass(frozen=True)
class Trained:
    description: Description
    state: State  # plain values and arrays
    ledger: SufficientStatistics | None = None


def train(
    table: Table,
    spec: AnySpec,
    limits: Limits,
    progress: Progress | None = None,
    earlier: SufficientStatistics | None = None,
    is_refresh: bool = False,
) -> Trained:
    """The `earlier` ledger, of this spec on the table's first rows, can spare reading those."""
    report = progress or (lambda done: None)
    spec = resolve_columns(with_holdout_like(getattr(spec, "cv", None), spec), table)
    data = prepare_from(earlier, table, spec, limits) if earlier else None
    if data is None:
        data, earlier = with_positive_class(prepare(table, spec, limits), is_refresh), None
    ledger = None
    if keeps_statistics(data):
        require_affordable(data, limits)
        with data.solving():
            ledger = update_statistics(data, earlier, lambda done: report(done * _READING))
    if ledger:
        progress = lambda done: report(_READING + done * (1 - _READING))  # noqa: E731
    fitted = solve(data, limits, progress, known=ledger.training.groups if ledger else None)
    if ledger and earlier and fitted.data is data:  # still in the ledger's terms
        fitted = Refreshed(data, fitted.fit, ledger)
    fitted = calibrated(fitted)
    description, state = describe(fitted), fitted.to_state()
    if isinstance(fitted, Refreshed) and description.metrics.train.mae is None:
        description.warnings.append(WITHOUT_MAE)
    return Trained(description, state, ledger)
