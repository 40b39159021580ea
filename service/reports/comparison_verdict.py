"""Which model of a comparison is best, and whether the best is any good."""

from collections.abc import Iterator

from api_schemas.comparisons import Entry, Gap, Metric, Results
from service.reports.verdict import Verdict
from service.reports.wording import counted, figure, percent

ERROR_NAMES: dict[Metric, str] = {
    "mse": "mean squared error",
    "log_loss": "log loss",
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
    if objections := list(_objections(results, labels)):
        return Verdict("unknown", objections[0][0], [*(why for _, why in objections), *findings])
    is_clear = all(map(is_behind, results.models[1:]))
    return Verdict("sound", "One model is best" if is_clear else "No clear winner", findings)


def is_behind(standing: Gap) -> bool:
    return standing.gap is None or standing.gap > _CLEAR * (standing.gap_se or 0)


def _objections(results: Results, labels: list[str]) -> Iterator[tuple[str, str]]:
    """Reasons not to trust the best model, each with a headline. The gravest comes first."""
    best = results.models[0]
    for entry, label in zip(results.models, labels, strict=True):
        if leak := _warning(entry, "target_leak"):
            yield "The target may have leaked into the features", f"In {label}: {leak}"
            break
    if best.error is None:
        yield "No model can be judged", "The error of each is too large to represent."
    elif not best.nonzero:
        yield "The best model has no terms", "It predicts a constant, and no feature beat that."
    elif results.baseline and not is_behind(results.baseline):
        why = "A constant prediction does as well on these folds, or is behind by chance alone."
        yield "No model clearly beats a constant", why
    else:
        for code, headline in _DOUBTS.items():
            if message := _warning(best, code):
                yield headline, message


def _warning(entry: Entry, code: str) -> str | None:
    return next((notice.message for notice in entry.warnings if notice.code == code), None)


def _findings(results: Results, labels: list[str]) -> Iterator[str]:
    best, baseline = results.models[0], results.baseline
    error = (percent if results.metric == "error_rate" else figure)(best.error)
    yield f"The best is {labels[0]}, whose {ERROR_NAMES[results.metric]} is {error}."
    if baseline and baseline.error is not None and best.error is not None:
        if results.metric == "mse":
            rmse, constant = figure(best.error**0.5), figure(baseline.error**0.5)
            yield f"Its RMSE is {rmse}, against {constant} for always predicting the mean."
        else:
            yield f"Giving each class its share of the rows would score {figure(baseline.error)}."
    close = [place for place, entry in enumerate(results.models) if place and not is_behind(entry)]
    if not close:
        yield "It is clearly ahead of the rest."
        return
    yield f"Its lead over {', '.join(labels[at] for at in close)} is small enough to be chance."
    if simplest := min([0, *close], key=lambda place: results.models[place].nonzero):
        terms = counted(results.models[simplest].nonzero, "term")
        yield f"Of these, {labels[simplest]} is the simplest, with {terms}."
