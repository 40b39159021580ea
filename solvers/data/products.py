"""The moments of some rows of one block, from the products of its columns."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from solvers.arrays import Floats, Indices, Mask, take_rows
from solvers.data.moments import Moments
from solvers.data.rows import Block
from solvers.errors import Unsolvable
from solvers.kernels.jit import by_rows, frozen
from solvers.kernels.moments import centre, gather, is_regular

CHUNK_CELLS = 2**16  # gathered at a time: few enough to be in cache for the product
CHUNK_ROWS = 1024  # at least, and more as a product widens, since each must then be added up
PEEK_ROWS = 256  # searched for a gap, before any work is spent on sparse terms
BUSY_ROW = 24  # sparse values


class MissingValues(Exception):
    """The rows hold NaN, which only full moments can impute."""


class Products(NamedTuple):
    """These are the weighted sums of products of `[terms, outputs, 1]`, less an origin."""

    origin: Floats  # a dense column's value in the heaviest row, and 0 for a sparse column
    products: Floats  # a row for every column if full, and else for the outputs and the 1
    squares: Floats


def moments_of(block: Block, rows: Indices, full: bool) -> Moments:
    """Gives the moments of the rows. Unless `full`, terms are correlated with the outputs alone."""
    weight = np.ones(len(rows)) if block.weight is None else block.weight[rows]
    with np.errstate(all="ignore"):
        if block.sparse is None or not np.isnan(take_rows(block.dense, rows[:PEEK_ROWS])).any():
            origin, products, squares = _products(block, rows, weight, full)
            if is_regular(products, squares):
                return Moments(float(weight.sum()), origin, *centre(products, squares))
            del products
        block = block.take(rows)
        missing = np.isnan(block.dense)
        if not missing.any():
            return _rescaled_moments(block, full)
        if not full:
            raise MissingValues
        return _moments_with_gaps(block, missing)


def _moments_with_gaps(block: Block, missing: Mask) -> Moments:
    """Fills each gap in place with the heaviest value present, and adds indicators as outputs."""
    gaps = np.flatnonzero(missing.any(axis=0))
    missing, dense = missing[:, gaps], block.dense
    present = ~missing if block.weight is None else ~missing * block.weight[:, None]
    rows, columns = missing.nonzero()
    dense[rows, gaps[columns]] = np.nan_to_num(dense[present.argmax(axis=0), gaps])[columns]
    filled = replace(block, y=np.hstack([block.y, missing]))
    return replace(moments_of(filled, np.arange(len(dense)), True), gaps=gaps)


def _rescaled_moments(block: Block, full: bool) -> Moments:
    """Divides each column by a power of two, since some values are too extreme to square."""
    dense, sparse, weight = block.dense, block.sparse, block.weights
    largest = np.zeros(0 if sparse is None else sparse.shape[1])
    if sparse is not None:
        np.maximum.at(largest, sparse.indices, np.abs(sparse.data))
    largest = np.concatenate([np.abs(dense).max(axis=0), largest, np.abs(block.y).max(axis=0)])
    if not np.isfinite(largest).all():
        raise Unsolvable("A term is infinite. Rescale it.", int(np.isfinite(largest).argmin()))
    unit = np.ldexp(1.0, np.frexp(largest)[1] - 1)
    if sparse is not None:
        sparse = _with_values(sparse, sparse.data / unit[dense.shape[1] + sparse.indices])
    scaled = Block(
        dense / unit[: dense.shape[1]], block.y / unit[-block.y.shape[1] :], None, sparse
    )
    origin, products, squares = _products(scaled, np.arange(len(weight)), weight, full)
    mean, deviation, correlation = centre(products, squares)
    return Moments(float(weight.sum()), origin * unit, mean * unit, deviation * unit, correlation)


def _products(block: Block, rows: Indices, weight: Floats, full: bool) -> Products:
    if block.sparse is None:
        return _dense_products(block.dense, block.y, rows, weight, full)[0]
    x, y, sparse = block.dense, block.y, block.sparse[rows]
    first, terms, counts = x.shape[1], x.shape[1] + sparse.shape[1], np.diff(sparse.indptr)
    # A sparse term that is mostly filled needs a shift like a dense one; the others cannot cancel.
    filled = np.bincount(sparse.indices, np.repeat(weight / weight.sum(), counts), sparse.shape[1])
    # With many values a row, a dense product is also the faster one for the commoner terms.
    crowded = filled > (0.08 if full and sparse.nnz > BUSY_ROW * len(rows) else 0.5)
    light = sparse
    if crowded.any():
        x, y = np.hstack([take_rows(x, rows), sparse[:, crowded].toarray()]), y[rows]
        rows, light = np.arange(len(rows)), sparse[:, ~crowded]
    roots = np.repeat(np.sqrt(weight / weight.max()), np.diff(light.indptr))
    light = _with_values(light, light.data * roots)
    dense, cross = _dense_products(x, y, rows, weight, full, light)

    width = terms + y.shape[1] + 1
    heavy_at = np.r_[:first, first + np.flatnonzero(crowded), terms:width]
    light_at = first + np.flatnonzero(~crowded)
    origin, squares = np.zeros(width - 1), np.zeros(width)
    origin[heavy_at[:-1]], squares[heavy_at] = dense.origin, dense.squares
    squares[light_at] = np.bincount(light.indices, light.data**2, light.shape[1])
    products = np.zeros((width if full else len(dense.products), width))
    if full:
        pairs = (light.T @ light).tocoo()
        products[light_at[pairs.row], light_at[pairs.col]] = pairs.data
        products[np.ix_(light_at, heavy_at)], products[np.ix_(heavy_at, light_at)] = cross, cross.T
        products[np.ix_(heavy_at, heavy_at)] = dense.products
    else:
        products[:, light_at], products[:, heavy_at] = cross.T, dense.products
    return Products(origin, products, squares)


def _dense_products(
    x: Floats,
    y: Floats,
    rows: Indices,
    weight: Floats,
    full: bool,
    light: sp.csr_array | None = None,
) -> tuple[Products, Floats]:
    """Gives the products of `[x, y, 1]`, and then those of `light`'s columns with them.

    `light` holds just these rows, each times the root of its weight. A NaN ends the sums early.
    """
    heaviest, terms = int(weight.argmax()), x.shape[1]
    origin = np.concatenate([x[rows[heaviest]], y[rows[heaviest]]])
    roots, (source, transposed), y = np.sqrt(weight / weight[heaviest]), by_rows(x), frozen(y)
    width, light_terms = len(origin) + 1, 0 if light is None else light.shape[1]
    least = CHUNK_ROWS * min(width // 256 + 1, 4) if full else 8
    chunk = max(CHUNK_CELLS // width, least, 2 * light_terms)
    room, total = np.empty(min(chunk, len(rows)) * width), np.empty(0)
    cross = np.zeros((light_terms, width if full else width - terms))
    for start in range(0, len(rows), chunk):
        span = slice(start, start + chunk)
        laid = room[: len(rows[span]) * width].reshape((width, -1) if transposed else (-1, width))
        gather(source, transposed, y, rows[span], origin, roots[span], laid)
        z = laid.T if transposed else laid
        product = z.T @ z if full else np.vstack([np.einsum("ij,ij->j", z, z), z[:, terms:].T @ z])
        total = np.add(total, product, out=total) if start else product
        if light is not None and light.nnz:
            cross += light[span].T @ z[:, -cross.shape[1] :]
        if len(rows) > chunk and math.isnan(product[-1].sum()):
            break
    products, squares = (total, total.diagonal().copy()) if full else (total[1:], total[0])
    return Products(origin, products, squares), cross


def _with_values(matrix: sp.csr_array, values: Floats) -> sp.csr_array:
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
