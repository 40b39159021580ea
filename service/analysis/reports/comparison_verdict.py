"""Says which model of a comparison is best, and whether the best is any good."""

from collections.abc import Iterator

from api_schemas.comparisons import Entry, Gap, Metric, Results
from service.analysis.reports.objections import Objection, objections
from service.analysis.reports.verdict import Verdict
from service.wording import counted, figure, joined, percent

ERROR_NAMES: dict[Metric, str] = {
    "mse": "mean squared error",
    "log_loss": "log loss",
    "deviance": "mean deviance",
    "error_rate": "error rate",
}

_CLEAR = 2  # standard errors of a gap
_DOUBTS = {
    "no_better_than_mean": "The best does no better than a constant",
    "harder_holdout": "The best does worse on the holdout",
    "few_rows_dominate": "A few rows make most of the best model's error",
}


def judge_comparison(results: Results, labels: list[str]) -> Verdict:
    findings = list(_findings(results, labels))
    if found := list(_objections(results, labels)):
        return Verdict("doubtful", found[0].headline, [*findings, *(each.reason for each in found)])
    is_clear = all(map(is_behind, results.models[1:]))
    return Verdict("sound", "One model is best" if is_clear else "No clear winner", findings)


def is_behind(standing: Gap) -> bool:
    return standing.gap is None or standing.gap > _CLEAR * (standing.gap_se or 0)


def _objections(results: Results, labels: list[str]) -> Iterator[Objection]:
    """Gives the reasons not to trust the ranking or its best model. The gravest comes first."""
    best = results.models[0]
    if message := _warning(best, "rows_seen_in_training"):
        yield Objection(f"{labels[0]} has seen these rows before", message)
    for entry, label in zip(results.models[1:], labels[1:], strict=True):
        if _warning(entry, "target_leak") and not _warning(best, "target_leak"):
            leak = objections(entry)[0]
            yield leak._replace(reason=f"In {label}: {leak.reason}")
            break
    for objection in objections(best):
        yield objection._replace(headline=f"{labels[0]}: {objection.headline}")
    if best.error is None:
        yield Objection("No model can be judged", "Every model's error is too large to represent.")
    elif results.baseline and not is_behind(results.baseline):
        reason = "A constant does as well on these folds, or trails by no more than chance."
        yield Objection("No model clearly beats a constant", reason)
    elif best.score and results.metric == "mse" and (best.score.r2 or 0) < 0:
        reason = "The mean of these rows would predict them better than any of the models does."
        yield Objection("No model fits these rows", reason)
    else:
        # Those warnings are of the training run, whose figures new rows have now replaced.
        for code, headline in _DOUBTS.items() if results.cv else ():
            if message := _warning(best, code):
                yield Objection(headline, message)


def _warning(entry: Entry, code: str) -> str | None:
    return next((notice.message for notice in entry.warnings if notice.code == code), None)


def _findings(results: Results, labels: list[str]) -> Iterator[str]:
    best, baseline = results.models[0], results.baseline
    error = (percent if results.metric == "error_rate" else figure)(best.error)
    constant = baseline.error if baseline else None
    against = ""
    if constant is not None and results.metric == "log_loss":
        against = f", against {figure(constant)} for always predicting the base rates"
    elif constant is not None and results.metric == "deviance":
        against = f", against {figure(constant)} for a model with no terms"
    yield f"The best is {labels[0]}, whose {ERROR_NAMES[results.metric]} is {error}{against}."
    if constant is not None and best.error is not None and results.metric == "mse":
        rmse, of_the_mean = figure(best.error**0.5), figure(constant**0.5)
        yield f"Its RMSE is {rmse}, against {of_the_mean} for always predicting the mean."
    close = [place for place, entry in enumerate(results.models) if place and not is_behind(entry)]
    if not close:
        yield "It is clearly ahead of the rest."
        return
    yield f"Its lead over {joined([labels[at] for at in close])} is small enough to be chance."
    if simplest := min([0, *close], key=lambda place: results.models[place].nonzero):
        terms = counted(results.models[simplest].nonzero, "term")
        yield f"Of these, {labels[simplest]} is the simplest, with {terms}."
