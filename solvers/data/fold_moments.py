"""The moments of each fold's training rows, merged from those of the other folds."""

import threading
from collections import OrderedDict
from functools import reduce

from solvers.arrays import Indices
from solvers.data.accumulation import Groups, group_moments
from solvers.data.moments import Moments, merge
from solvers.data.rows import Rows


class FoldMoments:
    """Moments of labelled groups of rows, arranged as a binary tree over the labels.

    A training set is a merge and never a subtraction, which keeps a constant term constant. Folds
    that are neighbours share most of their merges, so memory grows with the log of their number.

    `kept` holds one entry for each `bundle` consecutive labels. Smaller groups are read again.
    """

    def __init__(
        self, rows: Rows, labels: Indices | None, kept: Groups, bundle: int, count: int
    ) -> None:
        self._rows, self._labels, self._kept = rows, labels, kept
        self._bundle, self._count = bundle, count
        self._depth = (count - 1).bit_length()
        self._recent: OrderedDict[tuple[int, int], Moments | None] = OrderedDict()
        self._lock = threading.Lock()

    def whole(self) -> Moments:
        return self._span(0, self._count)

    def held_out(self, label: int) -> Moments | None:
        """Gives the moments of one group, if they were kept."""
        return self._kept[label] if self._bundle == 1 else None

    def training(self, label: int, forward: bool) -> Moments:
        """Gives the moments of all other groups, or with `forward` of the earlier ones."""
        with self._lock:
            moments = self._outside(label, 0, forward)
        assert moments is not None
        return moments

    def _outside(self, node: int, level: int, forward: bool) -> Moments | None:
        """Gives the moments outside a node of the tree, which spans `2**level` labels."""
        if level == self._depth:
            return None
        if (node, level) in self._recent:
            self._recent.move_to_end((node, level))
            return self._recent[node, level]
        moments = self._outside(node >> 1, level + 1, forward)
        start = (node ^ 1) << level
        if start < self._count and not (forward and node ^ 1 > node):
            sibling = self._span(start, min(start + (1 << level), self._count))
            moments = sibling if moments is None else merge(moments, sibling)
        if level:
            self._recent[node, level] = moments
            if len(self._recent) > self._depth:
                self._recent.popitem(last=False)
        return moments

    def _span(self, start: int, stop: int) -> Moments:
        if start % self._bundle == 0 and (stop % self._bundle == 0 or stop == self._count):
            bundles = range(start // self._bundle, -(-stop // self._bundle))
            return reduce(merge, (self._kept[bundle] for bundle in bundles))
        assert self._labels is not None
        chosen = self._rows.selected((start <= self._labels) & (self._labels < stop))
        return group_moments(chosen, None, full=True)[0]
