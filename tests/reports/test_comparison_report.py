"""What the page of a comparison says."""

import re

import numpy as np
import pytest

from api_schemas.comparisons import Results
from service.analysis.reports.comparison_page import fold_errors_plot
from tests.reports.samples import csv, linear
from tests.reports.test_report import words_at
from tests.support.calls import body, upload

X, Y, STRONG = linear(200, [3, 2])
PLAIN = [{"type": "ols"}, {"type": "ridge", "alpha": 500}]


def compared(client, table, specs, **shared):
    specs = [{"target": "y"} | shared | spec for spec in specs]
    return body(
        client.post("/comparisons", json={"dataset": upload(client, table), "specs": specs})
    )


def verdict_of(client, comparison):
    page = client.get(comparison["report"]).text
    return re.search(r'class="verdict (\w+)">\s*<h2>(.*?)</h2>', page).groups()


def test_the_page_has_rmse_beside_the_baseline_and_the_holdout(client):
    comparison = compared(client, STRONG, PLAIN, holdout={})
    words, best = words_at(client, comparison["report"]), comparison["models"][0]
    rmse, constant = best["error"] ** 0.5, comparison["baseline"]["error"] ** 0.5
    assert f"Its RMSE is {rmse:.3g}, against {constant:.3g}" in words
    assert (
        f"#1 ols {best['metrics']['holdout']['rmse']:.4g}" in words.partition("On the holdout")[2]
    )
    assert verdict_of(client, comparison)[0] == "sound"


def test_models_of_one_type_are_labelled_with_what_differs(client):
    specs = [{"alpha": 1}, {"alpha": 5000}, {"alpha": 9000, "name": "wary"}]
    words = words_at(client, compared(client, STRONG, specs, type="ridge")["report"])
    for label in ("#1 ridge (alpha 1) ", "#2 ridge (alpha 5000) ", "#3 wary "):
        assert label in words


@pytest.mark.parametrize(
    ("table", "specs", "headline"),
    [
        (csv(x=X[:, 0], copy=2 * Y, y=Y), PLAIN, "give the target away"),
        (STRONG, [{"type": "lasso", "alpha": alpha} for alpha in (50, 60)], "no terms"),
        (csv(x=X[:, 0], y=np.roll(Y, 7)), PLAIN, "constant"),
    ],
    ids=["a leak", "no terms", "noise"],
)
def test_the_verdict_is_not_green_for_a_doubtful_winner(client, table, specs, headline):
    kind, said = verdict_of(client, compared(client, table, specs))
    assert (kind, headline in said) == ("doubtful", True)


def test_a_fold_of_zero_error_has_a_place_on_the_axis(client):
    results = Results(**compared(client, STRONG, PLAIN))
    results.models[0].fold_errors, results.models[0].error = [0, 0, 0, 0, 5e-4], 1e-4
    [panel] = fold_errors_plot(results, ["a", "b"]).panels
    assert (panel.x.scale, panel.series[0].x.count(0)) == ("linear", 4)
