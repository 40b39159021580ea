"""Which sampling theory an unpenalised fit has."""

from collections.abc import Callable

from solvers.config import FitConfig
from solvers.data.rows import Rows
from solvers.inference.cox import CoxSampling
from solvers.inference.least_squares import LeastSquaresSampling
from solvers.inference.m_estimators import HuberSampling, QuantileSampling
from solvers.inference.multinomial import MultinomialSampling
from solvers.inference.reweighted import ReweightedSampling
from solvers.inference.sampling import Sampling
from solvers.results import Fit

_SPECIAL: dict[str, Callable[[Rows, FitConfig, Fit], Sampling]] = {
    "multinomial": MultinomialSampling,
    "cox": CoxSampling,
    "huber": HuberSampling,
    "quantile": QuantileSampling,
}


def sampling_of(rows: Rows, config: FitConfig, fit: Fit) -> Sampling:
    if config.family is None:
        return LeastSquaresSampling(rows, config, fit)
    return _SPECIAL.get(config.family.name, ReweightedSampling)(rows, config, fit)
