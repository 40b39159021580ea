"""Intervals cover their share of new rows: in each fifth of the predictions, and with gaps."""

import numpy as np
import pandas as pd
import pytest

SPECS = pytest.mark.parametrize(
    "spec", [{"type": "ols"}, {"type": "ridge-cv"}, {"type": "lasso-cv"}], ids=lambda s: s["type"]
)
SPLITS = 6


def covered(model, rows, target="y"):
    """Whether each row's 90% interval holds its target, in the order of the predictions."""
    answer, y = model.predict(rows, interval=0.9), rows[target].to_numpy()
    inside = (answer["lower"] <= y) & (y <= answer["upper"])
    return inside[np.argsort(answer["predictions"], kind="stable")]


def by_fifth(runs):
    return np.mean([[part.mean() for part in np.array_split(run, 5)] for run in runs], axis=0)


def shops(seed, rows=1500, levels=40):
    rng = np.random.default_rng(seed)
    x, z, shop = rng.exponential(size=rows), rng.normal(size=rows), rng.integers(levels, size=rows)
    y = 6 * x + z + 5 * rng.normal(size=levels)[shop] + rng.normal(size=rows)
    return pd.DataFrame({"x": x, "z": z, "shop": [f"s{code}" for code in shop], "y": y})


@SPECS
def test_each_fifth_is_covered_where_the_noise_grows_with_the_prediction(train, spec):
    runs = []
    for seed in range(SPLITS):
        rng = np.random.default_rng(seed)
        x = rng.uniform(1, 10, 2000)
        frame = pd.DataFrame({"x": x, "y": 10 * x + x * rng.standard_t(4, 2000)})
        runs.append(covered(train(frame[:600], target="y", **spec), frame[600:]))
    assert by_fifth(runs) == pytest.approx([0.9] * 5, abs=0.05)


@SPECS
@pytest.mark.parametrize("polynomial", [None, {"degree": 2}], ids=["linear", "squares"])
def test_rows_that_lack_features_are_covered(train, spec, polynomial):
    shares = []
    for seed in range(SPLITS):
        frame = shops(seed)
        model, new = train(frame[:700], target="y", polynomial=polynomial, **spec), frame[700:]
        lacking = [[], ["x"], ["z"], ["shop"], ["x", "shop"]]
        shares.append([covered(model, new.assign(**dict.fromkeys(n))).mean() for n in lacking])
    assert np.mean(shares, axis=0) == pytest.approx([0.9] * 5, abs=0.05)


@SPECS
def test_rows_of_levels_that_training_never_saw_are_covered(train, spec):
    shares = []
    for seed in range(SPLITS):
        frame = shops(seed, 2000, 200)
        known = frame.shop.str[1:].astype(int) < 60
        shares.append(covered(train(frame[known], target="y", **spec), frame[~known]).mean())
    assert np.mean(shares) == pytest.approx(0.9, abs=0.05)


@SPECS
def test_gaps_in_the_training_rows_do_not_widen_the_intervals_of_whole_rows(train, spec):
    shares = []
    for seed in range(SPLITS):
        frame = shops(seed, levels=2)
        frame.loc[::4, "x"] = None
        model, new = train(frame[:700], target="y", **spec), frame[700:]
        shares.append([covered(model, rows).mean() for _, rows in new.groupby(new.x.isna())])
    assert np.mean(shares, axis=0) == pytest.approx([0.9, 0.9], abs=0.05)


@SPECS
def test_rows_that_lack_a_number_of_a_sparse_table_are_covered(train, spec):
    x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    y = 5 * x + noise
    lines = (f"{y[row]} 1:{x[row]} {2 + row % 2}:1\n" for row in range(1000))
    model = train("".join(lines), target="label", **spec)
    rows = pd.DataFrame({"x1": None, "x2": 1, "x3": 0, "label": y[1000:]})
    assert covered(model, rows, "label").mean() == pytest.approx(0.9, abs=0.05)


@SPECS
def test_rows_with_gaps_scattered_over_many_features_are_covered(train, spec):
    rng = np.random.default_rng(0)
    x = rng.exponential(size=(3000, 20)) + rng.normal(size=(3000, 1))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x.sum(axis=1) + rng.normal(size=3000))
    holed = frame[1000:].mask(rng.random((2000, 21)) < [0.25] * 20 + [0])
    model = train(frame[:1000], target="y", **spec)
    assert by_fifth([covered(model, holed)]) == pytest.approx([0.9] * 5, abs=0.05)


def test_a_ridge_model_that_predicts_little_but_the_mean_is_covered(train):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 2)), columns=["x", "y"])
    model = train(frame[:1000], type="ridge", alpha=1e9, target="y")
    assert covered(model, frame[1000:]).mean() == pytest.approx(0.9, abs=0.05)


@SPECS
def test_a_rows_interval_does_not_depend_on_the_rows_beside_it(train, houses, spec):
    model = train(houses, target=["price", "area"], **spec)
    rows = houses.head(12).assign(age=[None, 3, 4] * 4, roof=["tin", "straw"] * 6)
    alone = [model.predict(rows[at : at + 1], interval=0.8)["upper"][0] for at in range(12)]
    np.testing.assert_allclose(model.predict(rows, interval=0.8)["upper"], alone)


@pytest.mark.parametrize(
    ("file", "row", "expected"),
    [("train.csv", {"x": None}, (-16, 13)), ("shops.csv", {"shop": "new"}, (0, 70))],
)
def test_an_unknown_feature_spans_the_targets(train, shared_data, file, row, expected):
    path = shared_data / "misread" / "interval-ignores-missing-feature" / file
    answer = train(path.read_bytes(), type="ols", target="y").predict([row], interval=0.95)
    [lower], [upper] = answer["lower"], answer["upper"]
    assert lower <= expected[0] < expected[1] <= upper
    assert upper - lower < 1.25 * np.ptp(expected)


@SPECS
def test_each_fifth_of_the_ames_houses_is_covered(train, shared_data, spec):
    frame, runs = pd.read_csv(shared_data / "tables" / "ames.csv"), []
    for seed in range(4):
        rows = frame.sample(frac=1, random_state=seed)
        model = train(rows[:2200], target="SalePrice", **spec)
        runs.append(covered(model, rows[2200:], "SalePrice"))
    assert by_fifth(runs) == pytest.approx([0.9] * 5, abs=0.05)
