"""Warns of features that add nothing: constant, duplicate, collinear or barely seen."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from api_schemas.notices import Notice
from api_schemas.specs import Gam
from service.training.additive_features import straight
from service.training.fitted import Fitted
from service.training.incremental.statistics import keeps_statistics
from service.training.levels import term_rows
from service.wording import listed
from solvers import Block, FitConfig, Indices, Mask, fit

_SAME = 1 - 1e-14  # the correlation of a column with a copy, in any units
_HIGH_VIF = 10
_HIGH_CONDITION = 100
_MOST_TERMS_TO_INVERT = 300


def with_straight_terms(fitted: Fitted) -> Fitted:
    """A gam has no term for a column as it stands, so a ridge fit shows its columns' faults."""
    if not isinstance(fitted.data.spec, Gam):
        return fitted
    data = replace(fitted.data, encoding=straight(fitted.data.encoding))
    with data.solving():
        return Fitted(data, fit(data.rows, FitConfig("ridge", alphas=(1.0,))))


def constants(fitted: Fitted) -> Iterator[Notice]:
    encoding = fitted.data.encoding
    flat = np.flatnonzero(fitted.fit.summary.deviations[: len(encoding.numeric_block.numbers)] == 0)
    names = [encoding.numeric_block.numbers[term] for term in flat.tolist()]
    names += [category.column for category in encoding.categories if len(category.levels) == 1]
    for name in names:
        message = f'Column "{name}" is the same in every training row, so it explains nothing.'
        yield Notice(code="constant_column", column=name, message=message)


def duplicates(fitted: Fitted) -> Iterator[Notice]:
    data, correlations = fitted.data, fitted.fit.summary.correlations
    encoding, numbers = data.encoding, len(data.encoding.numeric_block.numbers)
    if data.rows.count < 4:  # So few rows agree by chance.
        return
    if correlations is None:
        originals = _originals_by_comparison(fitted)
    else:
        same = np.abs(correlations) >= _SAME
        originals = np.where(same.any(axis=1), same.argmax(axis=1), np.arange(len(same)))
    copies = np.flatnonzero(originals[:numbers] < np.arange(numbers))
    pairs = [
        (encoding.numeric_block.numbers[t], encoding.numeric_block.numbers[originals[t]])
        for t in copies.tolist()
    ]
    # A category repeats a column only if both part the rows alike. A finer one says more.
    rivals = encoding.numeric_block.numbers if encoding.categories else ()
    first = {(2, frozenset([term])): name for term, name in enumerate(rivals)}
    for category, span in zip(encoding.categories, encoding.spans, strict=True):
        partition = len(category.levels), frozenset(originals[span].tolist())
        if (original := first.setdefault(partition, category.column)) != category.column:
            pairs.append((category.column, original))
    for name, original in pairs:
        message = (
            f'Column "{name}" repeats "{original}" in the training rows, so their effects cannot '
            "be told apart. Exclude one of them."
        )
        yield Notice(code="duplicate_column", column=name, message=message)


def collinearity(fitted: Fitted) -> Iterator[Notice]:
    fit, encoding = fitted.fit, fitted.data.encoding
    if fit.rank is None:
        return
    varying = np.flatnonzero(fit.summary.deviations[: len(encoding.terms)])
    advice = "Exclude some of them, or use `ridge-cv`."
    if fit.rank < len(varying):
        message = (
            f"The {len(varying):,} terms that vary have rank {fit.rank:,}, so many sets of "
            f"coefficients fit equally well. The model has the set of least norm. {advice}"
        )
        yield Notice(code="collinear_columns", message=message)
        return
    condition, correlations = fit.condition or 1.0, fit.summary.correlations
    inflated = []
    # No variance inflation factor exceeds the square of the condition number.
    if correlations is not None and len(varying) <= _MOST_TERMS_TO_INVERT and condition > 3:
        values, vectors = np.linalg.eigh(correlations[np.ix_(varying, varying)])
        vif = vectors**2 @ (1 / np.maximum(values, 1e-16))
        # A rare reference level inflates its siblings harmlessly, so levels are passed over.
        high = varying[(vif > _HIGH_VIF) & (varying < encoding.numeric_terms)]
        inflated = [encoding.terms[term] for term in high]
    if inflated:
        message = (
            f"The other terms nearly determine {listed(inflated)} (variance inflation over "
            f"{_HIGH_VIF}), which makes those coefficients unstable. {advice}"
        )
        yield Notice(code="collinear_columns", column=inflated[0], message=message)
    elif condition > _HIGH_CONDITION:
        message = f"The terms are nearly dependent (condition number {condition:.3g}). {advice}"
        yield Notice(code="collinear_columns", message=message)


def lone_levels(fitted: Fitted) -> Iterator[Notice]:
    encoding = fitted.data.encoding
    if isinstance(fitted.data.spec, Gam):  # It shrinks a rare level.
        return
    if not encoding.categories or (fitted.data.spec.weight and keeps_statistics(fitted.data)):
        return  # Counting weighted rows would make a refresh read the old ones again.
    unused = {encoding.terms[term] for term in np.flatnonzero(~fitted.fit.coefficients.any(axis=0))}
    lone = [name for name, rows in term_rows(fitted).items() if rows == 1 and name not in unused]
    if lone:
        message = (
            f"These levels have only one training row each: {listed(lone)}. The effect of such a "
            "level is mostly that row's noise. Merge rare levels, or add rows."
        )
        yield Notice(code="single_row_level", message=message)


def _originals_by_comparison(fitted: Fitted) -> Indices:
    """Finds the first term that each one equals, among those with the same statistics."""
    rows, summary = fitted.data.rows, fitted.fit.summary
    originals = np.arange(rows.terms)
    terms = np.flatnonzero(summary.deviations[: rows.terms])
    marks = summary.target_correlations[terms, 0] + summary.means[terms] / summary.deviations[terms]
    order = np.argsort(marks)
    terms, marks = terms[order], marks[order]
    tied = np.diff(marks) <= 1e-13 * (1 + np.abs(marks[1:]))
    if not tied.any():
        return originals
    starts = np.append(True, ~tied)
    firsts = np.minimum.reduceat(terms, np.flatnonzero(starts))[np.cumsum(starts) - 1]
    alike = (terms != firsts) & ((terms < rows.dense_terms) == (firsts < rows.dense_terms))
    terms, firsts = terms[alike], firsts[alike]
    equal = np.logical_and.reduce(list(rows.map(partial(_equal, terms, firsts))))
    originals[terms[equal]] = firsts[equal]
    return originals


def _equal(left: Indices, right: Indices, block: Block) -> Mask:
    """Compares the terms pair by pair. The two terms of a pair are both dense or both sparse."""
    width = block.dense.shape[1]
    dense, equal = left < width, np.ones(len(left), bool)
    a, b = block.dense[:, left[dense]], block.dense[:, right[dense]]
    equal[dense] = ((a == b) | (np.isnan(a) & np.isnan(b))).all(axis=0)
    if block.sparse is not None and not dense.all():
        columns = sp.csc_array(block.sparse)
        differing = columns[:, left[~dense] - width] != columns[:, right[~dense] - width]
        equal[~dense] = differing.sum(axis=0) == 0
    return equal
