"""Chooses the bins of a column from its training values, and names them."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from solvers import Floats, Indices

# Every histogram has this many slots, so that those of all the columns make one array.
SLOTS = 32
UNSEEN_SLOT, MISSING_SLOT = SLOTS - 2, SLOTS - 1
MOST_EDGES = SLOTS - 3

_DECILES = np.arange(1, 10) / 10
_COMMON = 0.05  # A value that this share of the rows hold has a bin to itself.
_FEWEST_COMMON = 30  # Among many levels, one that fewer rows hold may lead by mere chance.
_MOST_LEVELS, _GROUPS = 20, 8


def edges_of(values: Floats) -> Floats:
    """Cuts at the deciles, and on both sides of a common value. Unused edges are infinite."""
    ordered = np.sort(values[np.isfinite(values)])
    edges = np.full(MOST_EDGES, np.inf)
    if not len(ordered):
        return edges
    cuts = np.unique(ordered[(_DECILES * (len(ordered) - 1)).astype(int)])
    starts, ends = ordered.searchsorted(cuts), ordered.searchsorted(cuts, "right")
    padded = np.concatenate([[-np.inf], ordered, [np.inf]])
    below, above = cuts / 2 + padded[starts] / 2, cuts / 2 + padded[ends + 1] / 2
    common = ends - starts >= max(2, _COMMON * len(ordered))
    margin = _margin(cuts)
    above = np.where(common, np.minimum(above, cuts + margin), above)
    below = np.minimum(np.maximum(below, cuts - margin), np.nextafter(cuts, -np.inf))
    found = np.unique([*above, *below[common]])
    edges[: len(found)] = found
    return edges


def number_slots(values: Floats, edges: Floats) -> Indices:
    """Finds the slot of each of the (columns, rows) values."""
    slots = np.zeros(values.shape, np.uint8)
    for edge in edges.T[: np.isfinite(edges).sum(axis=1).max(initial=0), :, None]:
        slots += (values > edge).view(np.uint8)
    slots[np.isnan(values)] = MISSING_SLOT
    return slots


def level_slots(counts: Indices, has_missing: bool) -> Indices:
    """Gives each level's slot, and last that of an unseen level.

    Where levels are many, only the common ones get a slot each. The rest are grouped without regard
    to their counts, since those that lead one sample by chance would not lead the next.
    """
    slots = np.arange(len(counts))
    if len(counts) > _MOST_LEVELS:
        common = counts >= max(_FEWEST_COMMON, _COMMON * counts.sum())
        slots = np.where(common, common.cumsum() - 1, common.sum() + slots % _GROUPS)
    if has_missing:
        slots[-1] = MISSING_SLOT
    return np.append(slots, UNSEEN_SLOT).astype(np.uint8)


def number_labels(edges: Floats, written: Callable[[float, int], str]) -> dict[int, str]:
    """Names each slot, with as many digits as it takes. A common value's bin has just its name."""
    ends = edges[np.isfinite(edges)]
    if not len(ends):
        return {0: "any value"}
    middles = ends[:-1] / 2 + ends[1:] / 2
    for slot in np.flatnonzero(ends[1:] - middles <= 1.01 * _margin(middles)):
        ends[slot : slot + 2] = middles[slot]
    for digits in range(4, 16):
        words = [written(end, digits) for end in ends]
        if len(set(words)) == len(set(ends)):
            break
    between = [low if low == high else f"{low} to {high}" for low, high in pairwise(words)]
    return dict(enumerate([f"under {words[0]}", *between, f"over {words[-1]}"]))


def level_labels(slots: Indices, levels: list[str]) -> dict[int, str]:
    used, firsts, sizes = np.unique(slots[:-1], return_index=True, return_counts=True)
    return {
        int(slot): levels[first] + (f" and {size - 1:,} more" if size > 1 else "")
        for slot, first, size in zip(used, firsts, sizes, strict=True)
    }


def _margin(values: Floats) -> Floats:
    """Two values count as equal within this margin, which allows for rounding to 32 bits."""
    return np.maximum(1e-6 * abs(values), 1e-12)
