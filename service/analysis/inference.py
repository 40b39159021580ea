"""Gives a model's coefficients with their standard errors, tests and stability."""

from typing import Any

import numpy as np
import orjson
from scipy import special

from api_schemas.inference import InferenceQuery
from api_schemas.metrics import finite
from api_schemas.notices import Notice
from service.errors import Invalid
from service.limits import Limits
from service.tables.table import Table
from service.training.budget import check_fits
from service.training.data import is_plain_ols
from service.training.describe import by_output
from service.training.fitted import Fitted, State, load_fitted
from service.training.levels import term_rows
from solvers import Floats, Inference, infer, pinned, selection_frequency

Columns = dict[str, Floats]  # one value for the intercept, and then one a term

_TESTS = ("standard_error", "t", "p", "lower", "upper")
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
        theory = None
        if is_plain_ols(data.spec):
            theory = infer(data.rows, data.config, fit, data.encoding.raw_units)
        frequencies = _frequencies(fitted, query, limits)
        outputs = [
            _output(fitted, output, theory, frequencies, query.level)
            for output in range(len(fit.intercepts))
        ]
    for term, count in term_rows(fitted).items():
        for coefficients in (output["coefficients"] for output in outputs):
            if term in coefficients:
                coefficients[term]["rows"] = count
    rows = data.selection.counts.train
    return {
        **by_output(data.target.outputs, outputs),
        "rows": rows,
        "degrees_of_freedom": finite(fit.degrees_of_freedom),
        "residual_degrees_of_freedom": finite(rows - fit.degrees_of_freedom),
        "condition_number": finite(theory.condition if theory else fit.condition),
        "level": query.level,
        "warnings": [notice.model_dump() for notice in _caveats(theory)],
    }


def _frequencies(fitted: Fitted, query: InferenceQuery, limits: Limits) -> Floats | None:
    if query.subsamples is None:
        return None
    rows = fitted.data.rows
    if rows.count < 4:
        raise Invalid("too_few_rows", "`subsamples` needs a model trained on at least 4 rows.")
    check_fits(query.subsamples * rows.outputs, limits)
    config = pinned(fitted.data.config, fitted.fit)
    return selection_frequency(rows, config, query.subsamples, query.seed)


def _output(
    fitted: Fitted, output: int, theory: Inference | None, frequencies: Floats | None, level: float
) -> dict[str, Any]:
    fit, encoding = fitted.fit, fitted.data.encoding
    terms, spreads = encoding.terms, fit.summary.deviations
    estimates = encoding.raw_units(
        np.append(fit.intercepts[output], fit.coefficients[output])[:, None]
    )[:, 0]
    standardized = fit.coefficients[output] * spreads[: len(terms)] / spreads[len(terms) + output]
    columns: Columns = {"estimate": estimates, "standardized": np.append(np.nan, standardized)}
    if fitted.data.target.transform:
        columns["percent_change"] = np.append(np.nan, 100 * np.expm1(estimates[1:]))
    if frequencies is not None:
        columns["selection_frequency"] = np.append(np.nan, frequencies[output])
    if theory is None:
        records = _records(columns | dict.fromkeys(_TESTS, np.full(len(estimates), np.nan)))
        return {"intercept": records[0], "coefficients": dict(zip(terms, records[1:], strict=True))}

    def tests(errors: Floats) -> Columns:
        return _tests(estimates, np.where(theory.estimable, errors, np.nan), theory, level)

    columns |= tests(theory.errors * theory.sigma[output])
    columns["vif"] = np.append(np.nan, theory.vif)
    records = _records(columns)
    if theory.hc3_errors is not None:
        for record, hc3 in zip(records, _records(tests(theory.hc3_errors[output])), strict=True):
            record["hc3"] = hc3
    named = {"intercept": records[0], "coefficients": dict(zip(terms, records[1:], strict=True))}
    return named | _whole_fit(fitted, theory, output)


def _tests(estimates: Floats, errors: Floats, theory: Inference, level: float) -> Columns:
    t = estimates / errors
    reach = -special.stdtrit(theory.residual_df, (1 - level) / 2) * errors
    p = 2 * special.stdtr(theory.residual_df, -np.abs(t))
    return dict(zip(_TESTS, (errors, t, p, estimates - reach, estimates + reach), strict=True))


def _whole_fit(fitted: Fitted, theory: Inference, output: int) -> dict[str, float | None]:
    """AIC and BIC count the coefficients but not the variance, as statsmodels does."""
    rows, spare = fitted.data.rows.count, np.float64(theory.residual_df)
    size = rows - spare
    slopes = size - fitted.data.spec.fit_intercept
    unexplained = theory.rss[output] / theory.tss[output]
    f = (1 - unexplained) / slopes * spare / unexplained if spare else np.nan
    likelihood = theory.log_likelihood[output] if spare else np.nan
    figures = {
        "r2": 1 - unexplained,
        "adjusted_r2": 1 - unexplained * (spare + slopes) / spare,
        "residual_standard_error": theory.sigma[output],
        "f": f,
        "f_p": special.fdtrc(slopes, spare, f),
        "log_likelihood": likelihood,
        "aic": 2 * size - 2 * likelihood,
        "bic": np.log(rows) * size - 2 * likelihood,
    }
    return {name: finite(value) for name, value in figures.items()}


def _records(columns: Columns) -> list[dict[str, Any]]:
    values = np.column_stack(list(columns.values())) + 0.0
    rows = np.where(np.isfinite(values), values, np.array(None)).tolist()
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _caveats(theory: Inference | None) -> list[Notice]:
    if theory is None:
        return [_NO_TESTS]
    if not theory.residual_df:
        message = "There are as many coefficients as rows, so the noise cannot be estimated."
        return [Notice(code="no_residual_df", message=message)]
    if theory.hc3_errors is None:
        message = "A row is fitted exactly whatever its target, so HC3 errors are undefined."
        return [Notice(code="no_hc3", message=message)]
    return []
