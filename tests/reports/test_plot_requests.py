"""Every model gets every plot, or is told why not."""

import io
from typing import Any
from xml.etree import ElementTree

import httpx
import numpy as np
import pytest
from PIL import Image

from api_schemas.plots import Plot
from api_schemas.specs import SPEC_TYPES
from tests.reports.samples import PLOTS, csv, data_of, get_plot, linear, mixed
from tests.support.calls import frozen_workers, problem, train
from tests.support.server import Server

EACH_TYPE = [
    {"type": kind}
    | ({"alpha": 0.05} if kind in ("lasso", "elastic-net") else {})
    | ({"target": "size"} if "classifier" in kind else {})
    for kind in SPEC_TYPES
    if kind != "gam"
]
VARIANTS = [
    {"type": "ols", "polynomial": {}, "target_transform": "log", "weight": "w", "holdout": {}},
    {"type": "ols", "positive": True, "fit_intercept": False},
    {"type": "lasso-cv", "target": ["y", "z"], "relax": [0, 0.5], "cv": {"group": "group"}},
    {"type": "lasso", "alpha": 0, "solver": "coordinate-descent", "max_iter": 2},
    {"type": "lasso-cv", "max_features": 1, "offset": "w", "cv": {"time": "time"}},
    {"type": "ridge-cv", "alphas": [0, 1, 10], "standardize": False},
    {"type": "ridge-classifier-cv", "target": "big", "class_weight": "balanced"},
    {"type": "lars", "target": ["y", "z"], "cv": {}},
    {"type": "forward-selection", "criterion": "bic"},
]


@pytest.mark.parametrize(
    "spec", EACH_TYPE + VARIANTS, ids=lambda spec: "-".join([spec["type"], *spec])
)
def test_every_kind_of_model_has_every_plot(client: httpx.Client, spec: dict[str, Any]) -> None:
    model = train(client, mixed(), features=["a", "b", "shade"], **spec)
    for name in PLOTS:
        for panel in Plot(**data_of(client, model, name)).panels:
            for series in panel.series:
                assert len(series.x) == len(series.y) > 0, name
                assert None not in series.x + series.y, name


def test_a_gam_has_the_plots_that_need_no_path(client: httpx.Client) -> None:
    model = train(client, mixed(), type="gam", features=["a", "b", "shade"])
    for name in PLOTS:
        if name in ("predicted-actual", "residuals", "coefficients", "effects"):
            assert data_of(client, model, name)["panels"]
        else:
            assert "no path" in problem(get_plot(client, model, name), 422)["detail"]
    point = {"model": model["id"], "alpha": 1}
    assert problem(client.post("/models", json=point), 422)["code"] == "no_path"


def test_a_sparse_table_has_every_plot(client: httpx.Client) -> None:
    random = np.random.default_rng(0)
    rows = [np.unique([1 + row % 3, *random.integers(4, 3000, 40)]) for row in range(150)]
    lines = [f"{row[0] + random.normal()} {' '.join(f'{j}:1' for j in row)}\n" for row in rows]
    model = train(client, "".join(lines).encode(), type="lasso", alpha=0.1, target="label")
    assert all(data_of(client, model, name)["panels"] for name in PLOTS)


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_comes_as_svg_and_as_png(client: httpx.Client, name: str) -> None:
    model = train(client)
    svg, png = get_plot(client, model, name), get_plot(client, model, name, format="png")
    assert (svg.headers["content-type"], png.headers["content-type"]) == (
        "image/svg+xml",
        "image/png",
    )
    words = set(ElementTree.fromstring(svg.content).itertext())
    assert {panel["title"] for panel in data_of(client, model, name)["panels"]} <= words
    assert np.ptp(np.asarray(Image.open(io.BytesIO(png.content)).convert("L"))) > 200


@pytest.mark.parametrize(
    ("table", "name", "cause"),
    [
        (csv(a=[1, 2, 4, 8], y=[1, 3, 2, 5]), "learning-curve", "4 rows are too few"),
        (csv(a=[1, 2, 4, 8], y=[1, 3, 2, 5]), "contours", "needs two terms"),
        (csv(a=[1, 2, 4], b=[2, 4, 8], y=[1, 3, 2]), "contours", "do not vary independently"),
        (csv(a=[1, 2, 4, 8], y=[3, 3, 3, 3]), "coef-path", "Every coefficient is zero"),
        (csv(a=[1, 2, 4, 8], y=[3, 3, 3, 3]), "coefficients", "Every coefficient is zero"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_plot_that_does_not_apply_says_why(
    client: httpx.Client, table: bytes, name: str, cause: str
) -> None:
    refusal = problem(get_plot(client, train(client, table), name), 422)
    assert refusal["code"] == "plot_not_applicable"
    assert cause in refusal["detail"]


@pytest.mark.parametrize(
    ("name", "params", "hint"),
    [
        ("pie", {}, "learning-curve"),
        ("cv-error", {"format": "gif"}, "png"),
        ("cv-error", {"top": 3}, "coef-path"),
        ("coef-path", {"output": "price"}, '"y"'),
        ("residuals", {"rows": "holdout"}, "no holdout"),
        ("contours", {"features": "x0"}, "two different terms"),
        ("contours", {"features": "x0,x9"}, '"x1"'),
    ],
)
def test_a_wrong_parameter_is_refused_with_the_mend(
    client: httpx.Client, name: str, params: dict[str, Any], hint: str
) -> None:
    assert hint in problem(get_plot(client, train(client), name, **params), 422)["detail"]


def test_models_on_different_scales_are_not_set_side_by_side(client: httpx.Client) -> None:
    plain, logged = (train(client, mixed(), target_transform=way) for way in (None, "log"))
    refusal = problem(get_plot(client, plain, "coefficients", models=logged["id"]), 422)
    assert "log(y)" in refusal["detail"]


def test_side_by_side_follows_a_name_to_its_newest_version(client: httpx.Client) -> None:
    first = train(client)
    for version in (1, 2):
        train(client, name="beside", alpha=version)
        [panel] = data_of(client, first, "coefficients", models="beside")["panels"]
        assert panel["series"][1]["name"] == f"beside:{version} (ridge)"


def test_a_plot_and_a_report_are_made_only_once(client: httpx.Client, server: Server) -> None:
    model = train(client, linear(30, [1, 2])[2])
    paths = [f"/models/{model['id']}/{tail}" for tail in ("plots/bias-variance", "report")]
    made = [client.get(path).raise_for_status().content for path in paths]
    with frozen_workers(server):
        assert [client.get(path).content for path in paths] == made
