"""Translates a spec into the solvers' `FitConfig`, which has arrays by term in place of names."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from api_schemas.specs import AnySpec, Bounded, Penalised, Sparse, Stepwise, Tuned
from service.errors import Invalid
from service.memory import budget
from service.tables.reading.names import match_names
from service.terms.choices import listed
from service.terms.encoding import Encoding
from solvers import FitConfig, Floats, Method

_METHODS: dict[str, Method] = {
    "ols": "ols",
    "ridge": "ridge",
    "ridge-classifier": "ridge",
    "lasso": "elastic-net",
    "elastic-net": "elastic-net",
    "lars": "lars",
    "forward-selection": "forward-selection",
    "forward-stagewise": "forward-stagewise",
}
# The spec and `FitConfig` give these fields one name and one meaning.
_SHARED = ("max_features", "max_iter", "criterion", "solver", "tol", "lasso_modification", "step")


def make_config(spec: AnySpec, encoding: Encoding) -> FitConfig:
    given = vars(spec)
    config = FitConfig(
        _METHODS[spec.type.removesuffix("-cv")],
        alphas=_alphas(spec),
        l1_ratios=_candidates(given.get("l1_ratio", 1.0)),
        relax=_candidates(given.get("relax", 1.0)),
        standardize=spec.standardize,
        intercept=spec.fit_intercept,
        penalty_factors=_factors(spec, encoding) if isinstance(spec, Penalised) else None,
        rule=spec.cv.rule if isinstance(spec, Tuned | Stepwise) and spec.cv else "min",
        shuffle_seed=spec.seed if isinstance(spec, Sparse) and spec.selection == "random" else None,
        memory=budget.capacity,
        **{field: given[field] for field in _SHARED if field in given},
    )
    if isinstance(spec, Bounded) and spec.constrained:
        lower, upper = _bounds(spec, encoding)
        return replace(config, lower=lower, upper=upper)
    return config


def _alphas(spec: AnySpec) -> tuple[float, ...] | int:
    given = spec.alphas if isinstance(spec, Tuned) else getattr(spec, "alpha", None)
    if isinstance(spec, Tuned) and isinstance(given, int):
        return given
    return FitConfig.alphas if given is None else _candidates(given)


def _candidates(given: float | list[float]) -> tuple[float, ...]:
    return tuple(sorted(set(given), reverse=True)) if isinstance(given, list) else (given,)


def _factors(spec: Penalised, encoding: Encoding) -> Floats | None:
    if not spec.penalty_factors:
        return None
    factors = np.ones(len(encoding.terms))
    for _, terms, factor in _by_term(spec.penalty_factors, "penalty_factors", encoding):
        factors[terms] = factor
    return factors


def _bounds(spec: Bounded, encoding: Encoding) -> tuple[Floats, Floats]:
    floor = 0.0 if spec.positive else -np.inf
    lower, upper = np.full(len(encoding.terms), floor), np.full(len(encoding.terms), np.inf)
    for name, terms, (low, high) in _by_term(spec.bounds, "bounds", encoding):
        low, high = floor if low is None else max(low, floor), np.inf if high is None else high
        if low > high:
            mend = "Widen them, or remove `positive`" if low == floor else "Write [low, high]"
            raise Invalid("invalid_spec", f'The `bounds` of "{name}" admit no value. {mend}.', name)
        lower[terms], upper[terms] = low, high
    return lower, upper


def _by_term(
    values: dict[str, Any], field: str, encoding: Encoding
) -> Iterator[tuple[str, list[int], Any]]:
    """Whole columns come first, so that an entry for one of their levels overrides them."""
    features = set(encoding.features)
    places = {term: place for place, term in enumerate(encoding.terms)}
    terms = match_names((term for term in places if term not in features), values)
    for name in sorted(values, key=lambda name: name not in features):
        if name not in features and name not in terms:
            detail = (
                f'`{field}` names "{name}", which is neither a feature nor a term of this model. '
                f"Its terms are {listed(encoding.terms)}."
            )
            raise Invalid("unknown_column", detail, name)
        named = encoding.terms_of(name) if name in features else [places[terms[name]]]
        yield name, named, values[name]
