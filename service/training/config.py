"""Translates a spec into the solvers' `FitConfig`, which has arrays by term in place of names."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from api_schemas.specs import AnySpec, Bounded, Penalised, Sparse, Stepwise, Tuned
from service.errors import Invalid
from service.memory import budget
from service.tables.reading.names import match_names
from service.terms.encoding import Encoding
from service.wording import listed
from solvers import Family, FitConfig, Floats, Indices, Method

_METHODS: dict[str, Method] = {
    "ols": "ols",
    "glm": "ols",
    "gam": "ridge",  # It has a solver of its own, and this only sizes the memory of its analyses.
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


def make_config(spec: AnySpec, encoding: Encoding, family: Family | None) -> FitConfig:
    given = vars(spec)
    config = FitConfig(
        _METHODS[spec.type.removesuffix("-cv")],
        alphas=_alphas(spec),
        l1_ratios=_candidates(given.get("l1_ratio", 1.0)),
        relax=_candidates(given.get("relax", 1.0)),
        standardize=spec.standardize,
        intercept=has_intercept(spec),
        family=family,
        groups=_groups(spec, encoding) if isinstance(spec, Sparse) else None,
        penalty_factors=_factors(spec, encoding) if isinstance(spec, Penalised) else None,
        rule=spec.cv.rule if isinstance(spec, Tuned | Stepwise) and spec.cv else "min",
        metric=spec.cv.metric if spec.cv else "deviance",
        shuffle_seed=spec.seed if isinstance(spec, Sparse) and spec.selection == "random" else None,
        memory=budget.capacity,
        **{field: given[field] for field in _SHARED if field in given},
    )
    if isinstance(spec, Bounded) and spec.constrained:
        lower, upper = _bounds(spec, encoding)
        return replace(config, lower=lower, upper=upper)
    return config


def has_intercept(spec: AnySpec) -> bool:
    """Cox's baseline hazard absorbs a constant, just as an intercept does."""
    return spec.fit_intercept or spec.family_name == "cox"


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


def _groups(spec: Sparse, encoding: Encoding) -> Indices | None:
    """Numbers each term's group. A column stands for every term that is made of it alone."""
    if not spec.groups:
        return None
    by_features = defaultdict(list)
    for term, features in enumerate(encoding.term_features):
        by_features[features].append(term)
    groups = np.arange(len(encoding.terms))
    if spec.groups == "columns":
        members = list(by_features.values())
    else:
        names = dict.fromkeys(name for group in spec.groups.values() for name in group)
        terms = {name: found for name, found, _ in _by_term(names, "groups", encoding)}
        members = [
            sorted({term for name in group for term in by_features.get((name,), terms[name])})
            for group in spec.groups.values()
        ]
    taken = np.zeros(len(groups), bool)
    for group in filter(None, members):
        if taken[group].any():
            name = encoding.column_of(group[int(taken[group].argmax())])
            detail = f'"{name}" is in two of the `groups`. Keep it in one of them.'
            raise Invalid("invalid_spec", detail, name)
        groups[group], taken[group] = group[0], True
    return np.unique(groups, return_inverse=True)[1]


def _bounds(spec: Bounded, encoding: Encoding) -> tuple[Floats, Floats]:
    floor = 0.0 if spec.positive else -np.inf
    lower, upper = np.full(len(encoding.terms), floor), np.full(len(encoding.terms), np.inf)
    for name, terms, (low, high) in _by_term(spec.bounds, "bounds", encoding):
        low, high = floor if low is None else max(low, floor), np.inf if high is None else high
        if low > high:
            advice = "Widen them, or remove `positive`" if low == floor else "Write [low, high]"
            raise Invalid(
                "invalid_spec", f'The `bounds` of "{name}" admit no value. {advice}.', name
            )
        lower[terms], upper[terms] = low, high
    return lower, upper


def _by_term(
    values: dict[str, Any], field: str, encoding: Encoding
) -> Iterator[tuple[str, list[int], Any]]:
    """Whole columns come first, so that an entry for one of their levels overrides them."""
    features = set(encoding.features)
    places = {term: place for place, term in enumerate(encoding.terms)}
    terms = match_names((term for term in places if term not in features), values)
    for name in sorted(values, key=lambda name: name not in encoding.named_spans):
        whole = name in features or (name not in terms and name in encoding.named_spans)
        if not whole and name not in terms:
            detail = (
                f'`{field}` names "{name}", which is neither a feature nor a term of this model. '
                f"Its terms are {listed(encoding.terms)}."
            )
            raise Invalid("unknown_column", detail, name)
        named = encoding.terms_of(name) if whole else [places[terms[name]]]
        yield name, named, values[name]
