"""Describes a fit for its caller: named coefficients, metrics, a certificate and warnings."""

from typing import Any

import numpy as np

from api_schemas.metrics import finite
from api_schemas.models import Certificate, CvMetrics, Description, Estimate, ModelMetrics
from api_schemas.specs import Gam, Stepwise
from service.terms.target import Target
from service.training.diagnosis.gaps import of_family_cv
from service.training.diagnosis.notices import diagnose
from service.training.family_cv import family_cv, repays_refits
from service.training.fitted import Fitted, require_finite

_ESTIMATES: dict[str, Estimate] = {
    "quantile": "quantile",
    "huber": "robust mean",
    "cox": "relative hazard",
}


def describe(fitted: Fitted) -> Description:
    data, fit = fitted.data, fitted.fit
    spec, encoding, target = data.spec, data.encoding, data.target
    intercepts, coefficients = fitted.predictor.reported()
    require_finite(intercepts, coefficients)
    outputs = [
        {"intercept": intercept, "coefficients": dict(zip(encoding.terms, row, strict=True))}
        for intercept, row in zip(intercepts.tolist(), coefficients.tolist(), strict=True)
    ]
    if target.is_survival:
        del outputs[0]["intercept"]
    metrics = _metrics(fitted)
    return Description(
        spec=spec,
        features=encoding.features,
        classes=target.classes,
        predicts=_estimate(target),
        alpha=finite(fit.alpha),
        l1_ratio=fit.l1_ratio if hasattr(spec, "l1_ratio") else None,
        relax=fit.relax if hasattr(spec, "relax") else None,
        steps=fit.selected if isinstance(spec, Stepwise) else None,
        **({data.estimated: getattr(spec, data.estimated)} if data.estimated else {}),
        nonzero=int(np.count_nonzero(coefficients.any(axis=0))),
        rank=fit.rank,
        degrees_of_freedom=finite(fit.degrees_of_freedom),
        reference_levels=encoding.references or None,
        rows=data.selection.counts,
        metrics=metrics,
        certificate=Certificate(kkt_residual=finite(fit.kkt_residual), converged=fit.converged),
        warnings=diagnose(fitted, metrics),
        **by_output(target.outputs, outputs),
    )


def by_output(names: list[str], outputs: list[dict[str, Any]]) -> dict[str, Any]:
    """A lone output's fields stand at the top level; several go under `outputs`."""
    return outputs[0] if len(outputs) == 1 else {"outputs": dict(zip(names, outputs, strict=True))}


def _estimate(target: Target) -> Estimate | None:
    if target.family and target.family.name in _ESTIMATES:
        return _ESTIMATES[target.family.name]
    return None if target.classes else "median" if target.transform else "mean"


def _metrics(fitted: Fitted) -> ModelMetrics:
    data, fit = fitted.data, fitted.fit
    train, holdout = fitted.score(data.selection.train), data.selection.holdout
    cv = fitted.cv
    if data.target.family and (data.spec.cv or isinstance(data.spec, Gam)):
        cv = family_cv(fitted, repays_refits(fitted))
        # A Cox fold's risk sets are smaller than those of all the rows, so it has no such share.
        if not data.target.is_survival:
            cv.d2 = finite(1 - of_family_cv("", cv, train, data).error)
    elif cv is None and fit.cv_loss:
        mse, se = map(finite, fit.cv_loss)
        with np.errstate(all="ignore"):
            d2 = 1 - fit.cv_loss[0] / np.mean(fit.summary.deviations[data.rows.terms :] ** 2)
        folds = data.fold_count(data.validation_or_default)
        cv = CvMetrics(mse=mse, deviance=mse, d2=finite(d2), se=se, folds=folds)
    if cv and fit.curve and (metric := data.config.metric) != "deviance":
        error = fit.curve.mean[fit.selected or 0]
        cv = cv.model_copy(update={metric: finite(1 - error if metric == "auc" else error)})
    return ModelMetrics(
        train=train,
        holdout=None if holdout is None else fitted.score(holdout),
        cv=cv,
    )
