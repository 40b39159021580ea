"""Builds a report's tables of coefficients, which list the strongest terms first."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from api_schemas.inference import InferenceQuery
from service.analysis.inference import inference_of
from service.analysis.model_analysis import ModelAnalysis
from service.training.data import is_unpenalised
from service.training.levels import term_rows

_OUTPUTS, _ROWS_IN_ALL, _TERMS_WITH_INTERVALS = 10, 600, 1000
_RATIOS = {
    **dict.fromkeys(("binomial", "multinomial"), "Odds ratio"),
    **dict.fromkeys(("poisson", "negative-binomial", "tweedie"), "Rate ratio"),
    "gamma": "Mean ratio",
    "cox": "Hazard ratio",
}


@dataclass(frozen=True)
class TermTable:
    on: str
    intercept: float
    rows: list[dict[str, Any]]
    zeros: int  # terms left out for being zero
    weaker: int  # terms left out for want of room
    has_intervals: bool
    in_percent: bool  # whether a coefficient multiplies the target
    ratio: str | None  # what the exponential of a coefficient is called, under a family's link
    lone_references: list[str]  # reference levels that rest on one row


def term_tables(analysis: ModelAnalysis) -> list[TermTable]:
    names, outputs = analysis.data.encoding.terms, analysis.data.target.outputs[:_OUTPUTS]
    intercepts, coefficients = analysis.fitted.predictor.reported()
    tests, tables, rows_of = _tests(analysis), [], term_rows(analysis.fitted)
    references = (f"{name}={level}" for name, level in analysis.data.encoding.references.items())
    lone = [name for name in references if rows_of.get(name) == 1]
    in_percent = analysis.data.target.transform is not None
    ratio = _RATIOS.get(analysis.data.spec.family_name)
    for output, name in enumerate(outputs):
        effects, used = analysis.scaled_coefficients[output], np.flatnonzero(coefficients[output])
        order = used[np.argsort(-np.abs(effects[used]), kind="stable")]
        shown, largest = order[: _ROWS_IN_ALL // len(outputs)], np.abs(effects).max(initial=0) or 1
        rows = [
            {
                **(tests[name]["coefficients"][names[term]] if tests else {}),
                "term": names[term],
                "estimate": coefficients[output, term],
                "effect": effects[term],
                "bar": effects[term] / largest,
                "change": np.expm1(min(coefficients[output, term], 700)),
                "rows": rows_of.get(names[term]),
            }
            for term in shown
        ]
        left_out = len(names) - len(used), len(used) - len(shown)
        on, intercept = analysis.fitted_name(output), intercepts[output]
        tables.append(
            TermTable(on, intercept, rows, *left_out, bool(tests), in_percent, ratio, lone)
        )
    return tables


def _tests(analysis: ModelAnalysis) -> dict[str, Any] | None:
    """Gives the tests of each output. Only an unpenalised fit has honest intervals."""
    data = analysis.data
    terms = len(data.encoding.terms)
    if not is_unpenalised(data.spec) or terms > min(_TERMS_WITH_INTERVALS, data.rows.count - 2):
        return None
    found = inference_of(analysis.fitted, InferenceQuery(), analysis.limits)
    return found.get("outputs") or {data.target.outputs[0]: found}
