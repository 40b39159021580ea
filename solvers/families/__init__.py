"""The families, one a file. They need numpy alone, so that serving can use them."""

from solvers.families.binomial import Binomial
from solvers.families.cox import Cox
from solvers.families.family import Family
from solvers.families.gamma import Gamma
from solvers.families.huber import Huber
from solvers.families.multinomial import Multinomial
from solvers.families.negative_binomial import NegativeBinomial
from solvers.families.poisson import Poisson
from solvers.families.quantile import Quantile
from solvers.families.tweedie import Tweedie

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Binomial,
        Multinomial,
        Poisson,
        Gamma,
        Tweedie,
        NegativeBinomial,
        Huber,
        Quantile,
        Cox,
    )
}
