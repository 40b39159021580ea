"""Each family's deviance and optimality conditions, from the textbook and not from the solvers."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy import special

from solvers.data.rows import Block, Rows
from solvers.families import FAMILIES

PARAMETERS = {"tweedie": 1.4, "negative-binomial": 2.5, "huber": 0.8}


def family_named(name):
    return FAMILIES[name](PARAMETERS.get(name, 0.0))


@dataclass(frozen=True)
class Sample:
    name: str
    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray | None
    event: np.ndarray | None

    def take(self, rows):
        arrays = (self.x, self.y, self.weight, self.offset, self.event)
        return Sample(self.name, *(None if each is None else each[rows] for each in arrays))

    def filled_from(self, training):
        present = ~np.isnan(training.x) * training.weight[:, None]
        means = (np.nan_to_num(training.x) * present).sum(axis=0) / present.sum(axis=0)
        return replace(self, x=np.where(np.isnan(self.x), means, self.x))

    def rows(self, dense=None, parts=1):
        """The columns from `dense` on are sparse."""
        split = self.x.shape[1] if dense is None else dense
        sparse = None if dense is None else sp.csr_array(self.x[:, split:])
        whole = Block(self.x[:, :split], self.y, self.weight, sparse, self.offset, self.event)
        blocks = [whole.take(rows) for rows in np.array_split(np.arange(len(self.y)), parts)]
        loaders, sizes = [lambda b=b: b for b in blocks], [len(b.y) for b in blocks]
        return Rows(loaders, sizes, split, self.x.shape[1] - split, self.y.shape[1])


def drawn(name, seed, rows, terms, density=1.0):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, terms)) + 0.6 * random.standard_normal((rows, 1))
    if density < 1:  # A term whose few values are all tiny would fling a new row far out.
        x[:, 4:] = (1 + np.abs(x[:, 4:]) / 4) * (random.random((rows, terms - 4)) < density)
    eta = 0.4 * x[:, :4] @ random.standard_normal((4, 3))
    offset = random.normal(0, 0.3, rows) if name != "multinomial" and seed % 2 else None
    mean, event = np.exp(eta[:, 0] + (0 if offset is None else offset)), None
    if name == "multinomial":
        y = np.eye(3)[(2 * eta + random.gumbel(size=eta.shape)).argmax(axis=1)]
    elif name == "cox":
        y, event = np.ceil(8 * random.exponential(1 / mean)), 1.0 * (random.random(rows) < 0.7)
    else:
        y = {
            "binomial": random.random(rows) < mean**2 / (1 + mean**2),
            "gamma": random.gamma(2, mean),
            "tweedie": random.poisson(mean) * random.gamma(2, 50, rows),
            "huber": np.log(mean) + random.standard_t(2, rows),
        }.get(name, random.poisson(2 * mean))
    x = x * 10.0 ** random.integers(-1, 2, terms)
    y = np.asarray(y, float).reshape(rows, -1)
    return Sample(name, x, y, random.uniform(0.3, 2, rows), offset, event)


def deviance_and_gradient(sample, eta):
    """Σw·d, and the gradient of half of it in η, of shape (rows, outputs)."""
    name, y, w, a = sample.name, sample.y, sample.weight[:, None], PARAMETERS.get(sample.name)
    eta = eta + (0 if sample.offset is None else sample.offset[:, None])
    mu = np.exp(eta)
    if name == "cox":
        return _cox(sample, eta[:, 0])
    if name == "binomial":
        half, slope = np.logaddexp(0, eta) - y * eta, special.expit(eta) - y
    elif name == "multinomial":
        half, slope = -y * special.log_softmax(eta, axis=1), special.softmax(eta, axis=1) - y
    elif name == "poisson":
        half, slope = special.xlogy(y, y / mu) - y + mu, mu - y
    elif name == "gamma":
        half, slope = y / mu - np.log(y / mu) - 1, 1 - y / mu
    elif name == "tweedie":
        half = y ** (2 - a) / ((1 - a) * (2 - a)) - y * mu ** (1 - a) / (1 - a)
        half, slope = half + mu ** (2 - a) / (2 - a), (mu - y) * mu ** (1 - a)
    elif name == "negative-binomial":
        half = special.xlogy(y, y / mu) - (y + a) * np.log((y + a) / (mu + a))
        slope = a * (mu - y) / (mu + a)
    else:
        half, slope = special.huber(a, y - eta), np.clip(eta - y, -a, a)
    return 2 * (w * half).sum(), w * slope


def _cox(sample, eta):
    time, w, event = sample.y[:, 0], sample.weight, sample.event > 0
    risk, half, slope = w * np.exp(eta), -(w * eta)[event].sum(), -w * event
    for moment in np.unique(time[event]):
        tied = event & (time == moment)
        for k in range(tied.sum()):
            shares = risk * ((time >= moment) - tied * k / tied.sum())
            half += w[tied].mean() * np.log(shares.sum())
            slope += w[tied].mean() * shares / shares.sum()
    return 2 * half, slope[:, None]


def kkt_residual(sample, config, alpha, coefficients, intercepts, null):
    """Relative to the largest gradient of `null`, the intercepts that fit with no terms."""
    share = sample.weight / sample.weight.sum()
    centred = sample.x - share @ sample.x
    deviation = np.sqrt(share @ centred**2)
    scale = np.where(config.standardize & (deviation > 0), deviation, 1)
    z = (centred if config.intercept else sample.x) / scale

    def downhill(eta):
        slopes = deviance_and_gradient(sample, eta)[1] / sample.weight.sum()
        return -slopes.T @ z, slopes.sum(axis=0)

    ratio, b = config.l1_ratios[0], coefficients * scale
    l1, l2 = (
        (0, alpha / sample.weight.sum())
        if config.method != "elastic-net"
        else (alpha * ratio, alpha * (1 - ratio))
    )
    factors = 1 if config.penalty_factors is None else config.penalty_factors
    slope, drift = downhill(sample.x @ coefficients.T + intercepts)
    slope -= l2 * factors * b
    up = slope - l1 * factors * np.where(b >= 0, 1, -1)
    down = -slope - l1 * factors * np.where(b <= 0, 1, -1)
    if config.lower is not None:
        assert ((config.lower <= coefficients) & (coefficients <= config.upper)).all()
        down[coefficients == config.lower] = up[coefficients == config.upper] = 0
    worst = max(up.max(), down.max(), np.abs(drift).max() * config.intercept)
    return worst / np.abs(downhill(np.tile(null, (len(z), 1)))[0]).max()
