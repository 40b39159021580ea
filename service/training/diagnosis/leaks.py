"""Warns of features that give the target away, alone or a few together."""

from collections.abc import Iterator

import numpy as np

from api_schemas.notices import Notice
from service.training.fitted import Fitted
from service.wording import listed
from solvers import Floats

# The share of the target's variance left unexplained by one term, and by a few.
_ALONE, _TOGETHER = 2e-3, 1e-4
_MOST_TERMS = 4
_FEWEST_ROWS, _ROWS_A_LEVEL = 10, 3
_SAMPLE_ROWS, _SAMPLE_TERMS = 2000, 32


def leaks(fitted: Fitted) -> Iterator[Notice]:
    data = fitted.data
    if data.rows.count < _FEWEST_ROWS:
        return
    for output, target in enumerate(data.target.names):
        terms = _label_leaks(fitted) if data.target.classes else _number_leaks(fitted, output)
        columns = list(dict.fromkeys(data.encoding.column_of(term) for term in terms))
        columns = columns or _category_leaks(fitted, output)
        for name in columns:
            others = [other for other in columns[:11] if other != name]
            company = f", together with {listed(others)}" if others else ""
            message = (
                f'The target "{target}" follows almost exactly from column "{name}"{company}. If '
                "that column will not be known when you predict, add it to `exclude`."
            )
            yield Notice(code="target_leak", column=name, message=message)


def _label_leaks(fitted: Fitted) -> list[int]:
    """Finds terms that mark one class, or that hardly vary within the classes."""
    summary = fitted.fit.summary
    explained = summary.target_correlations**2
    means = summary.means[len(explained) :]
    shares = means if fitted.data.target.family else (means + 1) / 2
    between_classes = explained @ (1 - shares)
    return np.flatnonzero(np.maximum(explained.max(axis=1), between_classes) > 1 - _ALONE).tolist()


def _category_leaks(fitted: Fitted, output: int) -> list[str]:
    """Finds categories within whose levels the target, or one of its classes, hardly varies."""
    data, summary, found = fitted.data, fitted.fit.summary, []
    outputs = slice(None) if data.target.classes else slice(output, output + 1)
    for category, span in zip(data.encoding.categories, data.encoding.spans, strict=True):
        shares = summary.means[span, None]
        covariances = summary.target_correlations[span, outputs] * summary.deviations[span, None]
        explained = (covariances**2 / shares).sum(axis=0)
        if category.has_reference:
            explained += covariances.sum(axis=0) ** 2 / (1 - shares.sum())
        crowded = data.rows.count < _ROWS_A_LEVEL * len(category.levels)
        if not crowded and explained.max() > 1 - _TOGETHER:
            found.append(category.column)
    return found


def _number_leaks(fitted: Fitted, output: int) -> list[int]:
    summary, target = fitted.fit.summary, fitted.data.target
    found = _determining(summary.target_correlations[:, output], summary.correlations)
    if not found and (target.transform or summary.correlations is None):
        return _sampled_leaks(fitted, output)
    return found


def _sampled_leaks(fitted: Fitted, output: int) -> list[int]:
    """Tests the likeliest terms against the target in its own units, on some of the rows."""
    data, fit = fitted.data, fitted.fit
    effects = np.abs(fit.coefficients[output]) * fit.summary.deviations[: data.rows.terms]
    terms = np.union1d(
        _largest(np.abs(fit.summary.target_correlations[:, output])), _largest(effects)
    )
    block = data.rows.parts[0]()
    block = block.take(slice(None, None, -(-len(block.y) // _SAMPLE_ROWS)))
    width = block.dense.shape[1]
    pieces = [block.dense[:, terms[terms < width]]]
    if block.sparse is not None:
        pieces.append(block.sparse[:, terms[terms >= width] - width].toarray())
    y = block.y[:, output]
    sample = np.column_stack([*pieces, y if data.target.family else data.target.backward(y)])
    if len(sample) < 2 * _FEWEST_ROWS:
        return []
    sample = np.where(np.isnan(sample), np.append(fit.summary.means[terms], 0), sample)
    correlations = np.nan_to_num(np.atleast_2d(np.corrcoef(sample - sample[0], rowvar=False)))
    return terms[_determining(correlations[:-1, -1], correlations[:-1, :-1])].tolist()


def _largest(values: Floats) -> np.ndarray:
    return np.argpartition(-values, min(_SAMPLE_TERMS, len(values)) - 1)[:_SAMPLE_TERMS]


def _determining(with_target: Floats, correlations: Floats | None) -> list[int]:
    """Finds terms that each determine the target or else, greedily, a few that do so together."""
    alone = np.flatnonzero(with_target**2 > 1 - _ALONE).tolist()
    if alone or correlations is None or not len(with_target):
        return alone
    chosen: list[int] = []
    basis = np.zeros((_MOST_TERMS, len(with_target)))
    # What is left of each term's variance, of its covariance with the target, and of the target.
    variances, covariances, left = np.ones(len(with_target)), with_target, 1.0
    for step in range(_MOST_TERMS):
        term = int(np.argmax(covariances**2 / np.where(variances > 1e-10, variances, np.inf)))
        if variances[term] <= 1e-10:
            break
        chosen.append(term)
        length = variances[term] ** 0.5
        basis[step] = (correlations[term] - basis[:, term] @ basis) / length
        reach = covariances[term] / length
        variances, covariances = variances - basis[step] ** 2, covariances - reach * basis[step]
        left -= reach**2
        if left < _TOGETHER:
            return _needed(sorted(chosen), with_target, correlations)
    return []


def _needed(terms: list[int], with_target: Floats, correlations: Floats) -> list[int]:
    """Drops the terms that a greedy search took early and later ones made idle."""
    inverse = np.linalg.pinv(correlations[np.ix_(terms, terms)])
    losses = (inverse @ with_target[terms]) ** 2 / np.diag(inverse)
    return [term for term, loss in zip(terms, losses, strict=True) if loss > _TOGETHER]
