"""Chooses each component's penalty by its marginal likelihood.

The updates are those of Fellner and Schall (Wood and Fasiolo, 2017). A weak hyperprior draws like
components towards one variance, since a small table cannot tell many variances apart.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from solvers.additive.blocks import Block, Component
from solvers.additive.design import Design
from solvers.additive.likelihood import Likelihood
from solvers.arrays import Floats, Mask

POOLING, PAIR_POOLING = 2.0, 6.0  # the hyperprior's weight, in degrees of freedom
LEAST_VARIANCE, LARGEST_VARIANCE = 1e-12, 25.0  # The largest keeps separable classes finite.
FEW_ROWS_A_COMPONENT = 4
SETTLED = 0.05  # the share of the degrees of freedom that an update may still move


def cholesky(gram: Floats, penalties: Floats) -> Floats:
    """The lower factor of the penalised Hessian."""
    hessian = gram.copy().T
    diagonal = np.einsum("ii->i", hessian)
    diagonal += penalties + 1e-13 * diagonal + 1e-12
    factor, failed = lapack.dpotrf(hessian, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The penalised Hessian is not positive definite.")
    return factor


def solve(factor: Floats, right: Floats) -> Floats:
    return lapack.dpotrs(factor, right, lower=True)[0]


class Smoother:
    """A fit under way: its blocks, their coordinates, and the prior variance of each coordinate.

    Each output has its own variances, and is updated with the other outputs held fixed.
    """

    def __init__(self, design: Design, likelihood: Likelihood, variance: float) -> None:
        self.design, self.likelihood = design, likelihood
        shape = (len(likelihood.targets), design.size)
        self.coordinates, self.variances = np.zeros(shape), np.full(shape, variance)
        self.freedom = np.zeros(shape)  # each coordinate's effective degrees of freedom
        self.eta: Floats = np.zeros(likelihood.targets.shape)
        self.dispersion = self._dispersion(likelihood.pearson(self.eta), 0.0)
        self.grams: dict[int, Floats] = {}
        self._index()

    @property
    def penalties(self) -> Floats:
        penalties = self.dispersion / self.variances
        penalties[:, 0] = 0.0  # the intercept
        return penalties

    def coefficients(self) -> Floats:
        """Those of the terms, in the target's units. They sum to zero over any classes."""
        likelihood = self.likelihood
        coefficients = self.design.coefficients(self.coordinates) * likelihood.scale
        coefficients[:, 0] += likelihood.centre
        return coefficients - coefficients.mean(axis=0) if likelihood.is_coupled else coefficients

    def add(self, blocks: list[Block], variances: Floats) -> None:
        self.design.arrange(self.design.blocks + blocks)
        added = np.repeat(variances, [len(block.components) for block in blocks])
        added = np.tile(added, (len(self.eta), 1))
        self.variances = np.hstack([self.variances, added])
        self.coordinates = np.hstack([self.coordinates, 0 * added])
        self.freedom = np.hstack([self.freedom, 0 * added])
        self._index()

    def component_freedom(self) -> Floats:
        """For each coordinate, the degrees of freedom of its whole component."""
        return self._by_group(self.freedom)[:, self._groups]

    def covariances(self) -> list[Floats]:
        """Each output's posterior covariance."""
        covariances = []
        for output, penalties in enumerate(self.penalties):
            lower = lapack.dpotri(cholesky(self.grams[output], penalties), True, True)[0]
            lower += np.tril(lower, -1).T
            lower *= self.dispersion
            covariances.append(lower)
        return covariances

    def keep(self, kept: Mask, coordinates: Floats) -> None:
        """Go on with only some of the coordinates, from the values given."""
        blocks = [
            replace(block, shapes=block.shapes[:, here], components=block.components[here])
            for block, span in zip(self.design.blocks, self.design.spans, strict=True)
            if (here := kept[span]).any()
        ]
        self.design.arrange(blocks)
        self.coordinates, self.variances = coordinates[:, kept], self.variances[:, kept]
        self.freedom = self.freedom[:, kept]
        self.grams = {output: gram[kept][:, kept] for output, gram in self.grams.items()}
        self.eta = self.design.predict(self.coordinates)
        self._index()

    def smooth(self, steps: int, updates: int) -> None:
        """Take Newton steps, with up to `updates` of the variances on each one's quadratic."""
        for _ in range(steps):
            for output in range(len(self.eta)):
                self._step(output, updates)
            if self.likelihood.family is not None:
                self.likelihood.update_theta(self.eta)
                pearson = self.likelihood.pearson(self.eta)
                self.dispersion = self._dispersion(pearson, self.freedom.sum())

    def gram(self, output: int, curvature: Floats) -> Floats:
        """Under squared error the curvature never changes, so only new blocks cost a pass."""
        known = self.grams.get(output) if self.likelihood.family is None else None
        if known is None or len(known) < self.design.size:
            self.grams[output] = self.design.gram(curvature, known)
        return self.grams[output]

    def move(self, step: Floats, outputs: slice = slice(None)) -> None:
        """Go along a step, halved until the penalised loss does not rise."""
        penalties, change = self.penalties, self.design.predict(step)

        def objective(coordinates: Floats, eta: Floats) -> float:
            return self.likelihood.loss(eta) + (penalties * coordinates**2).sum() / 2

        start = objective(self.coordinates, self.eta)
        for length in 0.5 ** np.arange(30):
            coordinates, eta = self.coordinates.copy(), self.eta.copy()
            coordinates[outputs] += length * step
            eta[outputs] += length * change
            if objective(coordinates, eta) <= start + 1e-12 * abs(start):
                self.coordinates, self.eta = coordinates, eta
                return

    def _step(self, output: int, updates: int) -> None:
        scores, curvature = self.likelihood.derivatives(self.eta)
        gram = self.gram(output, curvature[output])
        [gradient] = self.design.correlate(scores[output, None])
        start = self.coordinates[output]
        right = gram @ start - gradient
        squares = self.likelihood.pearson(self.eta) if self.likelihood.family is None else None
        for remaining in reversed(range(updates)):
            penalties = self.penalties[output]
            factor = cholesky(gram, penalties)
            solution = solve(factor, right)
            inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
            freedom = np.maximum(1 - penalties * np.einsum("ij,ij->j", inverse, inverse), 0.0)
            moved = np.abs(self._by_group(freedom - self.freedom[output])).sum()
            self.freedom[output] = freedom
            if not remaining or moved < SETTLED * freedom.sum():
                break
            if squares is not None:
                step = solution - start
                fitted = squares + step @ (2 * gradient + gram @ step)
                self.dispersion = self._dispersion(fitted, freedom.sum())
            self.variances[output] = self._updated_variances(solution, freedom)
        self.move((solution - start)[None], slice(output, output + 1))

    def _updated_variances(self, solution: Floats, freedom: Floats) -> Floats:
        squares, freedom = self._by_group(solution**2), self._by_group(freedom)
        kinds, votes = self._kinds, np.minimum(freedom, 1) + 1e-12
        if len(kinds) * FEW_ROWS_A_COMPONENT > self.eta.shape[1]:
            pooled = np.bincount(kinds, squares)[kinds] / np.bincount(kinds, freedom + 1e-12)[kinds]
        else:
            # A geometric mean lets no strong effect loosen the others. It would starve a wide
            # table, whose effects are all weak.
            logs = np.bincount(kinds, votes * np.log(squares / (freedom + 1e-12) + LEAST_VARIANCE))
            pooled = np.exp(logs[kinds] / np.bincount(kinds, votes)[kinds])
        pooling = np.where(kinds == Component.PAIR, PAIR_POOLING, POOLING)
        variances = (squares + pooling * pooled) / (freedom + pooling)
        return variances.clip(LEAST_VARIANCE, LARGEST_VARIANCE)[self._groups]

    def _dispersion(self, pearson: float | None, freedom: float) -> float:
        if pearson is None:
            return 1.0
        residual_freedom = max(self.eta.shape[1] - freedom, 1.0)
        return max(pearson / residual_freedom, self.likelihood.least_dispersion)

    def _index(self) -> None:
        """Number the groups of coordinates that share a variance: one a component of a block."""
        blocks = self.design.blocks
        keys = np.concatenate([at * len(Component) + b.components for at, b in enumerate(blocks)])
        keys, self._starts, self._groups = np.unique(keys, return_index=True, return_inverse=True)
        self._kinds = keys % len(Component)

    def _by_group(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts, axis=-1)
