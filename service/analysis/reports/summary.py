"""Says what was fitted and how well, in plain sentences."""

from collections.abc import Iterator
from typing import Any

from api_schemas.models import Description
from api_schemas.specs import Stepwise, Tuned
from service.analysis.model_analysis import ModelAnalysis
from service.terms.categorical import label
from service.wording import counted, figure, named, percent, quoted

_FAR_APART = 0.1
_WHERE = {
    "Training": "On its training rows, where it looks better than it is,",
    "Cross-validation": "On rows left out in cross-validation,",
    "Holdout": "On the rows held out,",
}
_METHODS = {
    "ols": "Least squares (a linear fit with no penalty)",
    "glm": "A generalised linear model (a fit with no penalty)",
    "gam": "An additive model (a sum of smooth curves and pairs that it chose itself)",
    "ridge": "Ridge regression (a linear fit that shrinks every coefficient)",
    "ridge-classifier": "A ridge classifier (a linear score for each class, with shrinkage)",
    "lasso": "The lasso (a linear fit that sets weak coefficients to zero)",
    "elastic-net": "The elastic net (a linear fit that both shrinks and drops coefficients)",
    "lars": "Least-angle regression (a linear fit that brings terms in gradually)",
    "forward-selection": "Forward selection (a linear fit that adds the best term at each step)",
    "forward-stagewise": "Forward stagewise regression (a linear fit built in tiny steps)",
}
_FAMILIES = {
    "binomial": "It is a logistic regression: its terms add up to the log-odds of a class.",
    "multinomial": "It is a multinomial regression: the classes' scores give their probabilities.",
    "poisson": "It is a Poisson regression: each term multiplies the expected count.",
    "gamma": "It is a gamma regression: each term multiplies the mean.",
    "tweedie": "It is a Tweedie regression of power {}: each term multiplies the mean.",
    "negative-binomial": "It is a negative binomial regression with theta {}: each term "
    "multiplies the expected count.",
    "quantile": "It is a quantile regression: it predicts the {} quantile, not the mean.",
    "huber": "It is a Huber regression: errors beyond {} count less than their squares would.",
    "cox": "It is a Cox regression: each term multiplies the hazard of the event, at every time.",
}


def what_was_fitted(analysis: ModelAnalysis, model: Description) -> Iterator[str]:
    spec, terms = model.spec, len(analysis.data.encoding.terms)
    classes = f", one of {len(model.classes)} classes," if model.classes else ""
    expanded = f" ({counted(terms, 'term')})" * (terms != len(model.features))
    yield (
        f"{_METHODS[spec.type.removesuffix('-cv')]} predicts {named(spec.targets)}{classes} from "
        f"{counted(len(model.features), 'feature')}{expanded}."
    )
    if family := analysis.family:
        yield _FAMILIES[family.name].format(figure(family.parameter))
    held = f", and {model.rows.holdout:,} more were held out to test it" * bool(model.rows.holdout)
    yield f"It learnt from {counted(model.rows.train, 'row')}{held}."
    if model.rows.no_target:
        yield f"It left out {counted(model.rows.no_target, 'row')} with no target."
    if model.rows.zero_weight:
        yield f"It left out {counted(model.rows.zero_weight, 'row')} with no weight or exposure."
    yield from _how_it_was_tuned(analysis, model)
    if model.nonzero < terms:
        yield f"It uses {model.nonzero:,} of the {counted(terms, 'term')}."
    target = analysis.data.target
    if target.transform:
        yield (
            f"It was fitted to the {target.transform} of the target, and so predicts the median, "
            "not the mean."
        )
    if target.offset:
        yield f"The column {quoted(target.offset)} is added to its terms as an offset."
    if target.exposure:
        yield f"Each prediction is in proportion to the exposure, {quoted(target.exposure)}."
    if target.weight:
        yield f"Rows are weighted by {quoted(target.weight)}."


def how_well(model: Description, figures: dict[str, dict[str, Any]]) -> Iterator[str]:
    """Describes the most trustworthy of `figures`, which is the last."""
    source, metrics = list(figures.items())[-1]
    where = _WHERE[source]
    if model.classes:
        auc = "" if metrics["auc"] is None else f", with an AUC of {figure(metrics['auc'])}"
        yield f"{where} it classifies {percent(metrics['accuracy'])} correctly{auc}."
        positive = getattr(model.spec, "positive_class", None)
        if positive is not None and metrics["recall"] is not None:
            yield f"It finds {percent(metrics['recall'])} of the {quoted(label(positive))} rows."
        return
    r2, miss = metrics["r2"], f"it is off by {figure(metrics['mae'])} on average"
    if model.spec.family_name != "gaussian":
        yield f"{where} {_deviance_explained(metrics, miss)}."
        return
    if r2 is None:
        yield f"{where} {miss}."
        return
    if r2 <= 0:
        yield f"{where} it does no better than their own mean."
    elif len(model.spec.targets) > 1:
        yield f"{where} it explains {percent(r2)} of a target's variance, on average."
    else:
        yield f"{where} it explains {percent(r2)} of the variance, and {miss}."
    # Undoing a logarithm magnifies a few misses, so the two scales can disagree.
    if (logged := (metrics.get("transformed") or {}).get("r2") or 0) > 0:
        yield f"On the log scale it explains {percent(logged)} of the variance of those rows."
        if logged - r2 > _FAR_APART:
            yield "In the target's own units, misses among the largest values count far more."


def _deviance_explained(metrics: dict[str, Any], miss: str) -> str:
    if (concordance := metrics.get("concordance")) is not None:
        return (
            f"it ranks the risks of {percent(concordance)} of pairs of rows correctly (its "
            "concordance)"
        )
    if metrics["mae"] is None:
        return "there are too few events to judge it"
    if (d2 := metrics.get("d2")) is None:
        return miss
    if d2 <= 0:
        return "it does no better than a constant"
    return f"it explains {percent(d2)} of the deviance, and {miss}"


def metric_names(model: Description) -> dict[str, str]:
    """Chooses the metrics that the report's table lists, and gives their headings."""
    if model.classes:
        rates = {name: name.capitalize() for name in ("accuracy", "precision", "recall", "f1")}
        return {"log_loss": "Log loss", **rates, "auc": "AUC"}
    errors = {"rmse": "Root mean squared error", "mae": "Mean absolute error"}
    if model.spec.family_name == "cox":
        return {"concordance": "Concordance"}
    if model.spec.family_name == "gaussian":
        return {"r2": "R²", **errors}
    return {"d2": "Deviance explained (D²)", **errors}


def _how_it_was_tuned(analysis: ModelAnalysis, model: Description) -> Iterator[str]:
    spec = model.spec
    how = "fixed rather than tuned"
    if isinstance(spec, Tuned | Stepwise) and spec.cv is not None:
        how = f"chosen by {analysis.path.validation_name}"
        if spec.cv.rule == "1se":
            how += " as the simplest within a standard error of the best"
    if isinstance(spec, Stepwise):
        how = f"chosen by {spec.criterion.upper()}" if spec.criterion else how
        yield f"It stopped at step {model.steps or 0:,}, {how}."
    elif model.alpha is not None:
        ratio = f" (L1 ratio {model.l1_ratio:g})" if model.l1_ratio is not None else ""
        yield f"The penalty's strength, alpha, is {figure(model.alpha)}{ratio}, {how}."
    if model.relax not in (None, 1):
        yield "The kept terms were then refitted with less shrinkage (a relaxed fit)."
    if getattr(spec, "constrained", False):
        yield "Its coefficients were held within bounds."
