"""Which objective a config asks for."""

from solvers.config import FitConfig
from solvers.objectives.least_squares import LeastSquares
from solvers.objectives.objective import Objective
from solvers.objectives.proximal_newton import ProximalNewton
from solvers.objectives.stepwise import Stepwise
from solvers.objectives.tall_newton import TallProximalNewton
from solvers.quadratic.layouts import is_streamed
from solvers.quadratic.problem import GramProblem, Problem


def objective_for(problem: Problem, config: FitConfig) -> Objective:
    if config.family:
        tall = isinstance(problem, GramProblem) and is_streamed(problem.rows(), config.family)
        return (TallProximalNewton if tall else ProximalNewton)(problem, config)
    return (Stepwise if config.is_stepwise else LeastSquares)(problem, config)
