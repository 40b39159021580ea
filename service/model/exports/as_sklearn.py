"""A model as a scikit-learn pipeline over a pandas frame. No step of it comes from Riata."""

import io
from collections import defaultdict
from functools import partial
from typing import Any

import joblib
import numpy as np
from scipy.special import xlogy
from sklearn.compose import TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from service.model.exports.formula import Classifier, Formula, Link, Lookup, Number, folded_in
from service.model.exports.sklearn_cells import (
    call,
    level_indicators,
    refusing_respelt_numbers,
    select,
    to_floats,
    union,
)
from service.model.exports.sklearn_piecewise import piecewise_branch
from solvers import Floats

_FUNCTIONS = {"log": (np.log, np.exp), "log1p": (np.log1p, np.expm1)}

Branch = tuple[Pipeline, Floats]  # and the weights of the terms that it makes


def as_sklearn(formula: Formula) -> bytes:
    branches = [_number_branch(formula)] if formula.terms else []
    for lookup in formula.lookups:
        branches += _category_branches(lookup)
    if formula.piecewise:
        branches.append(piecewise_branch(formula))
    if formula.offset:
        branches.append((make_pipeline(*_read([formula.offset])), np.ones((1, len(formula.base)))))
    if formula.exposure:
        # The last step refuses infinities, so the logarithm of 0 is clipped.
        logarithm = FunctionTransformer(partial(xlogy, 1.0)), call("clip", -1e300, None)
        branches.append((make_pipeline(*_read([formula.exposure]), *logarithm), np.ones((1, 1))))
    if not branches:  # No term is in use, and a column of zeros gives the number of rows.
        zeros = make_pipeline(select([formula.columns[0].name]), call("isna"), call("__mul__", 0))
        branches.append((zeros, np.zeros((1, len(formula.base)))))
    weights = np.vstack([weights for _, weights in branches])
    # An unseen level sets no indicator, so its effect moves into the intercept.
    base = formula.base + sum(lookup.effects[0] for lookup in formula.lookups)
    steps = [("terms", union([pipeline for pipeline, _ in branches]))]
    if names := {column.header: column.name for column in formula.columns if column.header}:
        steps.insert(0, ("names", call("rename", columns=names)))
    if formula.classifier:
        steps.append(("model", _classifier(formula.classifier, weights, base)))
    else:
        steps.append(("model", _regressor(formula.link, weights, base)))
    joblib.dump(Pipeline(steps), file := io.BytesIO())
    return file.getvalue()


def _number_branch(formula: Formula) -> Branch:
    numbers = formula.numbers
    imputer = SimpleImputer().fit(np.array([[number.fill for number in numbers]]))
    shifts = _subtract([number.shift for number in numbers])
    products = [
        make_pipeline(call("take", terms, axis=1), call("prod", axis=2))
        for terms in formula.by_degree()
    ]
    steps = [*_read(numbers), imputer, shifts, union(products), _subtract(formula.centres)]
    return make_pipeline(*steps), formula.weights


def _read(numbers: list[Number]) -> list[Any]:
    """The steps from a frame to an array of these columns. Those spelled alike go together."""
    alike = defaultdict(list)
    for place, number in enumerate(numbers):
        alike[number.spelling].append(place)
    readers = [
        make_pipeline(select([numbers[i].column.name for i in places]), *to_floats(spelling))
        for spelling, places in alike.items()
    ]
    order = np.argsort(np.concatenate(list(alike.values())))
    return [union(readers), call("take", order, axis=1)]


def _category_branches(lookup: Lookup) -> list[Branch]:
    indicators, rows = level_indicators(lookup)
    column, weights = select([lookup.column.name]), lookup.effects[rows] - lookup.effects[0]
    branches = [(make_pipeline(column, indicators), weights)]
    if lookup.levels and lookup.levels.respelt_numbers:
        guard = make_pipeline(column, *refusing_respelt_numbers(lookup.levels))
        branches.append((guard, np.zeros_like(weights[:1])))
    return branches


def _regressor(link: Link, weights: Floats, base: Floats) -> Any:
    """It is fitted on a stand-in for its bookkeeping, and then given the real coefficients."""
    single = len(base) == 1
    model = LinearRegression()
    if link:
        forward, backward = _FUNCTIONS[link]
        model = TransformedTargetRegressor(model, func=forward, inverse_func=backward)
    model.fit(np.arange(2)[:, None], np.ones(2) if single else np.ones((2, len(base))))
    inner = model.regressor_ if link else model
    inner.coef_, inner.intercept_ = (weights[:, 0], base[0]) if single else (weights.T, base)
    inner.n_features_in_ = len(weights)
    return model


def _classifier(classifier: Classifier, weights: Floats, base: Floats) -> Any:
    """No one estimator has separate scores, probabilities and labels, so it borrows two methods."""

    def given(model: Any, weights: Floats, base: Floats) -> Any:
        stand_in = np.tile(np.arange(len(classifier.classes)), 3)
        model.fit(np.zeros((len(stand_in), 1)), stand_in)
        model.coef_, model.intercept_, model.n_features_in_ = weights.T, base, len(weights)
        model.classes_ = np.array(classifier.classes)
        return model

    model = given(RidgeClassifier(), weights, base)
    model.predict = given(RidgeClassifier(), *folded_in(classifier.label, weights, base)).predict
    # The log odds of two classes are the gap between −s and s.
    scale = 2 if len(base) == 1 else 1
    logistic = (scale * each for each in folded_in(classifier.probability, weights, base))
    model.predict_proba = given(LogisticRegression(), *logistic).predict_proba
    return model


def _subtract(values: Any) -> StandardScaler:
    return StandardScaler(with_std=False).fit(np.array([values]))
