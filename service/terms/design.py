"""A table's chosen rows, as the solvers take them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from service.tables.table import Part, Table
from service.terms.encoding import Encoding
from service.terms.survey import masked_parts
from service.terms.target import Target
from solvers import Block, Floats, Indices, Mask, Rows, on_threads

# Products and classes can make a part hundreds of times larger, so it is cut down to this.
BLOCK_CELLS = 2**23


def design_rows(
    table: Table,
    encoding: Encoding,
    target: Target,
    mask: Mask,
    multipliers: Floats | None = None,
    keep_encoded: bool = True,
) -> Rows:
    """Gives the rows of `mask` as terms and targets. `multipliers` scale those rows' weights."""
    outputs = len(target.outputs)
    indicators = encoding.row_values - encoding.dense_terms
    held = encoding.numeric_terms + indicators
    added = max(held - len(encoding.inputs), 0) + outputs - len(target.names)
    parts: list[Callable[[], Block]] = []
    sizes: list[int] = []
    done = 0
    for part, _, keep in masked_parts(table, mask):
        count = int(np.count_nonzero(keep))
        step = max(1, BLOCK_CELLS // added) if added else count
        for first in range(0, count, step):
            size = min(step, count - first)
            scales = None if multipliers is None else multipliers[done : done + size]
            piece = slice(first, first + size)
            parts.append(partial(_block, encoding, target, part, keep, piece, scales))
            sizes.append(size)
            done += size
    if len(parts) == 1 and keep_encoded:  # Encoded once, however many passes the solver makes.
        parts = [partial(_same, parts[0]())]
    dense, sparse = encoding.dense_terms, encoding.sparse_terms
    mapper = table.mapper or on_threads
    spans = zip(encoding.categories, encoding.spans, strict=True)
    complete = [span for category, span in spans if not category.has_reference]
    return Rows(parts, sizes, dense, sparse, outputs, complete, mapper, indicators)


def _block(
    encoding: Encoding,
    target: Target,
    part: Part,
    keep: Mask,
    piece: slice,
    multipliers: Floats | None,
) -> Block:
    inputs, frame = encoding.read(part), part.load(target.columns)
    if piece.stop - piece.start < part.rows:
        rows: Indices = np.flatnonzero(keep)[piece]
        inputs, frame = inputs.take(rows), frame[rows]
    weight = target.weights(frame)
    if multipliers is not None:
        weight = multipliers if weight is None else weight * multipliers
    dense, sparse = encoding.expand(inputs)
    offsets = target.offsets(frame) if target.family else None  # Squared error has them in `y`.
    offset = None if offsets is None else offsets[:, 0]
    return Block(dense, target.encode(frame), weight, sparse, offset, target.events(frame))


def _same(block: Block) -> Block:
    return block
