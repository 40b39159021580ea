"""Samples as many training rows as can be refitted dozens of times while a caller waits."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property

from service.errors import Invalid
from service.terms.survey import random_mask
from service.training.data import TrainingData
from service.training.folds import make_folds, most_folds
from solvers import Folds, Mask, Rows, Split, layout_of, splits

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 200, 20_000, 8_000_000
_SPARSE_WIDTH = 1000  # the dense terms that cost as much as a fit by iteration
_OPERATIONS_A_FIT, _OPERATIONS_A_PLOT = 1e10, 4e10
_NEWTON_STEPS = 4  # Each takes the cross-products of every pair of outputs.
_FOLDS, _ROWS_TO_RESAMPLE = 5, 8


@dataclass(frozen=True, eq=False)
class Sample:
    data: TrainingData
    chosen: Mask  # which of the training rows it holds
    rows: Rows  # in memory

    @property
    def fraction(self) -> float:
        return self.rows.count / len(self.chosen)

    @property
    def notes(self) -> list[str]:
        return sample_notes(self.rows.count, len(self.chosen), "training rows")

    @property
    def affordable_fits(self) -> float:
        return _OPERATIONS_A_PLOT / _operations(self.data, self.rows, self.rows.count)

    def splits(self, fits_each: int) -> list[Split]:
        """Costly fits get fewer folds. The last are kept, since in time order they are largest."""
        if self.rows.count < _ROWS_TO_RESAMPLE:
            detail = (
                f"This plot refits the model on parts of its rows, and {self.rows.count} rows are "
                f"too few. Train on at least {_ROWS_TO_RESAMPLE}."
            )
            raise Invalid("plot_not_applicable", detail)
        affordable = self.affordable_fits / fits_each
        folds = Folds(self._folds.labels[self.chosen], self._folds.count, self._folds.forward)
        return splits(self.rows, folds)[-max(int(affordable), 2) :]

    @cached_property
    def _folds(self) -> Folds:
        """The folds respect the spec's groups or times."""
        data = self.data
        cv = data.spec.cv or data.spec.default_cv
        count = min(most_folds(data.table, data.selection.train, cv), _FOLDS)
        cv = cv.model_copy(update={"folds": count, "shuffle": cv.shuffle or cv.folds == "loo"})
        return make_folds(data.table, data.selection.train, cv, None)


def draw_sample(data: TrainingData) -> Sample:
    rows = data.rows
    width = max(rows.dense_terms + rows.outputs, 1)
    counts = range(min(_MOST_ROWS, _MOST_CELLS // width))
    most = bisect_right(counts, _OPERATIONS_A_FIT, key=lambda count: _operations(data, rows, count))
    chosen = random_mask(rows.count, max(most, _FEWEST_ROWS))
    block = rows.selected(chosen).load()
    count = len(block.y)
    if block.sparse is not None and count < rows.terms <= _MOST_CELLS / count:
        # So few rows are solved far sooner by their own cross-products than by the terms'.
        block = block.densified()
        rows = replace(rows, dense_terms=rows.terms, sparse_terms=0)
    return Sample(data, chosen, replace(rows, parts=[lambda: block], sizes=[count]))


def sample_notes(used: int, count: int, what: str) -> list[str]:
    return (
        [f"This uses a random sample of {used:,} of the {count:,} {what}."] if used < count else []
    )


def _operations(data: TrainingData, rows: Rows, count: int) -> float:
    """Estimates the cost of one fit: its cross-products, and then their decomposition."""
    iterates = layout_of(rows, allowance=2) == "sparse"
    width = rows.dense_terms + (_SPARSE_WIDTH if iterates else rows.sparse_terms) + rows.outputs
    side = min(count, width)
    operations = count * width * side + 5.0 * side**3
    return operations * _NEWTON_STEPS * rows.outputs**2 if data.target.family else operations
