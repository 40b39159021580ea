"""Refits several specs from scratch on the same folds, and ranks them.

A spec that tunes itself does so inside each fold, so tuning earns it no unfair advantage.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from api_schemas.comparisons import ComparisonRequest, Gap, Ranking, Standing
from api_schemas.metrics import finite
from api_schemas.options import CrossValidation
from api_schemas.specs import AnySpec
from service.analysis.ranking import Figures, baseline_figures, metric_for, model_figures
from service.errors import Invalid, RiataError
from service.limits import Limits
from service.tables.table import Table
from service.training.budget import check_fits
from service.training.classification import calibrated
from service.training.column_names import resolve_columns
from service.training.data import TrainingData, prepare
from service.training.families import resolve_family
from service.training.fitted import Fitted, solve
from service.training.folds import make_folds, most_folds
from service.training.roles import require_role, with_holdout_like
from service.training.selection import narrowed, select_rows
from solvers import Floats, Mask

_FITS_A_REFIT = 100


def rank_specs(table: Table, request: ComparisonRequest, limits: Limits) -> Ranking:
    specs = [resolve_family(resolve_columns(spec, table), table) for spec in request.specs]
    cv = resolve_columns(request.cv or _shared_cv(specs), table).with_default_folds()
    specs = [with_holdout_like(cv, spec) for spec in specs]
    _check_comparable(table, specs)
    metric = metric_for(specs)
    for field, name in (("cv.group", cv.group), ("cv.time", cv.time)):
        if name is not None:
            require_role(table, name, field, specs[0].targets)
    specs = [_respecting(spec, cv) for spec in specs]
    first = prepare(table, specs[0], limits)
    folds = make_folds(table, first.selection.train, cv, first.classes)
    check_fits(folds.count * len(specs) * _FITS_A_REFIT, limits)
    # One parameter, such as an estimated theta, judges every spec, or their deviances would differ.
    family = first.target.family if metric == "deviance" else None
    constant = [baseline_figures(first, *folds.split(k), family) for k in range(folds.count)]
    judged = [fold for fold, figures in enumerate(constant) if figures]
    if len(judged) < 2:
        detail = (
            "Fewer than two folds hold a class that the other folds have too. Use fewer `cv.folds`."
        )
        raise Invalid("too_few_rows", detail)

    def judge(spec: AnySpec, training: Mask, validation: Mask) -> Figures:
        rows = narrowed(first.selection.train, validation)
        return model_figures(_refitted(first, spec, training, limits), rows, family)

    by_spec = []
    for index, spec in enumerate(specs):
        try:
            by_spec.append([judge(spec, *folds.split(fold)) for fold in judged])
        except RiataError as error:
            detail = f"Fitting specs[{index}] on the training rows of a fold failed. {error.detail}"
            raise type(error)(error.code, detail, error.column, error.row) from error
    with np.errstate(all="ignore"):
        means = [np.mean([fold.error for fold in figures]) for figures in by_spec]
        order = np.argsort(means, kind="stable").tolist()
        best = by_spec[order[0]]
        standings = [
            Standing(rank=rank, index=index, **dict(_gap(by_spec[index], best)))
            for rank, index in enumerate(order, 1)
        ]
        baseline = _gap([figures for figures in constant if figures], best)
    return Ranking(cv=cv, metric=metric, specs=specs, standings=standings, baseline=baseline)


def _check_comparable(table: Table, specs: list[AnySpec]) -> None:
    exposures = len({getattr(spec, "exposure", None) for spec in specs}) > 1

    def shared(spec: AnySpec) -> dict[str, object]:
        return {
            "`target`": spec.targets,
            "`weight`": spec.weight,
            "`holdout`": spec.holdout,
            "rows with no `exposure`": exposures and select_rows(table, spec).counts.zero_weight,
        }

    for index, spec in enumerate(specs):
        for what, value in shared(spec).items():
            if value != shared(specs[0])[what]:
                detail = (
                    f"specs[0] and specs[{index}] differ in their {what}. Make that the same in "
                    "every spec."
                )
                raise Invalid("incomparable_specs", detail)


def _shared_cv(specs: list[AnySpec]) -> CrossValidation:
    """Takes the first `cv` that names a group or a time, or else the first that counts folds."""
    given = [spec.cv for spec in specs if spec.cv]
    structured = [cv for cv in given if cv.group is not None or cv.time is not None]
    if len({(cv.group, cv.time) for cv in structured}) > 1:
        detail = "The specs differ in `cv.group` or `cv.time`. Give the comparison its own `cv`."
        raise Invalid("incomparable_specs", detail)
    shared = next(
        iter(structured or [cv for cv in given if cv.folds != "loo"]), specs[0].default_cv
    )
    return shared.model_copy(update={"rule": "min"})


def _respecting(spec: AnySpec, shared: CrossValidation) -> AnySpec:
    """Makes a spec tune itself by the shared groups or times. The group column is no feature."""
    if shared.group is None and shared.time is None:
        return spec
    cv = spec.cv
    if cv is not None and cv.group is None and cv.time is None:
        tuning = shared.model_copy(update={"rule": cv.rule, "metric": cv.metric})
        return spec.model_copy(update={"cv": tuning})
    if shared.group in (None, *spec.exclude, cv and cv.group):
        return spec
    return spec.model_copy(update={"exclude": [*spec.exclude, shared.group]})


def _refitted(whole: TrainingData, spec: AnySpec, training: Mask, limits: Limits) -> Fitted:
    selection, cv = (
        replace(whole.selection, train=narrowed(whole.selection.train, training)),
        spec.cv,
    )
    if cv and isinstance(cv.folds, int):
        # Five groups in five folds leave each fold only four to tune on.
        fewer = max(2, min(cv.folds, most_folds(whole.table, selection.train, cv)))
        spec = spec.model_copy(update={"cv": cv.model_copy(update={"folds": fewer})})
    return calibrated(solve(prepare(whole.table, spec, limits, selection), limits), measure=False)


def _gap(by_fold: list[Figures], best: list[Figures]) -> Gap:
    def standard_error(values: Floats) -> float | None:
        return finite(values.std(ddof=1) / len(values) ** 0.5)

    def mean(values: Iterable[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return float(np.mean(known)) if known else None

    errors, least = (np.array([fold.error for fold in each]) for each in (by_fold, best))
    return Gap(
        error=finite(errors.mean()),
        se=standard_error(errors),
        gap=finite(errors.mean() - least.mean()),
        gap_se=standard_error(errors - least),
        fold_errors=[finite(error) for error in errors],
        auc=mean(fold.auc for fold in by_fold),
        accuracy=mean(fold.accuracy for fold in by_fold),
    )
