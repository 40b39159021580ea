"""Counts how many training rows each level of a category rests on."""

import numpy as np

from service.terms import survey
from service.training.fitted import Fitted
from solvers import Indices


def level_rows(fitted: Fitted) -> list[Indices]:
    """Counts, for each category, the rows of each level, the reference level included."""
    data = fitted.data
    encoding, count = data.encoding, data.rows.count
    if data.spec.weight or (data.class_weights is not None and not data.target.family):
        names = [category.column for category in encoding.categories]
        counts_by_column = survey.count_values(data.table, names, data.selection.train, count)
        return [
            np.array([counts.get(level, 0) for level in category.levels])
            for category, counts in zip(encoding.categories, counts_by_column, strict=True)
        ]
    found = []
    for category, span in zip(encoding.categories, encoding.spans, strict=True):
        rows = np.rint(fitted.fit.summary.means[span] * count).astype(int)
        found.append(np.append(count - rows.sum(), rows) if category.has_reference else rows)
    return found


def term_rows(fitted: Fitted) -> dict[str, int]:
    """Counts the rows of each level by its term's name. A reference level is named likewise."""
    encoding = fitted.data.encoding
    references, found = encoding.references, dict[str, int]()
    for category, span, rows in zip(
        encoding.categories, encoding.spans, level_rows(fitted), strict=True
    ):
        names = (
            [f"{category.column}={references[category.column]}"] if category.has_reference else []
        )
        found.update(zip(names + encoding.terms[span], rows.tolist(), strict=True))
    return found
