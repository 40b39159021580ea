"""The benchmark harness's own judgement: its KKT error, its verdicts and its table."""

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, Ridge

from benchmarks import data, report
from benchmarks.figures import Figure, against_fastest, faster, within
from benchmarks.seeds import over_seeds
from benchmarks.tasks import kkt_error


@pytest.mark.parametrize(
    ("kind", "estimator"),
    [
        ("lasso", ElasticNet(0.1, l1_ratio=1, tol=1e-14)),
        ("elastic-net-cv", ElasticNet(0.1, l1_ratio=0.5, tol=1e-14)),
        ("ridge", Ridge(30.0)),
    ],
)
def test_kkt_error_tells_the_optimum_from_a_point_beside_it(kind, estimator):
    x, y = data.arrays(data.LITTLE, 0)
    x = 5 + x * np.arange(1, 14)
    optimum = estimator.fit(x / x.std(0), y).coef_ / x.std(0)
    assert kkt_error(kind, x, y, optimum, estimator.alpha) < 1e-10
    assert kkt_error(kind, x, y, optimum * 1.001, estimator.alpha) > 1e-5
    assert kkt_error(kind, x, y, optimum * 0, estimator.alpha) > 0.5


def test_a_target_is_missed_by_a_slow_or_an_inexact_answer():
    assert faster(Figure(1, kkt=1e-12), "peer", Figure(10), 10).met
    assert faster(Figure(1.1, kkt=1e-12), "peer", Figure(10), 10).met is False
    assert faster(Figure(0.1, kkt=1e-6), "peer", Figure(10), 10).met is False
    assert faster(Figure(40, "rows/s"), "peer", Figure(10, "rows/s"), 4).met
    assert within(Figure(13), "itself", Figure(1), 12).met is False


def test_a_stopped_peer_cannot_show_a_target_missed():
    stopped = Figure(8, lower_bound=True)
    assert faster(Figure(0.5), "peer", stopped, 10).met
    assert faster(Figure(2), "peer", stopped, 10).met is None


def test_the_fastest_peer_that_ran_sets_the_target():
    peers = {"absent": Figure(None), "slow": Figure(50), "quick": Figure(5)}
    lines = against_fastest(Figure(1), peers, 10)
    assert [(line.ratio, line.met) for line in lines] == [
        (5, False),
        (5, None),
        (50, None),
        (None, None),
    ]


def test_a_partial_run_updates_only_its_own_rows(tmp_path):
    for work, seconds in ("b", 2), ("a", 3), ("b", 20):
        report.update(work, [faster(Figure(seconds), "peer", Figure(30), 5)], ["a", "b"], tmp_path)
    *_, first, second = (tmp_path / "results.md").read_text().splitlines()
    assert first == "| a | 3 s |  | peer | 30 s |  | 10× |  |  | ≥ 5× as fast | met |  |"
    assert second == "| b | 20 s |  | peer | 30 s |  | 1.5× |  |  | ≥ 5× as fast | **missed** |  |"


def test_seeds_give_the_median_ratio_with_its_range():
    runs = [[faster(Figure(1, kkt=1e-12), "peer", Figure(peer), 10)] for peer in (12, 6, 9)]
    [row] = report.cells("work", over_seeds(runs))
    assert row[6:11] == ["9×", "6 to 12", "3", "≥ 10× as fast", "**missed**"]


def test_one_inexact_seed_misses_the_target():
    runs = [[faster(Figure(1, kkt=kkt), "peer", Figure(20), 10)] for kkt in (1e-12, 1e-6, 1e-12)]
    assert over_seeds(runs[::2])[0].met
    assert over_seeds(runs)[0].met is False
