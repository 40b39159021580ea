"""A model as a scikit-learn pipeline over a pandas frame.

A pickle names its functions by module, so every step comes from scikit-learn, numpy or the
standard library, and none from here.
"""

import io
from itertools import groupby
from operator import itemgetter, methodcaller
from typing import Any

import joblib
import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)

from service.serving.exports.formula import Formula, Lookup, Number
from service.tables.encoding.target import Target
from solvers.arrays import Floats

_FUNCTIONS = {"log": (np.log, np.exp), "log1p": (np.log1p, np.expm1)}
# pandas takes the month to come first whenever it can, so dates are rewritten to suit it.
_MONTH_FIRST = {
    None: {r"^ *(\d\d?)\. ?(\d\d?)\. ?(\d+)": r"\2/\1/\3"},
    "dmy": {r"^ *(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d+)": r"\2/\1/\3"},
    "mdy": {r"^ *(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d+)": r"\1/\2/\3"},
    "ymd": {r"^ *(\d\d?)[-/.](\d\d?)[-/.](\d\d)\b": r"\2/\3/\1"},
}
_CENTURIES = {
    r"^(\d+/\d+)/(69|[7-9]\d)\b": r"\1/19\2",
    r"^(\d+/\d+)/([0-5]\d|6[0-8])\b": r"\1/20\2",
}
Branch = tuple[Pipeline, Floats]  # and the weights of the terms that it makes


def as_sklearn(formula: Formula) -> bytes:
    target = formula.predictor.target
    branches = [*_number_branches(formula), *map(_category_branch, formula.lookups)]
    if target.offset:
        steps = [_select([target.offset]), _call("to_numpy", dtype=float, na_value=np.nan)]
        branches.append((make_pipeline(*steps), np.ones((1, len(formula.base)))))
    union = FeatureUnion([(f"terms{i}", steps) for i, (steps, _) in enumerate(branches)])
    weights = np.vstack([weights for _, weights in branches])
    # An unseen level sets no indicator, so its effect moves into the intercept.
    base = formula.base + sum(lookup.effects[0] for lookup in formula.lookups)
    model = Pipeline([("terms", union), ("model", _estimator(target, weights, base))])
    joblib.dump(model, file := io.BytesIO())
    return file.getvalue()


def _number_branches(formula: Formula) -> list[Branch]:
    """One for each type of column. Only plain numbers have products."""
    branches = []
    places = sorted(range(len(formula.numbers)), key=lambda i: formula.numbers[i].column.type)
    for kind, run in groupby(places, lambda i: formula.numbers[i].column.type):
        terms = list(run)
        numbers = [formula.numbers[place] for place in terms]
        fills = np.array([[number.fill for number in numbers]])
        steps = [*_to_floats(kind, numbers), SimpleImputer().fit(fills)]
        if kind == "number" and (polynomial := formula.polynomial):
            powers = PolynomialFeatures(
                polynomial.degree, interaction_only=polynomial.interaction_only, include_bias=False
            )
            steps += [_subtract([number.shift for number in numbers]), powers.fit(fills)]
            terms += range(len(formula.numbers), len(formula.terms))
        steps.append(_subtract(formula.centres[terms]))
        branches.append((make_pipeline(*steps), formula.weights[terms]))
    return branches


def _to_floats(kind: str, numbers: list[Number]) -> list[Any]:
    meanings = {
        number.column.name: number.spellings
        | dict.fromkeys([*number.missing_words, *number.missing_numbers], np.nan)
        for number in numbers
        if number.spellings or number.column.na_values
    }
    steps = [_select([number.column.name for number in numbers]), _call("replace", "", np.nan)]
    if meanings:
        steps += [_call("astype", object), _call("replace", meanings)]
    if kind != "date":
        return [*steps, _call("to_numpy", dtype=float, na_value=np.nan)]
    rewrites = {number.column.name: _MONTH_FIRST[number.column.date_order] for number in numbers}
    return [
        *steps,
        _call("replace", rewrites, regex=True),
        _call("replace", _CENTURIES, regex=True),
        _call("astype", "datetime64[us]"),
        _call("to_numpy"),
        _call("__sub__", np.datetime64(0, "us")),
        _call("__truediv__", np.timedelta64(1, "D")),
    ]


def _category_branch(lookup: Lookup) -> Branch:
    steps, rows = [_select([lookup.column])], dict(sorted(lookup.rows.items()))
    if lookup.numeric:
        steps += [_call("replace", "", np.nan), _call("to_numpy", dtype=float, na_value=np.nan)]
        rows[np.nan] = lookup.missing_row
    else:
        steps += [_call("astype", "string"), _call("to_numpy", na_value=""), _call("astype", str)]
        steps += [FunctionTransformer(np.strings.strip), _call("astype", object)]
    levels = np.array(list(rows), float if lookup.numeric else object)
    encoder = OneHotEncoder(categories=[levels], handle_unknown="ignore").fit(levels[:1, None])
    return make_pipeline(*steps, encoder), lookup.effects[list(rows.values())] - lookup.effects[0]


def _estimator(target: Target, weights: Floats, base: Floats) -> Any:
    """Fitted on a stand-in for its bookkeeping, then given the real coefficients."""
    single = len(base) == 1
    y: Any = np.ones(2) if single else np.ones((2, len(base)))
    model: Any = LinearRegression()
    if target.classes is not None:
        model, y = RidgeClassifier(), np.tile(np.arange(len(target.classes)), 3)
    elif target.transform:
        forward, backward = _FUNCTIONS[target.transform]
        model = TransformedTargetRegressor(model, func=forward, inverse_func=backward)
    model.fit(np.arange(len(y))[:, None], y)
    inner = model.regressor_ if target.transform else model
    inner.coef_, inner.intercept_ = (weights[:, 0], base[0]) if single else (weights.T, base)
    inner.n_features_in_ = len(weights)
    if target.classes is not None:
        inner.classes_ = np.array(target.classes)
    return model


def _select(columns: list[str]) -> FunctionTransformer:
    return FunctionTransformer(itemgetter(columns))


def _call(method: str, *arguments: Any, **keywords: Any) -> FunctionTransformer:
    return FunctionTransformer(methodcaller(method, *arguments, **keywords))


def _subtract(values: Any) -> StandardScaler:
    return StandardScaler(with_std=False).fit(np.array([values]))
