"""Trains one model: from a table and a spec to a `Fitted`."""

from dataclasses import replace

from api_schemas.specs import AnySpec
from service.limits import Limits
from service.tables.table import Table
from service.training.classification import calibrated
from service.training.column_names import resolve_columns
from service.training.data import prepare
from service.training.decisions import with_positive_class
from service.training.families import better_family, resolve_family
from service.training.fitted import Fitted, require_affordable, solve
from service.training.incremental.refreshing import prepare_from
from service.training.incremental.statistics import (
    SufficientStatistics,
    keeps_statistics,
    update_statistics,
)
from service.training.roles import with_holdout_like
from solvers import Progress

_READING = 0.8  # Reading takes this share of the time where the rows far outnumber the terms.


def train(
    table: Table,
    spec: AnySpec,
    limits: Limits,
    progress: Progress = lambda done: None,
    earlier: SufficientStatistics | None = None,
    is_refresh: bool = False,
) -> Fitted:
    """Fits the spec. The `earlier` statistics, of the table's first rows, spare reading those."""
    asked = resolve_columns(with_holdout_like(spec.cv, spec), table)
    spec = resolve_family(asked, table)
    data = prepare_from(earlier, table, spec, limits) if earlier else None
    if data is None:
        data, earlier = with_positive_class(prepare(table, spec, limits), is_refresh), None
    data = replace(data, notices=[*better_family(asked, table), *data.notices])
    statistics = None
    if keeps_statistics(data):
        require_affordable(data, limits)
        with data.solving():
            statistics = update_statistics(data, earlier, lambda done: progress(done * _READING))
    start, moments = (_READING, statistics.training.groups) if statistics else (0.0, None)
    fitted = solve(data, limits, lambda done: progress(start + done * (1 - start)), known=moments)
    # `solve` may have changed the basis of the terms, and the statistics then no longer apply.
    from_moments = bool(statistics and earlier and fitted.data is data)
    return calibrated(replace(fitted, statistics=statistics, from_moments=from_moments))
