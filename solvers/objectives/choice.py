"""Which objective a config asks for."""

from solvers.config import FitConfig
from solvers.errors import Unsolvable
from solvers.families import Quantile
from solvers.groups.penalty import has_groups
from solvers.objectives.group_least_squares import GroupLeastSquares
from solvers.objectives.least_squares import LeastSquares
from solvers.objectives.objective import Objective
from solvers.objectives.proximal_newton import ProximalNewton
from solvers.objectives.quantile import QuantileRegression
from solvers.objectives.stepwise import Stepwise
from solvers.objectives.tall_newton import TallProximalNewton
from solvers.quadratic.layouts import is_streamed
from solvers.quadratic.problem import GramProblem, Problem


def objective_for(problem: Problem, config: FitConfig) -> Objective:
    if has_groups(config) and (config.is_stepwise or config.solver != "auto"):
        raise Unsolvable("Groups need a lasso or an elastic net with the `auto` solver. Use one.")
    if isinstance(config.family, Quantile):
        return QuantileRegression(problem, config)
    if config.family:
        tall = isinstance(problem, GramProblem) and is_streamed(problem.rows(), config.family)
        return (TallProximalNewton if tall else ProximalNewton)(problem, config)
    if has_groups(config):
        return GroupLeastSquares(problem, config)
    return (Stepwise if config.is_stepwise else LeastSquares)(problem, config)
