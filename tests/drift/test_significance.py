"""The rate of false alarms and the power, by simulation on real profiles."""

import numpy as np
import polars as pl
import pytest

from api_schemas.datasets import ReadOptions
from api_schemas.specs import SpecDocument
from service.drift.findings import feature_columns
from service.drift.profile import RowCounter
from service.drift.sample import RowSample
from service.drift.significance import judge
from service.limits import Limits
from service.model.batches import batches
from service.tables.reading.read import read_table
from service.training.profiling import make_profile
from service.training.train import train

NUMBERS = {
    "normal": lambda random, n: random.normal(size=n),
    "skewed": lambda random, n: random.lognormal(size=n),
    "heavy": lambda random, n: random.standard_t(3, n),
    "uniform": lambda random, n: random.random(n),
    "count": lambda random, n: random.poisson(2, n) * 1.0,
    "flag": lambda random, n: (random.random(n) < 0.1) * 1.0,
    "spike": lambda random, n: random.exponential(size=n) * (random.random(n) < 0.4),
    "gaps": lambda random, n: np.where(random.random(n) < 0.1, np.nan, random.normal(size=n)),
}


def draw(random, n):
    numbers = {name: make(random, n) for name, make in NUMBERS.items()}
    levels = {
        "few": random.choice(4, n, p=[0.6, 0.3, 0.09, 0.01]),
        "many": random.integers(60, size=n),
        "long_tail": random.zipf(1.8, n),
    }
    words = {name: [f"v{code}" for code in codes] for name, codes in levels.items()}
    y = numbers["normal"] + numbers["uniform"] + levels["few"] + random.normal(size=n)
    return pl.DataFrame(numbers | words | {"y": y}, nan_to_null=True)


def as_table(frame, expected=None):
    options = ReadOptions(types=[f"{name}:category" for name in ("many", "long_tail")])
    return read_table(frame.write_csv().encode(), options, Limits(), expected=expected)


def counter_for(frame):
    spec = SpecDocument.model_validate({"type": "ridge", "target": "y"}).root
    fitted = train(as_table(frame), spec, Limits())
    return RowCounter(fitted.predictor, make_profile(fitted.predictor, fitted))


def as_batch(counter, frame):
    [batch] = batches(counter.predictor, as_table(frame, counter.predictor.required))
    return batch


def flagged(counter, batch):
    drifted = judge(counter, counter.count(batch)).drifted
    return {name for name, column in feature_columns(counter).items() if drifted[column]}


@pytest.mark.parametrize("training_rows", [60, 300, 3000])
def test_under_one_in_twenty_batches_of_like_rows_get_any_flag(training_rows):
    random, alarms = np.random.default_rng(training_rows), {1: [], 20: [], 500: [], 5000: []}
    for _ in range(20):
        counter = counter_for(draw(random, training_rows))
        pool = as_batch(counter, draw(random, 10_000))
        for size, found in alarms.items():
            for start in range(0, min(10 * size, 10_000), size):
                found.append(bool(flagged(counter, pool.take(slice(start, start + size)))))
    assert all(np.mean(found) <= 0.05 for found in alarms.values()), alarms
    assert np.mean(np.concatenate([*alarms.values()])) < 0.025


@pytest.mark.parametrize("training_rows", [300, 3000])
def test_half_a_standard_deviation_in_500_rows_is_caught(training_rows):
    random, caught = np.random.default_rng(training_rows), []
    for sign in (1, -1) * 5:
        counter = counter_for(training := draw(random, training_rows))
        for name in NUMBERS:
            moved = draw(random, 500).with_columns(pl.col(name) + sign * training[name].std() / 2)
            caught.append(name in flagged(counter, as_batch(counter, moved)))
    assert np.mean(caught) >= 0.98


def test_the_training_rows_have_not_drifted_from_themselves():
    counter = counter_for(training := draw(np.random.default_rng(0), 400))
    psi, drifted = judge(counter, counter.count(as_batch(counter, training)))
    assert not psi.any()
    assert not drifted.any()


def test_a_flood_of_single_rows_is_sampled_and_every_row_is_stood_for(monkeypatch):
    random = np.random.default_rng(1)
    monkeypatch.setattr("service.drift.sample.random", random.random)
    counter = counter_for(draw(random, 2000))
    row, sample = as_batch(counter, draw(random, 2000)).take(slice(1)), RowSample(counter.predictor)
    for _ in range(20_000):
        sample.add(row)
    kept = sample.joined()
    assert sample.rows == 20_000 == pytest.approx(kept.weights.sum(), rel=0.1)
    assert len(kept.places) < 5000


def test_a_sample_of_heavy_traffic_is_judged_by_its_own_size():
    random = np.random.default_rng(1)
    counter = counter_for(draw(random, 20_000))
    pool, sample = as_batch(counter, draw(random, 60_000)), RowSample(counter.predictor)
    for start in range(0, 60_000, 1000):
        sample.add(pool.take(slice(start, start + 1000)))
    counts = counter.count(sample.joined())
    assert sample.rows == pytest.approx(counts.weight) == 60_000
    assert counts.effective_rows < len(sample.joined().places) < 60_000
    assert not judge(counter, counts).drifted.any()
