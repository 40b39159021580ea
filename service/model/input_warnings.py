"""Warns of rows unlike those that a model was trained on."""

import numpy as np

from api_schemas.notices import Notice
from service.model.batches import Batch
from service.model.predictor import Predictor
from service.tables.reading.raw import MOST_NOTICES, count_rows
from service.terms.categorical import UNSEEN
from solvers import Floats, Indices, Mask

_MESSAGES = {
    "unseen_level": 'In {rows}, column "{column}" holds a level that training never saw. The '
    "model treats it as the average of the training levels.",
    "outside_training_range": 'Column "{column}" is far outside its training range in {rows}. '
    "The prediction extrapolates; check the units.",
    "outside_target_range": 'In {rows}, the prediction is far beyond every "{column}" seen in '
    "training. The model extrapolates there, so check the features before you rely on it.",
    "prediction_overflow": "The result is too large for a 64-bit number in {rows}, so the "
    "nearest such number is given.",
    "unknown_class": 'In {rows}, column "{column}" holds a label that training never saw. Such a '
    "row counts as wrong, and is left out of the confusion matrix and the log loss.",
    "missing_target": "The target is missing in {rows}. Such a row is not scored.",
}


class InputWarnings:
    """Counts the rows at fault, by code and column, over all the batches of a request."""

    _overflowed: Indices = np.empty(0, int)  # of the latest batch

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._found: dict[str, dict[str | None, list[int]]] = {}

    def inspect(self, batch: Batch, scores: Floats) -> None:
        encoding, (numbers, codes, sparse, _) = self._predictor.encoding, batch.inputs
        low, high = self._predictor.plausible_numbers
        if sparse is not None:
            entries = sparse.tocoo()
            far = (entries.data < low[0, entries.col]) | (entries.data > high[0, entries.col])
            rows, columns = entries.row[far], entries.col[far]
            found = np.unique(columns, return_index=True, return_counts=True)
            for column, first, count in zip(*(item[:MOST_NOTICES] for item in found), strict=True):
                name, place = encoding.numeric[column], batch.places[rows[first]]
                self._count("outside_training_range", name, place, count)
        elif np.count_nonzero(far := (numbers < low) | (numbers > high)):
            for column in np.flatnonzero(far.any(axis=0))[:MOST_NOTICES]:
                name = encoding.numeric[column]
                self.note("outside_training_range", name, far[:, column], batch.places)
        if encoding.categories and (unseen := codes == UNSEEN).any():
            unseen &= self._predictor.in_use[1]
            for column in np.flatnonzero(unseen.any(axis=0))[:MOST_NOTICES]:
                name = encoding.categories[column].column
                self.note("unseen_level", name, unseen[:, column], batch.places)
        if (bounds := self._predictor.plausible_scores) is None:
            return
        if scores.size == 1 and bounds.item(0) <= scores.item() <= bounds.item(1):
            return  # This spares a single prediction the calls of numpy below.
        if np.count_nonzero(far := (scores < bounds[0]) | (scores > bounds[1])):
            for output in np.flatnonzero(far.any(axis=0))[:MOST_NOTICES]:
                name = self._predictor.target.names[output]
                self.note("outside_target_range", name, far[:, output], batch.places)

    def note(self, code: str, column: str | None, faults: Mask, places: Indices | range) -> None:
        if count := np.count_nonzero(faults):
            self._count(code, column, places[int(faults.argmax())], int(count))

    def note_overflow(self, faults: Mask, places: Indices | range) -> None:
        """Several results of one row may overflow, and the row counts once."""
        rows = np.asarray(places)[faults]
        fresh = np.setdiff1d(rows, self._overflowed)
        self._overflowed = np.union1d(rows, self._overflowed[self._overflowed >= places[0]])
        if len(fresh):
            self._count("prediction_overflow", None, fresh[0], len(fresh))

    def _count(self, code: str, column: str | None, place: int, count: int) -> None:
        columns = self._found.setdefault(code, {})
        if column in columns or len(columns) < MOST_NOTICES:
            columns.setdefault(column, [int(place) + 1, 0])[1] += int(count)

    def notices(self) -> list[Notice]:
        return [
            Notice(
                code=code,
                column=column,
                message=_MESSAGES[code].format(column=column, rows=count_rows(first, count)),
            )
            for code, columns in self._found.items()
            for column, (first, count) in columns.items()
        ]


def beyond_follow_up(predictor: Predictor, time: float) -> list[Notice]:
    """Warns of a time that is later than any at which a Cox model observed a row."""
    if predictor.baseline_hazard is None or time <= (last := predictor.baseline_hazard[0, -1]):
        return []
    name = predictor.target.names[0]
    message = (
        f'No training row was observed past "{name}" = {last:g}. `survival` stays at its value '
        "there, which overstates it at later times."
    )
    return [Notice(code="beyond_follow_up", column=name, message=message)]
