"""The one pass over the rows, which gives each group of them its moments."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import prod

import numpy as np

from solvers.arrays import Indices
from solvers.config import Progress
from solvers.data.moments import Moments, merge
from solvers.data.products import moments_of
from solvers.data.rows import Block, Rows
from solvers.threads import on_threads, spans_by_core, threaded_blas

Groups = dict[int, Moments]

BATCH_CELLS = 2**23
MANY_TERMS = 1500


def group_moments(
    rows: Rows, labels: Indices | None, full: bool, progress: Progress | None = None
) -> Groups:
    """Moments by label. Unless `full`, terms are correlated with the outputs alone."""
    if labels is None:
        labels = np.zeros(rows.count, np.int8)
    if full and rows.mapper is on_threads:
        if rows.terms >= MANY_TERMS:
            return _one_group_at_a_time(rows, labels, progress)
        # Each part makes a matrix for each group. Where those outweigh the rows, parts are joined.
        matrices = len(rows.parts) * (int(labels.max()) + 1)
        if len(rows.parts) > 1 and matrices * rows.terms**2 > rows.count * _row_cells(rows) / 4:
            rows = rows.joined(BATCH_CELLS // _row_cells(rows))

    def reported() -> Iterator[Groups]:
        for done, groups in enumerate(rows.map(partial(_block_moments, full=full), labels), 1):
            if progress:
                progress(done / len(rows.parts))
            yield groups

    return merge_groups(reported())


def _one_group_at_a_time(rows: Rows, labels: Indices, progress: Progress | None) -> Groups:
    """With so many terms, the moments of every part and group at once would fill the memory."""
    groups: Groups = {}
    done = 0
    for label in np.unique(labels).tolist():
        for load in rows.selected(labels == label).joined(BATCH_CELLS // _row_cells(rows)).parts:
            block = load()
            with threaded_blas():
                moments = moments_of(block, np.arange(len(block.y)), True)
            groups[label] = merge(groups[label], moments) if label in groups else moments
            done += len(block.y)
            if progress:
                progress(done / rows.count)
    return groups


def _row_cells(rows: Rows) -> int:
    """Estimates how many values one row holds while its moments are taken."""
    return rows.dense_terms + 8 * rows.indicators + 64


def merge_groups(many: Iterable[Groups]) -> Groups:
    merged: Groups = {}
    for groups in many:
        for label, moments in groups.items():
            merged[label] = merge(merged[label], moments) if label in merged else moments
    return merged


def _block_moments(block: Block, labels: Indices, full: bool) -> Groups:
    def of_span(span: slice) -> Groups:
        edges = (span.start, *(at for at in starts if span.start < at < span.stop), span.stop)
        members = (order[start:stop] for start, stop in pairwise(edges))
        return {int(labels[rows[0]]): moments_of(block, rows, full) for rows in members}

    if full and block.sparse is not None and 3 * block.sparse.nnz > prod(block.sparse.shape):
        block = block.densified()  # Curves fill about half of their terms.
    if not block.dense.flags.forc:
        block = replace(block, dense=np.ascontiguousarray(block.dense))
    # Threads share out the rows in the order of their labels, so that few groups are cut in two.
    order = labels.argsort(kind="stable")
    found = labels.take(order)
    starts = ((found[1:] != found[:-1]).nonzero()[0] + 1).tolist()
    cells = block.dense.size + (8 * block.sparse.nnz if full and block.sparse is not None else 0)
    spans = spans_by_core(len(labels), cells)
    return merge_groups(on_threads([partial(of_span, span) for span in spans]))
