"""Link functions, which take a mean to its linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from solvers.arrays import Floats


@dataclass(frozen=True)
class Link:
    """Both functions take arrays whose last axis runs over the outputs."""

    name: str
    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]


def _softmax(eta: Floats) -> Floats:
    return special.softmax(eta, axis=-1)


IDENTITY = Link("identity", np.asarray, np.asarray)
LOG = Link("log", np.log, np.exp)
LOGIT = Link("logit", special.logit, special.expit)
SOFTMAX = Link("softmax", np.log, _softmax)
