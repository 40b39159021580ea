"""The matrix of an additive model's terms, which is never written out."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from solvers.additive.bases import Basis, Hats
from solvers.additive.blocks import Block
from solvers.additive.config import Sample
from solvers.arrays import Floats
from solvers.kernels import additive as kernels
from solvers.kernels.jit import frozen


class Terms:
    """The terms of some products of bases, at a sample's rows."""

    def __init__(self, sample: Sample, products: Sequence[tuple[Basis, ...]]) -> None:
        self.sample = sample
        self._places: dict[Basis, int] = {}
        self.positions = np.zeros((1, len(sample)))  # the first row stands for the constant 1
        self.arrange(products)

    def arrange(self, products: Sequence[tuple[Basis, ...]]) -> None:
        """Stand for other products from now on, and keep the positions that they share."""
        bases = dict.fromkeys(basis for product in products for basis in product)
        if not bases.keys() <= self._places.keys():
            positions = np.zeros((1 + len(bases), len(self.sample)))
            for row, basis in zip(positions[1:], bases, strict=True):
                if basis in self._places:
                    row[:] = self.positions[self._places[basis]]
                else:
                    row[:] = basis.positions(self.sample.features[basis.feature].values)
            self.positions = positions
            self._places = {basis: place for place, basis in enumerate(bases, 1)}
        lines, self.size = [], 0
        for product in products:
            sides = [(self._places[b], len(b), 1 + isinstance(b, Hats)) for b in product]
            first, second = [(0, 1, 1), (0, 1, 1), *sides][-2:]
            lines.append((self.size, *first, *second))
            self.size += first[1] * second[1]
        self.layout = np.array(lines, np.intp).reshape(-1, 7)
        self.spans = [slice(*ends) for ends in pairwise([*self.layout[:, 0].tolist(), self.size])]

    def predict(self, coefficients: Floats) -> Floats:
        return kernels.predict(self.positions, self.layout, frozen(coefficients))

    def correlate(self, residuals: Floats) -> Floats:
        return kernels.correlate(self.positions, self.layout, frozen(residuals), self.size)

    def shares(self) -> list[Floats]:
        """For each product, the part of the rows' weight that each of its terms holds."""
        [sums] = self.correlate(self.sample.weights[None] / self.sample.weights.sum())
        return [sums[span] for span in self.spans]

    def squares(self, product: int) -> Floats:
        """The weighted mean square of each term of one product."""
        line, span = self.layout[[product]], self.spans[product]
        line[0, 0] = 0
        weights = frozen(self.sample.weights / self.sample.weights.sum())
        return kernels.gram(self.positions, line, weights, 0, span.stop - span.start).diagonal()


class Design:
    """Blocks in their coordinates, in which the penalty is diagonal. Outputs are the first axis."""

    def __init__(self, terms: Terms, blocks: list[Block]) -> None:
        self.terms = terms
        self.arrange(blocks)

    def arrange(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self.terms.arrange([block.bases for block in blocks])
        ends = [0, *accumulate(len(block.components) for block in blocks)]
        self.spans, self.size = [slice(*pair) for pair in pairwise(ends)], ends[-1]
        self._parts = list(
            zip([b.shapes for b in blocks], self.terms.spans, self.spans, strict=True)
        )

    def coefficients(self, coordinates: Floats) -> Floats:
        return np.hstack([coordinates[:, span] @ shapes.T for shapes, _, span in self._parts])

    def predict(self, coordinates: Floats) -> Floats:
        return self.terms.predict(self.coefficients(coordinates))

    def correlate(self, residuals: Floats) -> Floats:
        sums = self.terms.correlate(residuals)
        return np.hstack([sums[:, terms] @ shapes for shapes, terms, _ in self._parts])

    def gram(self, weights: Floats, known: Floats | None = None) -> Floats:
        """The weighted cross-products. Those of some leading blocks may be `known`."""
        done = 0 if known is None else len(known)
        first = sum(span.stop <= done for span in self.spans)
        terms = self.terms
        raw = kernels.gram(terms.positions, terms.layout, frozen(weights), first, terms.size)
        origin = terms.spans[first].start
        half = np.zeros((self.size - done, terms.size))
        for shapes, rows, span in self._parts[first:]:
            strip = raw[rows.start - origin : rows.stop - origin, : rows.stop]
            half[span.start - done : span.stop - done, : rows.stop] = shapes.T @ strip
        gram = np.empty((self.size, self.size))
        if known is not None:
            gram[:done, :done] = known
        for shapes, columns, span in self._parts:
            top = max(span.start, done)
            product = half[top - done :, columns] @ shapes
            gram[top:, span], gram[span, top:] = product, product.T
        return gram
