"""Fits Platt's scaling to held-out scores, for any number of classes."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from service.model.calibration import Calibration
from service.model.decision import class_scores
from solvers import Floats, Indices, serial_blas

_MOST_STEPS, _MOST_HALVINGS, _LONGEST_STEP = 100, 40, 10.0
_SETTLED = 1e-12  # the fall in the loss that Newton's next step promises
_CACHED_CELLS = 2**16


def fit_calibration(
    scores: Floats, classes: Indices, weights: Floats | None, sizes: Indices | None = None
) -> Calibration:
    """Finds the slope and shifts of least log loss.

    `classes` holds each row's place among them. For a sample, `sizes` counts each one's rows.
    """
    with serial_blas():
        loss = _LogLoss(class_scores(scores), classes, weights, sizes)
        point = _minimise(loss)
    # Held-out scores of a useless model run against the labels; a negative slope would learn that.
    if not point[0] > 0:
        point = loss.base_rates
    slope = point[0] / loss.unit
    return {"method": "calibration", "slope": slope, "shifts": point[1:] - slope * loss.centre}


def calibration_of_format_1(
    scores: Floats, classes: Indices, weights: Floats | None
) -> Calibration:
    """Fits the calibration that a large classifier in format 1 leaves to its first prediction.

    The sample is the one that it has always had, so that its probabilities stay the same.
    """
    rows, count = np.flatnonzero(~np.isnan(scores).any(axis=1)), max(2, scores.shape[1])
    if len(rows) > (most := max(1_000_000 // count, 20 * count)):
        rows = np.random.default_rng(0).choice(rows, most, replace=False)
    return fit_calibration(scores[rows], classes[rows], None if weights is None else weights[rows])


class _LogLoss:
    """Gives the loss as a function of [slope, *shifts], on scores that are centred and scaled."""

    def __init__(
        self, scores: Floats, classes: Indices, weights: Floats | None, sizes: Indices | None
    ) -> None:
        rows, count = scores.shape
        shares = np.ones(rows) if weights is None else weights / weights.max()
        self._shares = shares = shares / shares.sum()
        self.centre = shares @ scores
        self._scores = scores = scores - self.centre
        self.unit = float(np.sqrt(shares @ np.einsum("ij,ij->i", scores, scores) / count))
        if self.unit < 1e-11:  # The scores differ by rounding alone.
            scores[:], self.unit = 0.0, 1.0
        scores /= self.unit
        # Platt's softened labels keep the slope finite where the classes separate.
        doubt = 1 / ((np.bincount(classes) if sizes is None else sizes)[classes] + 2)
        to_each = shares * doubt / (count - 1)
        to_actual = shares * (1 - doubt) - to_each
        totals = np.bincount(classes, to_actual, count) + to_each.sum()
        mean_score = to_actual @ scores[np.arange(rows), classes] + to_each @ scores.sum(axis=1)
        self._observed = np.append(mean_score, totals)
        self.base_rates = np.append(0.0, np.log(totals))
        self._probabilities = np.empty_like(scores)
        step = _CACHED_CELLS // count
        self._pieces = [slice(start, start + step) for start in range(0, rows, step)]

    def move_to(self, point: Floats) -> float:
        """Returns the loss at a point, from which `newton_step` then starts."""
        total = -point @ self._observed
        for piece in self._pieces:
            logits = np.multiply(self._scores[piece], point[0], out=self._probabilities[piece])
            logits += point[1:]
            highest = logits.max(axis=1, keepdims=True)
            logits -= highest
            sums = np.exp(logits, out=logits).sum(axis=1, keepdims=True)
            logits /= sums
            total += self._shares[piece] @ (highest + np.log(sums))[:, 0]
        return float(total)

    def newton_step(self) -> tuple[Floats, float]:
        """Returns the step, and the fall in the loss that it promises.

        Conjugate gradients find it, since the Hessian itself would cost rows × classes².
        """
        shares, probabilities = self._shares, self._probabilities
        totals = shares @ probabilities
        mean_score, variance, covariances = 0.0, 0.0, np.zeros(len(totals))
        for piece in self._pieces:
            means = np.einsum("ij,ij->i", probabilities[piece], self._scores[piece])
            gaps = self._scores[piece] - means[:, None]
            weighted = gaps * probabilities[piece]
            mean_score += shares[piece] @ means
            variance += shares[piece] @ np.einsum("ij,ij->i", weighted, gaps)
            covariances += shares[piece] @ weighted

        def times_hessian(step: Floats) -> Floats:
            shifts = totals * step[1:]
            for piece in self._pieces:
                shifts -= (shares[piece] * (probabilities[piece] @ step[1:])) @ probabilities[piece]
            slope = variance * step[0] + covariances @ step[1:]
            return np.append(slope, shifts + covariances * step[0]) + 1e-12 * step

        gradient = np.append(mean_score, totals) - self._observed
        diagonal, shape = np.append(variance, totals) + 1e-12, (len(gradient),) * 2
        hessian = LinearOperator(shape, times_hessian, dtype=float)
        scaling = LinearOperator(shape, lambda step: step / diagonal, dtype=float)
        step = cg(hessian, -gradient, rtol=1e-2, atol=1e-14, maxiter=100, M=scaling)[0]
        return step, float(-gradient @ step / 2)


def _minimise(loss: _LogLoss) -> Floats:
    """Runs Newton's method, and halves each step until the loss falls."""
    point = loss.base_rates
    value = loss.move_to(point)
    for _ in range(_MOST_STEPS):
        step, promised = loss.newton_step()
        if promised < _SETTLED:
            return point + step if promised > 0 else point
        step *= min(1.0, max(_LONGEST_STEP, abs(point).max()) / abs(step).max())
        for _ in range(_MOST_HALVINGS):
            if (reached := loss.move_to(point + step)) < value + _SETTLED:
                break
            step /= 2
        else:
            break
        point, value = point + step, reached
    return point
