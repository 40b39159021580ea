"""A request's tensors as a model's inputs, a few rows at a time."""

import re
from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.errors import Invalid
from service.limits import Limits
from service.model.batches import Batch, batches
from service.model.predictor import Predictor
from service.serving.json_rows import reader_of
from service.serving.tensors import Tensor
from service.tables.reading.names import match_names
from service.tables.reading.read import table_from_rows
from service.wording import listed

_BLOCK_CELLS = 2**17


def read_tensors(
    predictor: Predictor, inputs: dict[str, Tensor], limits: Limits
) -> tuple[int, Iterator[Batch]]:
    """Counts and reads the rows, from one matrix or from one tensor a column."""
    names = reader_of(predictor).names
    (name, first), *others = inputs.items()
    step = max(1, _BLOCK_CELLS // len(names))
    if not (size := prod(first.shape)):
        raise Invalid("no_rows", f'The input "{name}" is empty. Send at least one row.')
    if not others and (name not in names or len(names) == 1 or first.shape[1:] > (1,)):
        if first.shape[-1] != len(names) and not len(first.shape) == 1 == len(names):
            detail = (
                f'The input "{name}" has the shape {list(first.shape)}. Send [rows, {len(names)}], '
                f"or one input for each of {listed(names)}."
            )
            raise Invalid("invalid_tensor", detail)
        return size // len(names), _numbered(predictor, _blocks(first, step * len(names)), limits)
    found, columns = match_names(inputs, names), list[Iterator[NDArray[Any]]]()
    rows = next((inputs[found[name]] for name in names if name in found), first).shape[0]
    for name in names:
        if name in found:
            if inputs[found[name]].shape not in ((rows,), (rows, 1)):
                detail = (
                    f'Give the input "{name}" the shape [{rows}, 1], with one value for each row.'
                )
                raise Invalid("invalid_tensor", detail, name)
            columns.append(_blocks(inputs[found[name]], step))
        elif name in predictor.unused:
            columns.append(np.full(min(step, rows - at), np.nan) for at in range(0, rows, step))
        else:
            raise Invalid("missing_column", f'No input is called "{name}". Add one.', name)
    pieces = zip(*columns, strict=True)
    return rows, _numbered(predictor, map(_side_by_side, pieces), limits)


def _blocks(tensor: Tensor, size: int) -> Iterator[NDArray[Any]]:
    """The tensor's values, `size` at a time."""
    rest: Any = ()
    for run in tensor.runs:
        rest = np.concatenate([rest, run]) if len(rest) else run
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    if len(rest):
        yield rest


def _side_by_side(columns: tuple[NDArray[Any], ...]) -> NDArray[Any]:
    floats = all(column.dtype.kind == "f" for column in columns)
    return np.column_stack([column if floats else column.astype(object) for column in columns])


def _numbered(
    predictor: Predictor, blocks: Iterator[NDArray[Any]], limits: Limits
) -> Iterator[Batch]:
    """Each block is read alone, so its rows are renumbered in its batches and its errors."""
    start = 0
    for values in blocks:
        block = values.reshape(-1, len(predictor.required))
        try:
            for batch in _batches(predictor, block, limits):
                yield batch.starting_at(start)
        except Invalid as error:
            if error.row is None:
                raise
            detail = re.sub(rf"(?<=[Rr]ow ){error.row}\b", str(start + error.row), error.detail)
            raise Invalid(error.code, detail, error.column, start + error.row) from None
        start += len(block)


def _batches(predictor: Predictor, matrix: NDArray[Any], limits: Limits) -> list[Batch]:
    reader, batch = reader_of(predictor), None
    if (
        reader.takes_matrix
        and matrix.dtype.kind in "fiu"
        and not np.count_nonzero(np.isinf(matrix))
    ):
        batch = reader.from_matrix(matrix.astype(float, copy=False))
    if batch is not None:
        return [batch]
    matrix = matrix.astype(object)
    if (infinite := np.argwhere((matrix == np.inf) | (matrix == -np.inf))).size:
        row, name = int(infinite[0, 0]) + 1, predictor.required[infinite[0, 1]].name
        detail = f'Column "{name}" is infinite in row {row}. Send a number, or NaN if unknown.'
        raise Invalid("infinite_value", detail, name, row)
    rows = np.where(matrix == matrix, matrix, None).tolist()  # type: ignore[call-overload]
    if (batch := reader.from_arrays(rows)) is not None:
        return [batch]
    return list(batches(predictor, table_from_rows(rows, limits, expected=predictor.required)))
