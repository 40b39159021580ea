"""How many training rows each level of a category rests on."""

import numpy as np

from service.terms import survey
from service.training.fitted import Fitted
from solvers import Indices


def level_rows(fitted: Fitted) -> list[Indices]:
    """For each category, the rows of each level, the reference level included."""
    data = fitted.data
    encoding, count = data.encoding, data.rows.count
    if data.spec.weight or getattr(data.spec, "class_weight", None):
        names = [factor.column for factor in encoding.factors]
        tallies = survey.count_values(data.table, names, data.selection.train, count)
        return [
            np.array([tally.get(level, 0) for level in factor.levels])
            for factor, tally in zip(encoding.factors, tallies, strict=True)
        ]
    found = []
    for factor, span in zip(encoding.factors, encoding.spans, strict=True):
        rows = np.rint(fitted.fit.summary.means[span] * count).astype(int)
        found.append(np.append(count - rows.sum(), rows) if factor.has_reference else rows)
    return found


def term_rows(fitted: Fitted) -> dict[str, int]:
    """The same by the name of each level's term. A reference level is named as a term would be."""
    encoding = fitted.data.encoding
    references, found = encoding.references, dict[str, int]()
    for factor, span, rows in zip(
        encoding.factors, encoding.spans, level_rows(fitted), strict=True
    ):
        names = [f"{factor.column}={references[factor.column]}"] if factor.has_reference else []
        found.update(zip(names + encoding.terms[span], rows.tolist(), strict=True))
    return found
