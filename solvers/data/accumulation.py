"""The one pass over the rows, which gives each group of them its moments."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from solvers.arrays import Floats, Indices
from solvers.config import Progress
from solvers.data.moments import Moments, merge
from solvers.data.rows import Block, Rows
from solvers.errors import Unsolvable
from solvers.kernels.jit import by_rows, frozen
from solvers.kernels.moments import centre, gather, is_regular
from solvers.threads import on_threads, spans_by_core, threaded_blas

Groups = dict[int, Moments]

CHUNK_CELLS = 2**16  # gathered at a time: few enough to be in cache for the product
BUSY_ROW = 24  # sparse values
BATCH_CELLS = 2**23
MANY_TERMS = 1500
CHUNK_ROWS = 1024  # at least, and more as a product widens, since each must then be added up


class MissingValues(Exception):
    """The rows hold NaN, which only full moments can impute."""


class _Irregular(Exception):
    """The rows hold NaN, or values too extreme to square."""


def group_moments(
    rows: Rows, labels: Indices | None, full: bool, progress: Progress | None = None
) -> Groups:
    """Moments by label. Unless `full`, terms are correlated with the outputs alone."""
    if labels is None:
        labels = np.zeros(rows.count, np.int8)
    if full and rows.terms >= MANY_TERMS and rows.mapper is on_threads:
        return _one_group_at_a_time(rows, labels, progress)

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
    least = BATCH_CELLS // (rows.dense_terms + 8 * rows.indicators + 64)
    for label in np.unique(labels).tolist():
        for block in rows.selected(labels == label).batches(least):
            with threaded_blas():
                moments = _moments(block, np.arange(len(block.y)), True)
            groups[label] = merge(groups[label], moments) if label in groups else moments
            done += len(block.y)
            if progress:
                progress(done / rows.count)
    return groups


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
        return {int(labels[rows[0]]): _moments(block, rows, full) for rows in members}

    if not block.dense.flags.forc:
        block = replace(block, dense=np.ascontiguousarray(block.dense))
    # Threads share out the rows in the order of their labels, so that few groups are cut in two.
    order = labels.argsort(kind="stable")
    found = labels.take(order)
    starts = ((found[1:] != found[:-1]).nonzero()[0] + 1).tolist()
    spans = spans_by_core(len(labels), block.dense.size)
    return merge_groups(on_threads([partial(of_span, span) for span in spans]))


def _moments(block: Block, rows: Indices, full: bool) -> Moments:
    weight = np.ones(len(rows)) if block.weight is None else block.weight[rows]
    with np.errstate(all="ignore"):
        if block.sparse is None:
            try:
                return _finish(*_dense_products(block.dense, block.y, rows, weight, full), weight)
            except _Irregular:
                pass
        return _irregular_moments(block.take(rows), weight, full)


def _dense_products(
    x: Floats, y: Floats, rows: Indices, weight: Floats, full: bool
) -> tuple[Floats, Floats, Floats]:
    """The origin, products and squares of `[x, y, 1]`, shifted by the heaviest row."""
    heaviest, terms = int(weight.argmax()), x.shape[1]
    origin = np.concatenate([x[rows[heaviest]], y[rows[heaviest]]])
    roots, (source, transposed), y = np.sqrt(weight / weight[heaviest]), by_rows(x), frozen(y)
    width = len(origin) + 1
    chunk = max(CHUNK_CELLS // width, CHUNK_ROWS * min(width // 256 + 1, 4) if full else 8)
    room, total = np.empty(min(chunk, len(rows)) * width), np.empty(0)
    for start in range(0, len(rows), chunk):
        span = slice(start, start + chunk)
        laid = room[: len(rows[span]) * width].reshape((width, -1) if transposed else (-1, width))
        gather(source, transposed, y, rows[span], origin, roots[span], laid)
        z = laid.T if transposed else laid
        product = z.T @ z if full else np.vstack([np.einsum("ij,ij->j", z, z), z[:, terms:].T @ z])
        if len(rows) > chunk and math.isnan(product[-1].sum()):
            raise _Irregular  # at once, and not after all the chunks
        total = np.add(total, product, out=total) if start else product
    return (origin, total, total.diagonal().copy()) if full else (origin, total[1:], total[0])


def _finish(origin: Floats, products: Floats, squares: Floats, weight: Floats) -> Moments:
    if not is_regular(products, squares):
        raise _Irregular
    return Moments(float(weight.sum()), origin, *centre(products, squares))


def _irregular_moments(block: Block, weight: Floats, full: bool) -> Moments:
    """Moments of rows with missing values, sparse terms, or values too extreme to square."""
    dense, dense_terms = block.dense, block.dense.shape[1]
    sparse = sp.csr_array((len(dense), 0)) if block.sparse is None else block.sparse
    terms = dense_terms + sparse.shape[1]
    width = terms + block.y.shape[1]

    missing = np.isnan(dense)
    gaps = np.flatnonzero(missing.any(axis=0))
    if len(gaps) and not full:
        raise MissingValues
    missing = missing[:, gaps]
    fills = dense[np.argmax(~missing * weight[:, None], axis=0), gaps]
    dense[:, gaps] = np.where(missing, np.nan_to_num(fills), dense[:, gaps])

    # A sparse term that is mostly filled needs a shift like a dense one; the others cannot cancel.
    shares = np.repeat(weight / weight.sum(), np.diff(sparse.indptr))
    # With many values a row, a dense product is also the faster one for the commoner terms.
    busy = full and sparse.nnz > BUSY_ROW * len(dense)
    crowded = np.bincount(sparse.indices, shares, sparse.shape[1]) > (0.08 if busy else 0.5)
    x, y = np.hstack([dense, sparse[:, crowded].toarray()]), np.hstack([block.y, missing])
    places = np.r_[:dense_terms, dense_terms + np.flatnonzero(crowded), terms : width + len(gaps)]

    unit = np.zeros(width + len(gaps))
    np.maximum.at(unit, dense_terms + sparse.indices, np.abs(sparse.data))
    unit[places] = np.concatenate([np.abs(x).max(axis=0), np.abs(y).max(axis=0)])
    if not np.isfinite(unit).all():
        raise Unsolvable("A term is infinite. Rescale it.", int(np.isfinite(unit).argmin()))
    unit = np.ldexp(1.0, np.frexp(unit)[1] - 1)
    x /= unit[places[: x.shape[1]]]
    y /= unit[terms:]
    origin = np.zeros(len(unit))
    origin[places], products, squares = _dense_products(x, y, np.arange(len(x)), weight, full)
    if sparse.shape[1]:
        roots = np.sqrt(weight / weight.max())
        values = sparse.data / unit[dense_terms + sparse.indices] * ~crowded[sparse.indices]
        values *= np.repeat(roots, np.diff(sparse.indptr))
        light = sp.csr_array((values, sparse.indices, sparse.indptr), sparse.shape, copy=True)
        light.eliminate_zeros()  # Products would otherwise visit the crowded terms' entries too.
        z = np.hstack([x if full else x[:, :0], y])
        z = np.column_stack([z - origin[places[-z.shape[1] :]], np.ones(len(z))]) * roots[:, None]
        columns = np.append(places, len(unit))
        products, squares = _with_sparse(products, squares, columns, light, z, dense_terms, full)
    mean, deviation, correlation = centre(products, squares)
    return Moments(
        float(weight.sum()), origin * unit, mean * unit, deviation * unit, correlation, gaps
    )


def _with_sparse(
    products: Floats,
    squares: Floats,
    places: Indices,
    light: sp.csr_array,
    z: Floats,
    first: int,
    full: bool,
) -> tuple[Floats, Floats]:
    """Set dense products at `places`, and those of `light`'s terms from column `first` on."""
    width, span = places[-1] + 1, slice(first, first + light.shape[1])
    cross = light.T @ frozen(z)
    all_squares = np.zeros(width)
    all_squares[span] = np.bincount(light.indices, light.data**2, light.shape[1])
    all_squares[places] = squares
    whole = np.zeros((width if full else len(products), width))
    if full:
        pairs = (light.T @ light).tocoo()
        whole[first + pairs.row, first + pairs.col] = pairs.data
        whole[span, places], whole[places, span] = cross, cross.T
        whole[np.ix_(places, places)] = products
    else:
        whole[:, span], whole[:, places] = cross.T, products
    return whole, all_squares
