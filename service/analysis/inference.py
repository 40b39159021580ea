"""Gives a model's coefficients with their standard errors, tests and stability."""

from typing import Any

import numpy as np
import orjson

from api_schemas.inference import InferenceQuery
from api_schemas.metrics import finite
from api_schemas.notices import Notice
from service.analysis.standard_errors import TESTS, Columns, StandardErrors, UnpenalisedInference
from service.errors import Invalid
from service.limits import Limits
from service.model.explanation import ratio_name
from service.model.state import State
from service.tables.table import Table
from service.training.budget import check_fits
from service.training.data import is_unpenalised
from service.training.describe import by_output
from service.training.fitted import Fitted, load_fitted
from service.training.levels import term_rows
from solvers import Floats, pinned, selection_frequency

_NO_TESTS = Notice(
    code="no_p_values",
    message="A penalty, a bound or a selection of terms invalidates the usual standard errors. "
    "Ask for `subsamples` to see how stable the selection is.",
)


def derive_inference(
    table: Table, description: dict[str, Any], state: State, params: InferenceQuery, limits: Limits
) -> bytes:
    return orjson.dumps(inference_of(load_fitted(table, description, state), params, limits))


def inference_of(fitted: Fitted, query: InferenceQuery, limits: Limits) -> dict[str, Any]:
    """Gives the fields of a `ModelInference`."""
    data, fit = fitted.data, fitted.fit
    with data.solving(), np.errstate(all="ignore"):
        theory = UnpenalisedInference(fitted, query) if is_unpenalised(data.spec) else None
        if query.cluster is not None and theory is None:
            detail = (
                "A penalised, bounded or stepwise model has no standard errors to cluster. Leave "
                "`cluster` out, or train the type `ols` or `glm` without bounds."
            )
            raise Invalid("invalid_request", detail)
        frequencies = _frequencies(fitted, query, limits)
        outputs = [
            _output(fitted, output, theory, frequencies, query.level)
            for output in range(len(fit.intercepts))
        ]
        figures = theory.model_figures() if theory else {}
        caveats = list(theory.caveats()) if theory else [_NO_TESTS]
    for term, count in term_rows(fitted).items():
        for coefficients in (output["coefficients"] for output in outputs):
            if term in coefficients:
                coefficients[term]["rows"] = count
    rows = data.selection.counts.train
    return {
        **by_output(data.target.outputs, outputs),
        **figures,
        "rows": rows,
        "degrees_of_freedom": finite(fit.degrees_of_freedom),
        "residual_degrees_of_freedom": finite(rows - fit.degrees_of_freedom),
        "condition_number": finite(theory.whitening.condition() if theory else fit.condition),
        "level": query.level,
        "warnings": [notice.model_dump() for notice in caveats],
    }


def _frequencies(fitted: Fitted, query: InferenceQuery, limits: Limits) -> Floats | None:
    if query.subsamples is None:
        return None
    if fitted.data.spec.type == "gam":
        detail = "`subsamples` refits at one alpha, and a `gam` has none. Ask for its `effects`."
        raise Invalid("invalid_spec", detail)
    rows = fitted.data.rows
    if rows.count < 4:
        raise Invalid(
            "too_few_rows", "`subsamples` needs a model trained on at least 4 rows. Leave it out."
        )
    check_fits(query.subsamples * rows.outputs, limits)
    config = pinned(fitted.data.config, fitted.fit)
    return selection_frequency(rows, config, query.subsamples, query.seed)


def _output(
    fitted: Fitted,
    output: int,
    theory: UnpenalisedInference | None,
    frequencies: Floats | None,
    level: float,
) -> dict[str, Any]:
    fit, encoding, family = fitted.fit, fitted.data.encoding, fitted.data.config.family
    terms, spreads, ratio = encoding.terms, fit.summary.deviations, ratio_name(family)
    estimates = encoding.raw_units(
        np.append(fit.intercepts[output], fit.coefficients[output])[:, None]
    )[:, 0]
    # Under a link the coefficients have no unit of the target's to be divided out.
    unit = 1.0 if ratio else spreads[len(terms) + output]
    standardized = fit.coefficients[output] * spreads[: len(terms)] / unit
    columns: Columns = {"estimate": estimates, "standardized": np.append(np.nan, standardized)}
    if ratio:
        columns[ratio] = _ratios(estimates)
    if fitted.data.target.transform:
        columns["percent_change"] = np.append(np.nan, 100 * np.expm1(estimates[1:]))
    if frequencies is not None:
        columns["selection_frequency"] = np.append(np.nan, frequencies[output])

    def tests(errors: StandardErrors) -> Columns:
        found = errors.tests(output, estimates, level)
        ends = ("lower", "upper") if ratio else ()
        return found | {f"ratio_{end}": _ratios(found[end]) for end in ends}

    if theory is None:
        records = _records(columns | dict.fromkeys(TESTS, np.full(len(estimates), np.nan)))
    else:
        vif = np.append(np.nan, theory.whitening.inflation_factors())
        records = _records(columns | tests(theory.classical) | {"vif": vif})
        for kind, errors in theory.robust.items():
            for record, robust in zip(records, _records(tests(errors)), strict=True):
                record[kind] = robust
    named = {
        "intercept": None if family and not family.has_intercept else records[0],
        "coefficients": dict(zip(terms, records[1:], strict=True)),
    }
    return named | (theory.output_figures(output) if theory else {})


def _ratios(values: Floats) -> Floats:
    """The intercept has none, since it compares nothing."""
    return np.append(np.nan, np.exp(values[1:]))


def _records(columns: Columns) -> list[dict[str, Any]]:
    values = np.column_stack(list(columns.values())) + 0.0
    rows = np.where(np.isfinite(values), values, np.array(None)).tolist()
    return [dict(zip(columns, row, strict=True)) for row in rows]
