"""From a chosen point to a finished fit, with its path in the data's units."""

from dataclasses import replace

import numpy as np

from solvers.config import FitConfig
from solvers.errors import Unsolvable
from solvers.objectives.objective import Objective
from solvers.quadratic.path import ScaledPath
from solvers.results import Fit, Path
from solvers.selection.candidates import Candidates


def finish(objective: Objective, found: Candidates, point: int, path_limit: float) -> Fit:
    fit = objective.fit_at(found.path, point, found.l1_ratio, found.relax)
    if not (np.isfinite(fit.coefficients).all() and np.isfinite(fit.intercepts).all()):
        raise Unsolvable(
            "A coefficient is too large to represent. Rescale the target or the features."
        )
    if found.curve is None and not objective.config.is_stepwise:
        return fit
    path, problem = None, objective.problem
    if not objective.certifies_cheaply and path_limit < np.inf:
        path_limit = -1
    if len(found.path.alphas) * problem.outputs * found.path.breadth <= path_limit:
        certified = objective.certified(found.path, found.l1_ratio)
        path = finished_path(objective, certified).through(fit, point)
        error = path.errors[point]
    else:
        chosen = found.path.take(slice(point, point + 1)).solved(problem, objective.config)
        error = objective.loss(chosen)[0]
    return replace(
        fit,
        path=path,
        path_alphas=found.path.alphas,
        selected=point,
        curve=found.curve,
        error=float(error),
        on_edge=_on_edge(objective.config, found),
    )


def finished_path(objective: Objective, path: ScaledPath) -> Path:
    """Puts a certified path in the data's units, with its errors and its events."""
    assert path.kkt_residuals is not None
    residuals, used = path.kkt_residuals, path.b.any(axis=(0, 1))
    if not used.all():
        path = replace(path, terms=path.terms[used], b=path.b[:, :, used])
    coefficients = objective.in_data_units(path.terms, path.b)
    intercepts, errors = objective.intercepts_at_zero(path, coefficients), objective.loss(path)
    return Path(path.alphas, path.terms, coefficients, intercepts, errors, residuals, _events(path))


def _on_edge(config: FitConfig, found: Candidates) -> bool:
    if found.curve is None or config.is_stepwise or isinstance(config.alphas, int):
        return False
    ends = {min(config.alphas), max(config.alphas)}
    return len(ends) == 2 and found.path.alphas[found.errors.argmin()] in ends


def _events(path: ScaledPath) -> tuple[tuple[int, bool], ...]:
    """Between two points, terms enter in the order of the size that they reach, and then drop."""
    sizes = np.abs(path.b[:, 0]) if path.b.shape[1] == 1 else np.abs(path.b).max(axis=1)
    active = sizes > 0
    changed = active.copy()
    changed[1:] ^= active[:-1]
    points, places = np.divmod(np.flatnonzero(changed), max(active.shape[1], 1))
    size = sizes[points, places]
    # Rounded, so that tied terms stay in the order of the columns.
    order = np.lexsort((-(size / size.max(initial=1e-300)).astype(np.float32), points))
    return tuple(zip(path.terms[places[order]].tolist(), (size[order] > 0).tolist(), strict=True))
