"""Every point of every path meets its optimality conditions, on awkward data too."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from solvers.config import FitConfig
from solvers.data.rows import rows_of
from solvers.fitting import fit, fit_path
from solvers.quadratic import lanczos
from solvers.quadratic.fold_problems import make_problems
from solvers.quadratic.subproblem import subproblems_of
from tests.solvers.oracles import correlated, kkt_residual, rows_of_path

SHAPES = [(60, 8), (12, 30), (5, 3), (90, 70), (25, 420)]


@st.composite
def tables(draw):
    seed, (rows, terms) = draw(st.integers(0, 10**6)), draw(st.sampled_from(SHAPES))
    random = np.random.default_rng(seed)
    x, y = correlated(seed, rows, terms, noise=draw(st.sampled_from([0.0, 1.0])))
    if draw(st.booleans()):  # Few distinct values make ties.
        x, y = np.sign(x), np.round(y)
    if draw(st.booleans()):
        x[:, 1], x[:, -1] = -x[:, 0], 0.1
    if draw(st.booleans()) and terms > 5:
        x[:, 4] = x[:, 2] + x[:, 3]
    if draw(st.booleans()):
        x *= 10.0 ** random.integers(-3, 4, terms)
    weight = random.uniform(0.1, 3, rows) * draw(st.sampled_from([1e-12, 1, 1e12]))
    return (
        np.asarray(x, order=draw(st.sampled_from("CF"))),
        y,
        draw(st.sampled_from([None, weight])),
    )


@st.composite
def recipes(draw, terms, solver):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    options = {"standardize": draw(st.booleans()), "intercept": draw(st.booleans())}
    bounds = draw(st.sampled_from(["none", "none", "positive"] + ["box"] * (solver != "lars")))
    if bounds == "positive":
        options["lower"] = np.zeros(terms)
    if bounds == "box":
        options["lower"] = random.choice([-np.inf, -0.3, 0, 0.01], terms, p=[0.5, 0.3, 0.15, 0.05])
        options["upper"] = random.choice([np.inf, 0.2], terms)
    if draw(st.booleans()):
        options["penalty_factors"] = random.uniform(0.5, 2, terms) * (np.arange(terms) != 2)
    method = draw(st.sampled_from(["elastic-net"] * 3 + ["ridge"] * (solver == "auto")))
    ratio = draw(st.sampled_from([1.0, 1.0, 0.5, 0.05]))
    seed = draw(st.sampled_from([None, 3]))
    return FitConfig(method, 20, (ratio,), solver=solver, shuffle_seed=seed, **options)


def assert_optimal_path(x, y, weight, config, stored=None):
    path = fit_path(rows_of(x if stored is None else stored, y, weight), config)
    points = zip(path.alphas, rows_of_path(path, x.shape[1]), strict=True)
    assert max(kkt_residual(x, y, config, alpha, b, weight) for alpha, b in points) <= 1e-9
    assert path.kkt_residuals.max() <= 1e-9


@pytest.mark.parametrize(
    ("solver", "examples"), [("auto", 150), ("lars", 40), ("coordinate-descent", 25)]
)
def test_every_point_of_a_path_is_optimal(solver, examples):
    @settings(max_examples=examples, derandomize=True, deadline=None, database=None)
    @given(st.data())
    def check(data):
        x, y, weight = data.draw(tables())
        assert_optimal_path(x, y, weight, data.draw(recipes(x.shape[1], solver)))

    check()


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_a_single_fit_is_optimal_at_any_alpha(data):
    x, y, weight = data.draw(tables())
    drawn = data.draw(recipes(x.shape[1], "auto"))
    alpha = data.draw(st.sampled_from([0.0, 1e-300, 1e-12, 1e-5, 0.1, 1e6, 1e280]))
    method = data.draw(st.sampled_from([drawn.method, "ols"]))
    config = FitConfig(**{**vars(drawn), "alphas": (alpha,), "method": method})
    model = fit(rows_of(x, y, weight), config)
    assert kkt_residual(x, y, config, model.alpha, model.coefficients[0], weight) <= 1e-9
    assert model.converged


@pytest.mark.parametrize("weight", [1e-12, 1.0])
@pytest.mark.parametrize("shape", [(60, 8), (25, 420)])
def test_a_penalty_past_the_range_of_floats_leaves_nothing_of_any_coefficient(shape, weight):
    x, y = correlated(0, *shape)
    x *= 10.0 ** (np.arange(shape[1]) % 7 - 3)
    rows = rows_of(x, y, np.full(len(y), weight))
    model = fit(rows, FitConfig("ridge", (1e300,), standardize=False))
    assert np.abs(model.coefficients).max() < 1e-280
    assert model.intercepts[0] == pytest.approx(y.mean(), rel=1e-14)


@pytest.mark.parametrize(
    ("method", "rows"),
    [("elastic-net", 300), ("elastic-net", 1600), ("ridge", 300), ("ridge", 4100)],
)
def test_sparse_paths_are_optimal(method, rows):
    random = np.random.default_rng(0)
    x = sp.random_array((rows, 2600), density=3 / rows, rng=random).toarray()
    x[:, 0], x[:, 1] = 1.7e9 + random.standard_normal(rows), 0.1
    y = (
        x[:, 2:40] @ random.standard_normal(38)
        + 0.1 * (x[:, 0] - 1.7e9)
        + 0.05 * random.standard_normal(rows)
    )
    config = FitConfig(method, 8 if method == "ridge" else 4)
    assert_optimal_path(x, y, random.uniform(0.5, 2, rows), config, sp.csr_array(x))


def test_the_oracle_rejects_a_slightly_wrong_answer():
    x, y = correlated(0, 60, 8)
    config = FitConfig("elastic-net", (0.1,))
    b = fit(rows_of(x, y), config).coefficients[0]
    assert kkt_residual(x, y, config, 0.1, b * (1 + 1e-7)) > 1e-9


@pytest.mark.parametrize("solver", ["auto", "coordinate-descent", "lars"])
def test_a_cap_on_iterations_is_reported_with_its_true_residual(solver):
    x, y = correlated(1, 80, 40)
    config = FitConfig("elastic-net", (1e-3,), solver=solver, max_iter=1)
    model = fit(rows_of(x, y), config)
    assert not model.converged
    assert model.kkt_residual == pytest.approx(
        kkt_residual(x, y, config, 1e-3, model.coefficients[0])
    )


def test_lanczos_alone_solves_every_alpha_of_a_sparse_ridge_path():
    random = np.random.default_rng(1)
    x = sp.random_array((400, 2600), density=0.004, rng=random, format="csr")
    y, alphas = random.standard_normal(400), np.geomspace(1e4, 1, 10)
    config = FitConfig("ridge", tuple(alphas), penalty_factors=random.uniform(0.5, 2, 2600))
    problem = make_problems(rows_of(x, y), config).whole
    [subproblem] = subproblems_of(problem, config, alphas, 0.0)
    assert lanczos.applies(subproblem)
    b = lanczos.ridge_path(subproblem, 1e-10 * subproblem.gradient_scale)
    assert subproblem.kkt_residuals(b, subproblem.linear - problem.product(b)).max() < 1e-9
