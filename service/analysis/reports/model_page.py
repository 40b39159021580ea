"""Renders the report on one model."""

import json
from contextlib import suppress
from typing import Any, get_args

import numpy as np

from api_schemas.models import Description
from api_schemas.plots import PlotName, PlotOptions
from service.analysis.model_analysis import ModelAnalysis
from service.analysis.plots.catalogue import make_plot, why_meaningless
from service.analysis.reports import pages, summary
from service.analysis.reports.checks import cross_validated_figures
from service.analysis.reports.term_tables import term_tables
from service.analysis.reports.verdict import Verdict, judge, qualified
from service.analysis.reports.wild_misses import wild_misses
from service.errors import Invalid, TooLarge
from service.limits import Limits
from service.model.state import State
from service.tables.table import Table
from service.training.fitted import load_fitted
from service.wording import named

_SPEC_CHARACTERS, _EFFECTS = 5000, 40


def derive_page(
    table: Table,
    description: dict[str, Any],
    state: State,
    identity: dict[str, Any],
    limits: Limits,
) -> dict[str, str]:
    analysis = ModelAnalysis(load_fitted(table, description, state), limits)
    model = analysis.with_log_loss(Description(**description))
    pictures, omitted = _pictures(analysis)
    with np.errstate(all="ignore"):
        figures, misses = _figures(analysis, model), wild_misses(analysis)
        verdict = qualified(_verdict(analysis, model), model, misses)
    spec = json.dumps(description["spec"], ensure_ascii=False, indent=1)
    name = identity["name"] and f"{identity['name']}, version {identity['version']}"
    return pages.render(
        "model.html",
        title=name or f"A model of {named(model.spec.targets)}",
        identity=identity,
        model=model,
        provenance=description.get("provenance"),
        fitted=list(summary.what_was_fitted(analysis, model)),
        how_well=" ".join(summary.how_well(model, figures)),
        misses=misses,
        figures=figures,
        metrics=summary.metric_names(model),
        verdict=verdict,
        tables=term_tables(analysis),
        transform=analysis.data.target.transform,
        has_path=analysis.has_path,
        outputs=len(analysis.data.target.outputs),
        pictures=pictures,
        omitted=omitted,
        spec=(spec[:_SPEC_CHARACTERS] + "…" * (len(spec) > _SPEC_CHARACTERS)).split("\n"),
    )


def _pictures(analysis: ModelAnalysis) -> tuple[dict[str, pages.Picture], dict[str, str]]:
    """Draws the plots that apply, and says why each of the others does not."""
    pictures, omitted = {}, {}
    # The tables of coefficients have bars of their own, which say all there is of straight lines.
    redundant = {"coefficients", *["effects"] * (not analysis.data.encoding.transforms_numbers)}
    for name in get_args(PlotName):
        if name not in redundant and not why_meaningless(analysis, name):
            options = PlotOptions(top=_EFFECTS if name == "effects" else None)
            try:
                pictures[name] = pages.picture(make_plot(analysis, name, options))
            except (Invalid, TooLarge) as error:
                omitted[name] = error.detail
    return pictures, omitted


def _figures(analysis: ModelAnalysis, model: Description) -> dict[str, dict[str, Any]]:
    figures = {"Training": model.metrics.train.model_dump()}
    with suppress(Invalid):  # the omitted plots say why
        figures["Cross-validation"] = cross_validated_figures(analysis)
    if model.metrics.holdout is not None:
        figures["Holdout"] = model.metrics.holdout.model_dump()
    return figures


def _verdict(analysis: ModelAnalysis, model: Description) -> Verdict:
    try:
        with analysis.data.solving():
            return judge(analysis, model)
    except (Invalid, TooLarge) as error:
        return Verdict("unknown", "Its fit cannot be judged", [error.detail])
