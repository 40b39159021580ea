"""The blocks that a sample's features can give: their main effects, and their likeliest pairs."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from solvers.additive.bases import Basis, Hats, Levels, Missing, Quantiles
from solvers.additive.blocks import INTERCEPT, Block, Margin, main_block, margin, pair_block
from solvers.additive.config import Sample
from solvers.additive.design import Design, Terms
from solvers.additive.smoothing import Smoother
from solvers.arrays import Floats
from solvers.errors import Unsolvable
from solvers.kernels.additive import pair_evidence

# These bound the Gram matrices, and so the time and the memory. Many classes get fewer terms.
MOST_TERMS, MOST_FEATURES, MOST_LEVELS, MOST_KNOTS = 5000, 400, 1500, 128
ALL_KNOTS = 640  # of the curves together
MOST_PAIRED_FEATURES, MOST_PAIRED_LEVELS, MOST_PAIRED_KNOTS, MOST_PAIR_TERMS = 40, 64, 24, 600
LEAST_EVIDENCE = 0.2  # a pair's log Bayes factor, as a share of the log of the number of pairs
VARIANCE_GRID = 4.0 ** np.arange(-1, 6)  # in units of the variance of one coefficient's estimate


def most_terms(outputs: int) -> int:
    return int(MOST_TERMS / max(1.0, outputs / 3) ** 0.5)


class Candidates:
    """More rows get more knots, by powers that the accuracy suite chose."""

    def __init__(self, sample: Sample) -> None:
        features = list(sample.features)
        self._quantiles = {
            at: Quantiles(feature.values)
            for at, feature in enumerate(features)
            if not feature.is_coded
        }
        for at, feature in enumerate(features):
            if feature.kind == "trend":  # A wild date would tilt it, since it is nowhere flat.
                features[at] = replace(feature, values=self._quantiles[at].clip(feature.values))
        self.sample = replace(sample, features=features)
        self._most_terms = most_terms(len(sample.targets))
        self._margins: dict[int, Margin] = {}
        self._tried: set[tuple[int, int]] = set()
        self._pair_size = int(np.clip(0.7 * len(sample) ** 0.5, 10, 64))

    def main_effects(self, residuals: Floats) -> Design:
        """The null model's `residuals` decide among more features than there is room for."""
        rows, features = len(self.sample), self.sample.features
        room = min(20 * rows**0.4, ALL_KNOTS) / max(len(self._quantiles), 1)
        wanted = min(1.3 * rows**0.4, room, MOST_KNOTS)
        # With more features than rows, no curve can be told from a line.
        knots = max(int(wanted), 4) if len(features) < rows else 2
        bases: list[Basis] = []
        for at, feature in enumerate(features):
            if basis := self._basis(at, feature.knots or knots, MOST_LEVELS):
                bases.append(_extended(basis) if feature.kind == "trend" else basis)
            if not feature.is_coded and feature.missing_indicator is not False:
                bases += [Missing(at)] if 0 < np.isnan(feature.values).sum() < rows else []
        terms = Terms(self.sample, [(basis,) for basis in bases])
        shares, blocks = terms.shares(), [INTERCEPT]
        required = [
            bool(feature.missing_indicator if isinstance(basis, Missing) else feature.required)
            for basis in bases
            for feature in [features[basis.feature]]
        ]
        for at in _screened(terms, shares, residuals, required, self._most_terms // 2):
            cyclic = features[bases[at].feature].kind == "cycle"
            blocks.append(main_block(bases[at], shares[at], cyclic, required[at]))
        return Design(terms, blocks)

    def given_pairs(self, fit: Smoother, pairs: tuple[tuple[int, int], ...]) -> list[Block]:
        self._make_margins(fit, sorted({at for pair in pairs for at in pair}), MOST_LEVELS)
        margins = self._margins
        sides = [(margins[a], margins[b]) for a, b in pairs if a in margins and b in margins]
        _check_size(fit.design.terms.size + sum(len(a.basis) * len(b.basis) for a, b in sides))
        return [pair_block(a, b, self._pair_size, required=True) for a, b in sides]

    def best_pairs(self, fit: Smoother, count: int) -> tuple[list[Block], Floats]:
        """The untried pairs that the residuals speak for most, and a prior variance for each."""
        if not self._margins:
            self._tabulate(self._make_margins(fit, self._pairable(fit), MOST_PAIRED_LEVELS))
        margins = list(self._margins.values())
        pairs = [pair for pair in combinations(range(len(margins)), 2) if pair not in self._tried]
        if not pairs:
            return [], np.zeros(0)
        scores, curvature = fit.likelihood.derivatives(fit.eta)
        grid = VARIANCE_GRID * fit.dispersion / curvature.sum(axis=1).mean()
        evidence = np.zeros((len(pairs), len(grid)))
        for score, curved in zip(scores / fit.dispersion, curvature / fit.dispersion, strict=True):
            # Half of a score's variance is as observed, so that a few wild rows win no pair.
            moments = np.column_stack([score, (score**2 + curved) / 2])
            evidence += pair_evidence(*self._tables, np.array(pairs), moments, grid)
        best, room = evidence.max(axis=1), self._most_terms - fit.design.terms.size
        # A small table can afford to try weak pairs, which the folds then judge.
        least = LEAST_EVIDENCE * np.log(1 + len(pairs)) * min(1, len(self.sample) / 10_000)
        blocks, variances = [], []
        for at in np.argsort(-best)[:count]:
            first, second = (margins[side] for side in pairs[at])
            terms = len(first.basis) * len(second.basis)
            if best[at] > least and terms <= min(room, MOST_PAIR_TERMS):
                room -= terms
                self._tried.add(pairs[at])
                blocks.append(pair_block(first, second, self._pair_size))
                variances.append(grid[evidence[at].argmax()])
        return blocks, np.array(variances)

    def _pairable(self, fit: Smoother) -> list[int]:
        """The features with the largest effects. A pair could undo a monotone curve's order."""
        features = self.sample.features
        strength = np.zeros(len(features))
        for block, span in zip(fit.design.blocks[1:], fit.design.spans[1:], strict=True):
            strength[block.bases[0].feature] += (fit.coordinates[:, span] ** 2).sum()
        ranked = [at for at in np.argsort(-strength).tolist() if not features[at].monotone]
        return sorted(ranked[:MOST_PAIRED_FEATURES])

    def _make_margins(self, fit: Smoother, features: list[int], most_levels: int) -> Terms:
        """A curve that needed many degrees of freedom keeps more of its knots in a pair."""
        freedom = np.zeros(len(self.sample.features))
        for block, span in zip(fit.design.blocks[1:], fit.design.spans[1:], strict=True):
            freedom[block.bases[0].feature] += fit.freedom[:, span].sum(axis=1).max()
        least = np.clip(len(self.sample) ** 0.22, 3, 10)
        knots = np.clip(freedom + 2, least, MOST_PAIRED_KNOTS).astype(int)
        found = [
            self._basis(
                at, min(knots[at], self.sample.features[at].knots or MOST_KNOTS), most_levels
            )
            for at in features
        ]
        bases = [basis for basis in found if basis]
        terms = Terms(self.sample, [(basis,) for basis in bases])
        for basis, shares in zip(bases, terms.shares(), strict=True):
            cyclic = self.sample.features[basis.feature].kind == "cycle"
            self._margins[basis.feature] = margin(basis, shares, cyclic)
        return terms

    def _tabulate(self, terms: Terms) -> None:
        """Put each row in the bin of its nearest knot, or in one past the last if it has none."""
        sizes = np.array([side.shapes.shape for side in self._margins.values()], int).reshape(-1, 2)
        width = sizes.max(initial=0) + 1
        shapes = np.zeros((len(sizes), width, width))
        bins = np.empty((len(sizes), len(self.sample)), np.uint8)
        for at, side in enumerate(self._margins.values()):
            shapes[at, : sizes[at, 0], : sizes[at, 1]] = side.shapes
            bins[at] = np.fmin(terms.positions[at + 1] + 0.5, sizes[at, 0])
        self._tables = bins, shapes, sizes

    def _basis(self, at: int, knots: int, most_levels: int) -> Hats | Levels | None:
        """None for a feature that does not vary."""
        feature = self.sample.features[at]
        basis: Hats | Levels
        if feature.is_coded:
            counts = np.bincount(feature.values[~np.isnan(feature.values)].astype(np.intp))
            commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            basis = Levels(at, np.sort(commonest[:most_levels]))
        else:
            basis = Hats(at, self._quantiles[at].knots(knots))
        return basis if len(basis) > 1 else None


def _extended(basis: Basis) -> Hats:
    """A trend gets a further knot at each end, where no row lies to bend it."""
    assert isinstance(basis, Hats)
    first, last = basis.knots[[0, -1]]
    step = (last - first) / 100
    return Hats(basis.feature, np.r_[first - step, basis.knots, last + step], extend=True)


def _screened(
    terms: Terms, shares: list[Floats], residuals: Floats, required: list[bool], room: int
) -> list[int]:
    """The bases that fit within the limits. Where not all do, those that explain most alone."""
    if terms.size <= room and len(shares) <= MOST_FEATURES:
        return list(range(len(shares)))
    squares = (terms.correlate(residuals) ** 2).sum(axis=0) / (residuals**2).sum().clip(1e-300)
    strengths = [
        ((squares[span] / share.clip(1e-300)).sum() - len(share) + 1) / np.sqrt(len(share))
        for span, share in zip(terms.spans, shares, strict=True)
    ]
    kept = [at for at in range(len(shares)) if required[at]]
    size = sum(len(shares[at]) for at in kept)
    _check_size(size)
    for at in np.argsort(strengths)[::-1].tolist():
        if not required[at] and size + len(shares[at]) <= room and len(kept) < MOST_FEATURES:
            kept.append(at)
            size += len(shares[at])
    return sorted(kept)


def _check_size(terms: int) -> None:
    if terms > MOST_TERMS:
        raise Unsolvable(
            f"The curves and pairs asked for make {terms:,} terms, and an additive model holds "
            f"{MOST_TERMS:,}. Name fewer, or give them fewer knots or levels."
        )
