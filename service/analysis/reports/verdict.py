"""Says whether a model overfits or underfits, and gives the evidence."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import fdtrc

from api_schemas.models import Description
from service.analysis.model_analysis import ModelAnalysis
from service.analysis.reports.checks import checks
from service.analysis.reports.objections import Objection, objections
from service.analysis.reports.wild_misses import WildMisses
from service.training.diagnosis.gaps import ROWS_A_COEFFICIENT, Check, harder_holdout, of_squares
from service.wording import counted, figure, joined, percent

# These errors are fractions of the error of a constant prediction.
_HARDLY_BETTER, _ALL_BUT_EXACT = 0.9, 1e-9
_HARDLY_BETTER_LOG_LOSS = 0.97  # as with two even classes and an AUC of about 0.6
_COUNTS = ("poisson", "negative-binomial", "tweedie")  # Like labels, they are mostly chance.
_WORTH_A_CHANGE, _CHANCE, _CLOSE_RATIO = 0.05, 0.001, 1.25


@dataclass(frozen=True)
class Verdict:
    kind: Literal["overfits", "underfits", "sound", "doubtful", "unknown"]
    headline: str
    reasons: list[str]


def judge(analysis: ModelAnalysis, model: Description) -> Verdict:
    """Cross-validation decides, since it tests every row. A holdout is smaller, and so noisier."""
    training, unseen = checks(analysis, model)
    if training is None or not unseen:
        reason = "A target does not vary, or there are too few rows to leave any out."
        return Verdict("unknown", "Its fit cannot be judged", [reason])
    verdict = _by_evidence(analysis, model, training.error, unseen[0])
    reasons = [_comparison(analysis, training, unseen), *verdict.reasons]
    if verdict.kind == "overfits" or not unseen[-1].is_well_above(training.error):
        return replace(verdict, reasons=reasons)
    doubt = harder_holdout(model.rows.holdout)
    if verdict.kind == "sound":
        return Verdict("doubtful", "It does worse on the holdout", [reasons[0], doubt])
    return replace(verdict, reasons=[*reasons, doubt])


def qualified(verdict: Verdict, model: Description, misses: list[WildMisses]) -> Verdict:
    """Adds the objections to a model that its errors on the fitted scale do not show."""
    found = objections(model)
    if misses:
        reason = " ".join(each.sentence for each in misses)
        found.append(Objection("A few rows make most of its error", reason))
    train, holdout = model.metrics.train, model.metrics.holdout
    if holdout and holdout.transformed and holdout.r2 is not None and train.r2 is not None:
        check = of_squares("on the holdout", 1 - holdout.r2, holdout.rows)
        if check.is_well_above(1 - train.r2):
            reason = (
                f"In the target's own units, R² falls from {figure(train.r2, 2)} on its training "
                f"rows to {figure(holdout.r2, 2)} on the holdout."
            )
            found.append(Objection("It does worse on the holdout", reason))
    if not found:
        return verdict
    reasons = [objection.reason for objection in found]
    if verdict.kind == "sound":  # Its first reason has the figures, and the rest reassure.
        return Verdict("doubtful", found[0].headline, [*reasons, verdict.reasons[0]])
    return replace(verdict, reasons=[*verdict.reasons, *reasons])


def _by_evidence(
    analysis: ModelAnalysis, model: Description, training: float, check: Check
) -> Verdict:
    unseen, warned = check.error, any(notice.code == "overfit" for notice in model.warnings)
    if unseen < _ALL_BUT_EXACT or (analysis.is_classifier and analysis.classifier_cv.accuracy == 1):
        doubt = "That is rare with real data, so check that no feature is made from the target."
        return Verdict("doubtful", "It makes next to no errors", [doubt])
    direction, tuning = _tuning(analysis)
    if warned or check.is_well_above(training) or direction == "simpler":
        why = "It has learnt the noise in its training rows, so expect the larger error in use."
        advice = [] if direction else ["More rows, or fewer and better features, would help most."]
        return Verdict("overfits", "It overfits", [why, *_crowding(model), tuning, *advice])
    if direction == "richer":
        why = "It is too simple to follow the pattern in the data."
        return Verdict("underfits", "It underfits", [why, tuning])
    if analysis.has_path and analysis.path.was_cut_short:
        why = "The spec stopped it while each step still cut the error. Try letting it go further."
        return Verdict("underfits", "It may underfit", [why])
    is_noisy = analysis.is_classifier or model.spec.family_name in _COUNTS
    if unseen > (_HARDLY_BETTER_LOG_LOSS if is_noisy else _HARDLY_BETTER):
        why = (
            "That is little or no better than a constant. Either these features say little about "
            "the target, or their effects are not straight lines. Try others, or the type `gam`."
            if analysis.has_path
            else "That is little or no better than a constant. These features say little about the "
            "target, so try others."
        )
        return Verdict("underfits", "It underfits", [why, tuning])
    if bend := _bend(analysis):
        remedy = (
            "`splines`, or the type `gam`" if analysis.has_path else "another family or transform"
        )
        why = (
            f"Its residuals bend, and a curve through them would remove {percent(bend)} of the "
            f"remaining error. Try {remedy}."
        )
        return Verdict("underfits", "It underfits somewhat", [tuning, why])
    close = "It does about as well on new rows as on those that it learnt from."
    if unseen > _CLOSE_RATIO * training:
        close = "It does a little worse on new rows, as is usual."
    return Verdict("sound", "No clear overfitting or underfitting", [close, tuning])


def _comparison(analysis: ModelAnalysis, training: Check, unseen: list[Check]) -> str:
    figures = [f"{percent(check.error)} {check.where}" for check in unseen]
    guess, error = "the average", "squared error"
    if analysis.is_classifier:
        guess, error = "the base rate of each class", "log loss"
    elif analysis.data.target.is_survival:
        guess, error = "the same hazard for every row", "rate of wrongly ordered pairs"
    elif analysis.family:
        guess, error = "one rate" if analysis.data.target.exposure else "one value", "deviance"
    elif analysis.data.target.transform:
        error = "log-scale squared error"
    first = f"{percent(training.error)} of the baseline's {error} {training.where}"
    return f"The baseline always predicts {guess}. The model has {joined([first, *figures])}."


def _tuning(analysis: ModelAnalysis) -> tuple[Literal["simpler", "richer"] | None, str]:
    """Says which way a clearly better point of the path lies, if any, and puts that in words."""
    if not analysis.has_path:
        return None, "Each fold of the cross-validation chose its own curves and pairs."
    path = analysis.path
    curve, selected, best = path.curve, path.selected, path.best
    gain = curve.mean[selected] - curve.mean[best]
    fall, error = (
        gain / curve.mean[selected] if gain > curve.se[best] else 0.0,
        path.metric_name or analysis.loss_name,
    )
    if analysis.is_classifier and not analysis.family and fall > _WORTH_A_CHANGE:
        # Calibration undoes much of what a penalty does to the scores.
        fall, error = analysis.fall_in_log_loss(path.positions[best]), "log loss"
    if not fall > _WORTH_A_CHANGE:
        if path.by_steps:
            return None, "No other step along its path does clearly better in cross-validation."
        other = "ridge penalty" if path.is_unpenalised else "other alpha"
        return None, f"No {other} does clearly better in cross-validation."
    if path.by_steps:
        change = "Stopping earlier" if best < selected else "Going further"
    elif path.is_unpenalised:
        change = "A ridge penalty"
    else:
        change = "A stronger penalty" if best < selected else "A weaker penalty"
    return "simpler" if best < selected else "richer", (
        f"{change} ({path.place(best)}) would cut the cross-validated {error} by {percent(fall)}."
    )


def _crowding(model: Description) -> list[str]:
    size, rows = model.degrees_of_freedom or 0, model.rows.train
    if rows >= ROWS_A_COEFFICIENT * size:
        return []
    return [
        f"It fits the equivalent of {figure(size)} free coefficients to {counted(rows, 'row')}."
    ]


def _bend(analysis: ModelAnalysis) -> float:
    """Gives the fraction of the error that a cubic in the prediction removes beyond a line.

    It is zero where that is small or could be chance. Extreme rows are clipped, since a few of
    them would otherwise pass for a curve.
    """
    if analysis.is_classifier or analysis.data.spec.family_name in ("cox", "quantile"):
        return 0.0
    gains, rows, family = [0.0], analysis.cross_validated, analysis.family
    if family and family.is_exponential:  # Pearson's residuals have a mean of 0 at every score.
        errors = (rows.actual - rows.predicted) / np.sqrt(family.variance(rows.predicted))
    else:
        errors = analysis.data.target.forward(rows.actual) - rows.scores
    for pair in zip(rows.scores.T, errors.T, strict=True):
        x, residuals = (
            np.clip(values, *np.quantile(values, [0.01, 0.99])) / (np.abs(values).max() or 1)
            for values in pair
        )
        if len(x) < 30 or not (
            np.isfinite(residuals).all() and x.std() > 0 and residuals.std() > 0
        ):
            continue
        powers = np.vander((x - x.mean()) / x.std(), 4, increasing=True)
        line, cubic = (
            np.sum((residuals - terms @ np.linalg.lstsq(terms, residuals)[0]) ** 2)
            for terms in (powers[:, :2], powers)
        )
        if fdtrc(2, len(x) - 4, (line - cubic) / 2 / cubic * (len(x) - 4)) < _CHANCE:
            gains.append(1 - cubic / line)
    return max(gains) if max(gains) > _WORTH_A_CHANGE else 0.0
