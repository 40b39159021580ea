"""The report on a comparison."""

import json
from collections.abc import Iterator

from api_schemas.comparisons import Comparison, Entry
from api_schemas.plots import Axis, Panel, Plot, Series
from service.reports import pages
from service.reports.summary import named
from service.reports.wording import counted, entry_label, figure, percent

_CLEAR = 2  # standard errors of a gap
_SHARED = {"type", "name", "target"}


def derive_page(
    table: object, description: object, state: object, params: tuple[str, str | None]
) -> dict[str, str]:
    comparison = Comparison.model_validate_json(params[0])
    entries = comparison.models
    plots = [_errors(comparison)] + ([Plot.model_validate_json(params[1])] if params[1] else [])
    return pages.render(
        "comparison.html",
        title=f"{len(entries)} models of {named(entries[0].spec.targets)}, compared",
        comparison=comparison,
        findings=list(_findings(comparison)),
        error_name=_error_name(comparison),
        standings=[(entry, _standing(entry), _settings(entry)) for entry in entries],
        pictures=[pages.picture(plot) for plot in plots],
    )


def _findings(comparison: Comparison) -> Iterator[str]:
    best, *others = comparison.models
    error = (percent if comparison.metric == "error_rate" else figure)(best.error)
    yield f"The best is {entry_label(best)}, whose {_error_name(comparison)} is {error}."
    close = [entry for entry in others if not _is_behind(entry)]
    if not close:
        yield "It is clearly ahead of the rest."
        return
    labels = ", ".join(map(entry_label, close))
    yield f"Its lead over {labels} is small enough to be chance."
    simplest = min([best, *close], key=lambda entry: entry.nonzero)
    if simplest is not best:
        terms = counted(simplest.nonzero, "term")
        yield f"Of these, {entry_label(simplest)} is the simplest, with {terms}."


def _is_behind(entry: Entry) -> bool:
    return entry.gap is None or entry.gap > _CLEAR * (entry.gap_se or 0)


def _standing(entry: Entry) -> str:
    return "best" if entry.rank == 1 else "clearly worse" if _is_behind(entry) else "within chance"


def _settings(entry: Entry) -> str:
    """Where the spec departs from its type's defaults."""
    given = entry.spec.model_dump(mode="json", exclude=_SHARED, exclude_defaults=True)
    return ", ".join(
        f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in given.items()
    )


def _error_name(comparison: Comparison) -> str:
    return "mean squared error" if comparison.metric == "mse" else "error rate"


def _errors(comparison: Comparison) -> Plot:
    entries = comparison.models
    by_fold = [(error, row) for row, entry in enumerate(entries) for error in entry.fold_errors]
    by_fold = by_fold[:: len(by_fold) // 2000 + 1]
    means = [entry.error for entry in entries]
    known = [error for error in means if error]
    wide = bool(known) and max(known) > 30 * min(known)
    panel = Panel(
        title="Error on the shared folds",
        x=Axis(label=_error_name(comparison), scale="log" if wide else "linear"),
        y=Axis(label="", categories=[entry_label(entry) for entry in entries]),
        series=[
            Series(
                name="one fold",
                kind="points",
                x=[error for error, _ in by_fold],
                y=[row for _, row in by_fold],
            ),
            Series(name="mean", kind="points", role="guide", x=means, y=list(range(len(means)))),
        ],
    )
    caption = (
        "Some folds are hard for every model, so models are told apart by their differences "
        "fold by fold, not by whether their dots overlap."
    )
    return Plot(caption=caption, notes=[], panels=[panel])
