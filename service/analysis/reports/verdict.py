"""Whether a model overfits or underfits, and the evidence."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import fdtrc

from api_schemas.models import Description
from service.analysis.held_out import Predicted
from service.analysis.model_analysis import ModelAnalysis
from service.analysis.reports.checks import checks
from service.analysis.reports.objections import Objection, objections
from service.analysis.reports.wild_misses import WildMisses
from service.analysis.wording import counted, figure, percent
from service.training.diagnosis.gaps import ROWS_A_COEFFICIENT, Check, harder_holdout, of_squares

# Errors are shares of a constant prediction's.
_HARDLY_BETTER, _ALL_BUT_EXACT = 0.9, 1e-9
_HARDLY_BETTER_LOG_LOSS = 0.97  # as with two even classes and an AUC of about 0.6
_WORTH_A_CHANGE, _CHANCE, _CLOSE_RATIO = 0.05, 0.001, 1.25


@dataclass(frozen=True)
class Verdict:
    kind: Literal["overfits", "underfits", "sound", "doubtful", "unknown"]
    headline: str
    reasons: list[str]


def judge(subject: ModelAnalysis, model: Description) -> Verdict:
    """By cross-validation, which tests every row. A holdout, being smaller, has more luck in it."""
    training, unseen = checks(subject, model)
    if training is None or not unseen:
        reason = "A target does not vary, or there are too few rows to leave any out."
        return Verdict("unknown", "Its fit cannot be judged", [reason])
    verdict = _by_evidence(subject, model, training.error, unseen[0])
    reasons = [_comparison(subject, training, unseen), *verdict.reasons]
    if verdict.kind == "overfits" or not unseen[-1].is_well_above(training.error):
        return replace(verdict, reasons=reasons)
    doubt = harder_holdout(model.rows.holdout)
    if verdict.kind == "sound":
        return Verdict("doubtful", "It does worse on the holdout", [reasons[0], doubt])
    return replace(verdict, reasons=[*reasons, doubt])


def qualified(verdict: Verdict, model: Description, misses: list[WildMisses]) -> Verdict:
    """With whatever speaks against the model that its errors on the fitted scale do not show."""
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
    subject: ModelAnalysis, model: Description, training: float, check: Check
) -> Verdict:
    unseen, warned = check.error, any(notice.code == "overfit" for notice in model.warnings)
    if unseen < _ALL_BUT_EXACT or (subject.is_classifier and subject.classifier_cv.accuracy == 1):
        doubt = "Real data is seldom so kind: check that no feature is made from the target."
        return Verdict("doubtful", "It makes next to no errors", [doubt])
    direction, tuning = _tuning(subject)
    if warned or check.is_well_above(training) or direction == "simpler":
        why = "It has learnt accidents of its training rows, so expect the larger error in use."
        mend = [] if direction else ["More rows, or fewer and better features, would help most."]
        return Verdict("overfits", "It overfits", [why, *_crowding(model), tuning, *mend])
    if direction == "richer":
        why = "It is held too simple to follow what is in the data."
        return Verdict("underfits", "It underfits", [why, tuning])
    if subject.sweep.was_cut_short:
        why = "The spec stopped it while each step still cut the error. Try letting it go further."
        return Verdict("underfits", "It may underfit", [why])
    if unseen > (_HARDLY_BETTER_LOG_LOSS if subject.is_classifier else _HARDLY_BETTER):
        why = (
            "That is little or no better than a constant. Either these features say little about "
            "the target, or what they say is not a straight line: try others, or `polynomial`."
        )
        return Verdict("underfits", "It underfits", [why, tuning])
    if bend := 0.0 if subject.is_classifier else _bend(subject.cross_validated):
        why = (
            f"But its residuals bend: a curve through them removes {percent(bend)} of the error "
            "that is left. Try `polynomial`, or another `target_transform`."
        )
        return Verdict("underfits", "It underfits somewhat", [tuning, why])
    close = "So it does about as well on new rows as on those that it learnt from."
    if unseen > _CLOSE_RATIO * training:
        close = "It does a little worse on new rows, as is usual."
    return Verdict("sound", "No clear overfitting or underfitting", [close, tuning])


def _comparison(subject: ModelAnalysis, training: Check, unseen: list[Check]) -> str:
    figures = [f"{percent(check.error)} {check.where}" for check in (training, *unseen)]
    baseline = "the squared errors of always guessing the average"
    if subject.is_classifier:
        baseline = "the log loss of always giving each class its share of the rows"
    elif subject.data.target.transform:
        baseline += " (on the log scale)"
    listed = f"{', '.join(figures[:-1])} and {figures[-1]}"
    return f"As a share of {baseline}, the model scores {listed}."


def _tuning(subject: ModelAnalysis) -> tuple[Literal["simpler", "richer"] | None, str]:
    """Whether another point of the path is clearly better, and a sentence that says so."""
    sweep = subject.sweep
    curve, own, best = sweep.curve, sweep.own, sweep.best
    gain = curve.mean[own] - curve.mean[best]
    share, error = gain / curve.mean[own] if gain > curve.se[best] else 0.0, "squared error"
    if subject.is_classifier and share > _WORTH_A_CHANGE:
        # Calibration undoes much of what a penalty does to the scores.
        share, error = subject.fall_in_log_loss(sweep.positions[best]), "log loss"
    if not share > _WORTH_A_CHANGE:
        if sweep.by_steps:
            return None, "No other step along its path does clearly better in cross-validation."
        other = "ridge penalty" if subject.data.spec.type == "ols" else "other alpha"
        return None, f"No {other} does clearly better in cross-validation."
    if sweep.by_steps:
        change = "Stopping earlier" if best < own else "Going further"
    elif subject.data.spec.type == "ols":
        change = "A ridge penalty"
    else:
        change = "A stronger penalty" if best < own else "A weaker penalty"
    return "simpler" if best < own else "richer", (
        f"{change} ({sweep.place(best)}) would cut the cross-validated {error} by {percent(share)}."
    )


def _crowding(model: Description) -> list[str]:
    size, rows = model.degrees_of_freedom or 0, model.rows.train
    if rows >= ROWS_A_COEFFICIENT * size:
        return []
    return [
        f"It fits the equivalent of {figure(size)} free coefficients to {counted(rows, 'row')}."
    ]


def _bend(rows: Predicted) -> float:
    """The share of the error that a cubic in the prediction removes, beyond a straight line.

    Zero where that is small or could be chance. Extreme rows are pulled in, since a few of them
    would otherwise pass for a curve.
    """
    shares = [0.0]
    for predicted, actual in zip(rows.predicted.T, rows.actual.T, strict=True):
        x, left = (
            np.clip(values, *np.quantile(values, [0.01, 0.99])) / (np.abs(values).max() or 1)
            for values in (predicted, actual - predicted)
        )
        if len(x) < 30 or not (np.isfinite(left).all() and x.std() > 0 and left.std() > 0):
            continue
        powers = np.vander((x - x.mean()) / x.std(), 4, increasing=True)
        line, cubic = (
            np.sum((left - terms @ np.linalg.lstsq(terms, left)[0]) ** 2)
            for terms in (powers[:, :2], powers)
        )
        if fdtrc(2, len(x) - 4, (line - cubic) / 2 / cubic * (len(x) - 4)) < _CHANCE:
            shares.append(1 - cubic / line)
    return max(shares) if max(shares) > _WORTH_A_CHANGE else 0.0
