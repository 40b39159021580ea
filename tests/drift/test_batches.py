"""`POST /models/{model}/drift`."""

import numpy as np
import polars as pl
import pytest

from tests.support.calls import body, problem, train
from tests.support.shops import as_csv, shops


@pytest.fixture(scope="module")
def model(client):
    return train(client, as_csv(shops(0, 1500)), type="ols")


def drift_of(client, model, frame, **query):
    path = f"/models/{model['id']}/drift"
    return body(client.post(path, content=as_csv(frame), params=query))


def mean_score(client, model, frame):
    answer = body(client.post(f"/models/{model['id']}/predict?explain=true", content=as_csv(frame)))
    return answer["baseline"] + np.mean([sum(row.values()) for row in answer["contributions"]])


def test_only_the_feature_that_moved_is_flagged_and_its_shift_is_exact(client, model):
    moved = shops(1, 500).with_columns(pl.col("area") + 5).drop("y")
    drift = drift_of(client, model, moved)
    flags = {name: feature["drifted"] for name, feature in drift["features"].items()}
    assert flags == {"area": True, "age": False, "town": False}
    assert (drift["rows"], drift["predictions"]["drifted"], "metrics" in drift) == (
        500,
        True,
        False,
    )
    gap = moved["area"].mean() - shops(0, 1500)["area"].mean()
    assert drift["features"]["area"]["shift"] == pytest.approx(model["coefficients"]["area"] * gap)


def test_psi_is_that_of_the_bins_that_are_listed(client, model):
    area = drift_of(client, model, shops(1, 500).with_columns(pl.col("area") + 5))["features"][
        "area"
    ]
    p, q = np.array([[each["training_share"], each["share"]] for each in area["bins"]]).T
    assert p == pytest.approx([0.1] * 10, abs=1e-3)
    assert area["psi"] == pytest.approx((q - p) @ np.log(q / p))


def test_bins_are_named_in_the_columns_own_terms(client):
    frame = shops(0, 200).with_columns(
        rare=(pl.int_range(200) < 6).cast(int),
        year=2000 + pl.int_range(200) % 3,
        open=pl.col("age") < 20,
    )
    features = drift_of(client, train(client, as_csv(frame)), frame)["features"]
    labels = {name: [each["label"] for each in features[name]["bins"]] for name in features}
    assert (labels["rare"], labels["year"]) == (["0", "over 0"], ["2000", "2001", "2002"])
    assert (labels["open"], labels["town"]) == (["false", "true"], ["Bath", "Hull", "York"])


def test_missing_values_and_unseen_levels_are_counted_and_flagged(client, model):
    first = pl.int_range(400) < 100
    frame = shops(2, 400).with_columns(
        age=pl.when(~first).then("age"), town=pl.when(first).then(pl.lit("Ely")).otherwise("town")
    )
    features = drift_of(client, model, frame)["features"]
    assert [features["age"][key] for key in ("missing", "training_missing", "drifted")] == [
        0.25,
        0,
        True,
    ]
    assert [features["town"][key] for key in ("unseen", "drifted")] == [0.25, True]


def test_the_target_adds_the_errors_and_the_coverage(client, model):
    frame = shops(3, 600).with_columns(pl.col("y") + 3)
    drift, path = drift_of(client, model, frame, interval=0.8), f"/models/{model['id']}"
    score = body(client.post(f"{path}/score", content=as_csv(frame)))
    bounds = body(client.post(f"{path}/predict?interval=0.8", content=as_csv(frame)))
    y = frame["y"].to_numpy()
    assert drift["metrics"]["rmse"] == score["rmse"]
    assert drift["coverage"] == np.mean((y >= bounds["lower"]) & (y <= bounds["upper"]))
    assert [warning["code"] for warning in drift["warnings"]].count("low_coverage") == 1
    assert not drift["drifted"]
    assert not drift_of(client, model, shops(3, 600))["warnings"]


def test_rows_come_in_every_form_that_predict_takes(client, model):
    frame, path = shops(4, 60), f"/models/{model['id']}/drift"
    expected, bare = drift_of(client, model, frame), frame.drop("y")
    dataset = body(client.post("/datasets", content=as_csv(frame)), 201)["id"]
    for sent, has_target in [
        ({"json": {"rows": frame.to_dicts()}}, True),
        ({"json": {"rows": frame.rows()}}, True),
        ({"json": {"dataset": dataset}}, True),
        ({"json": {"rows": bare.to_dicts()}}, False),
        ({"json": {"rows": bare.rows()}}, False),
        ({"files": {"file": bare.write_ipc_stream(None).getvalue()}}, False),
    ]:
        drift = body(client.post(path, **sent))
        assert drift["predictions"]["psi"] == pytest.approx(expected["predictions"]["psi"])
        assert ("coverage" in drift) == has_target
    assert problem(client.post(path, content=as_csv(bare.drop("age"))), 422)["column"] == "age"
    assert problem(client.post(f"{path}?intervl=0.5", content=as_csv(bare)), 422)


@pytest.mark.parametrize(
    "spec",
    [
        {"type": "ridge", "polynomial": {"degree": 2}},
        {"type": "ols", "weight": "size", "offset": "age", "target_transform": "log"},
        {"type": "glm", "family": "poisson", "target": "visits", "exposure": "size"},
        {"type": "ridge", "target": "big"},
        {"type": "ridge", "splines": True, "interactions": [["area", "town"]]},
        {"type": "gam"},
        {"type": "ridge", "family": "cox", "event": "big"},
    ],
    ids=str,
)
def test_the_shifts_add_up_to_the_move_of_the_mean_score(client, spec):
    def wider(frame):
        big, size = pl.col("y") + 3 * pl.col("area").sin() > 140, 1 + pl.col("area") % 2
        return frame.with_columns(
            pl.col("age") / 100, size=size, big=big, visits=(pl.col("y") / 20).round()
        )

    training, moved = wider(shops(5, 400)), wider(shops(6, 300).with_columns(pl.col("area") + 6))
    features = ["area", "town"] if "offset" in spec else ["area", "age", "town"]
    model = train(client, as_csv(training), features=features, **spec)
    drift = drift_of(client, model, moved)
    shifts = [each["shift"] for each in drift["features"].values()]
    move = mean_score(client, model, moved) - mean_score(client, model, training)
    assert sum([*shifts, *drift.get("interactions", {}).values()]) == pytest.approx(move)
    assert drift["predictions"]["shift"] == pytest.approx(move)
    assert drift["features"]["area"]["drifted"]
    assert drift["metrics"]["rows"] == 300


def test_leaving_out_a_feature_that_the_model_does_not_use_is_no_drift(client):
    model = train(client, as_csv(shops(0, 1500)), type="lasso", alpha=8)
    drift = drift_of(client, model, shops(1, 500).select("area"))
    assert (drift["drifted"], drift["features"]["age"]["missing"]) == (False, 1)


def test_several_classes_each_have_a_shift(client):
    model = train(client, as_csv(shops(7, 300)), type="ridge-classifier", target="town")
    shift = drift_of(client, model, shops(8, 50))["features"]["area"]["shift"]
    assert list(shift) == model["classes"]


def test_a_wide_sparse_model_watches_its_weightiest_features(client):
    def lines(seed, scale):
        random = np.random.default_rng(seed)
        for value in random.random(300) * scale:
            others = np.sort(random.choice(np.arange(2, 3000), 8, replace=False))
            yield f"{9 * value:.4f} 1:{value:.4f} {' '.join(f'{at}:1' for at in others)}\n"

    model = train(client, "".join(lines(0, 1)).encode(), type="lasso", alpha=0.01, target="label")
    drift = body(client.post(f"/models/{model['id']}/drift", content="".join(lines(1, 2))))
    [name] = [name for name, feature in drift["features"].items() if feature["drifted"]]
    assert len(drift["features"]) == 1000
    assert drift["features"][name]["shift"] == pytest.approx(drift["predictions"]["shift"])
    assert drift["predictions"]["shift"] == pytest.approx(4.5, rel=0.2)
    assert "features_not_watched" in [warning["code"] for warning in drift["warnings"]]


def test_the_bike_hire_model_of_2011_is_seen_to_fail_in_2012(client, shared_data):
    days = pl.read_csv(shared_data / "tables" / "bike_day.csv")
    before, after = (
        days.filter(yr=year).drop("instant", "dteday", "yr", "casual", "registered")
        for year in (0, 1)
    )
    drift = drift_of(client, train(client, as_csv(before), type="ols", target="cnt"), after)
    assert drift["coverage"] < 0.25
    assert "low_coverage" in [warning["code"] for warning in drift["warnings"]]
