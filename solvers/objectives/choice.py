"""Which objective a config asks for."""

from solvers.config import FitConfig
from solvers.objectives.least_squares import LeastSquares
from solvers.objectives.objective import Objective
from solvers.objectives.stepwise import Stepwise
from solvers.quadratic.problem import Problem


def objective_for(problem: Problem, config: FitConfig) -> Objective:
    return (Stepwise if config.is_stepwise else LeastSquares)(problem, config)
