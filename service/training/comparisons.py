"""Several specs, refitted from scratch on the same folds and ranked.

A spec that tunes itself does so inside each fold, so tuning earns it no unfair advantage.
"""

from dataclasses import replace

import numpy as np

from api_schemas.comparisons import ComparisonRequest, Metric, Ranking, Standing
from api_schemas.metrics import ClassifierMetrics, finite
from api_schemas.options import CrossValidation
from api_schemas.specs import AnySpec, Classification
from service.errors import Invalid, RiataError
from service.limits import Limits
from service.tables.table import Table
from service.training.budget import check_fits
from service.training.classification import calibrated
from service.training.fitted import solve
from service.training.folds import make_folds, most_folds, training_rows, validation_rows
from service.training.naming import respelt
from service.training.problem import Problem, pose
from service.training.roles import require_role
from solvers.arrays import Floats
from solvers.recipe import Folds

_FITS_A_REFIT = 100


def rank_specs(table: Table, request: ComparisonRequest, limits: Limits) -> Ranking:
    specs = [respelt(spec, table) for spec in request.specs]
    _check_comparable(specs)
    cv = respelt(request.cv or _shared_cv(specs), table).with_default_folds()
    for field, name in (("cv.group", cv.group), ("cv.time", cv.time)):
        if name is not None:
            require_role(table, name, field, specs[0].targets)
    specs = [_respecting(spec, cv) for spec in specs]
    first = pose(table, specs[0], limits)
    folds = make_folds(table, first.selection.train, cv, first.classes)
    check_fits(folds.count * len(specs) * _FITS_A_REFIT, limits)
    errors = np.empty((len(specs), folds.count))
    for index, spec in enumerate(specs):
        try:
            errors[index] = [_error(first, spec, folds, k, limits) for k in range(folds.count)]
        except RiataError as error:
            detail = f"Fitting specs[{index}] on the training rows of a fold: {error.detail}"
            raise type(error)(error.code, detail, error.column, error.row) from error
    metric: Metric = "mse" if first.classes is None else "error_rate"
    return Ranking(cv=cv, metric=metric, specs=specs, standings=_standings(errors))


def _check_comparable(specs: list[AnySpec]) -> None:
    def terms(spec: AnySpec) -> dict[str, object]:
        return {
            "`target`": spec.targets,
            "`weight`": spec.weight,
            "`holdout`": spec.holdout,
            "task (regression or classification)": isinstance(spec, Classification),
        }

    for index, spec in enumerate(specs):
        for what, value in terms(spec).items():
            if value != terms(specs[0])[what]:
                detail = f"specs[0] and specs[{index}] differ in their {what}. Give all the same."
                raise Invalid("incomparable_specs", detail)


def _shared_cv(specs: list[AnySpec]) -> CrossValidation:
    """That of the first spec with folds; one that names a group or a time comes before all."""
    given: list[CrossValidation] = [cv for spec in specs if (cv := getattr(spec, "cv", None))]
    structured = [cv for cv in given if cv.group is not None or cv.time is not None]
    if len({(cv.group, cv.time) for cv in structured}) > 1:
        detail = "The specs differ in `cv.group` or `cv.time`. Give the comparison its own `cv`."
        raise Invalid("incomparable_specs", detail)
    shared = next(iter(structured or [cv for cv in given if cv.folds != "loo"]), CrossValidation())
    return shared.model_copy(update={"rule": "min"})


def _respecting(spec: AnySpec, shared: CrossValidation) -> AnySpec:
    """The column behind the shared folds is no feature, and guides the spec's own tuning too."""
    column = shared.time if shared.group is None else shared.group
    if column is None:
        return spec
    own: CrossValidation | None = getattr(spec, "cv", None)
    if own is not None and own.group is None and own.time is None:
        return spec.model_copy(update={"cv": shared.model_copy(update={"rule": own.rule})})
    if column in (*spec.exclude, own and own.group, own and own.time):
        return spec
    return spec.model_copy(update={"exclude": [*spec.exclude, column]})


def _error(whole: Problem, spec: AnySpec, folds: Folds, fold: int, limits: Limits) -> float:
    rows = whole.selection.train
    selection = replace(whole.selection, train=training_rows(rows, folds, fold))
    cv: CrossValidation | None = getattr(spec, "cv", None)
    if cv and isinstance(cv.folds, int):
        # Five groups in five folds leave each fold only four to tune on.
        fewer = max(2, min(cv.folds, most_folds(whole.table, selection.train, cv)))
        spec = spec.model_copy(update={"cv": cv.model_copy(update={"folds": fewer})})
    fitted = solve(pose(whole.table, spec, limits, selection), limits)
    metrics = calibrated(fitted, measure=False).score(validation_rows(rows, folds, fold))
    if isinstance(metrics, ClassifierMetrics) and metrics.accuracy is not None:
        return 1 - metrics.accuracy
    return np.inf if metrics.mse is None else metrics.mse


def _standings(errors: Floats) -> list[Standing]:
    def standard_error(values: Floats) -> float | None:
        return finite(values.std(ddof=1) / len(values) ** 0.5)

    with np.errstate(all="ignore"):
        means = errors.mean(axis=1)
        order = np.argsort(means, kind="stable").tolist()
        return [
            Standing(
                rank=rank,
                index=index,
                error=finite(means[index]),
                se=standard_error(errors[index]),
                gap=finite(means[index] - means[order[0]]),
                gap_se=standard_error(errors[index] - errors[order[0]]),
                fold_errors=[finite(error) for error in errors[index]],
            )
            for rank, index in enumerate(order, 1)
        ]
