"""A refresh gives the model of a full refit, and reads no old row where the spec allows."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LassoCV
from sklearn.model_selection import PredefinedSplit

from api_schemas.datasets import ReadOptions
from api_schemas.specs import SpecDocument
from service.limits import Limits
from service.storage import packing
from service.tables.reading.joining import join_tables
from service.tables.reading.read import read_table
from service.tables.table import Part, Table
from service.training.data import prepare
from service.training.describe import describe
from service.training.incremental import statistics
from service.training.incremental.state import STATISTICS
from service.training.train import train
from tests.scale.support import assert_same_model, awkward, parquet, spec_of, with_gaps

LIMITS = Limits()
HOLDOUT = {"holdout": {"fraction": 0.2, "seed": 3}}
BATCHES = [
    with_gaps(awkward(3000, 0), x3=7, y=50),
    with_gaps(awkward(400, 1, "bdgh", 3000), x0=5, shop=9),
    awkward(1, 2, "z", 3400),
    with_gaps(awkward(700, 3, "cgz", 3401), x4=1, y=3),
]


@pytest.fixture(autouse=True)
def small_tables_keep_statistics(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(statistics, "FEWEST_CELLS", 0)


def grown(frames: list[pl.DataFrame]) -> Table:
    options = ReadOptions(types=["big:boolean"])
    tables = [read_table(parquet(frame), options, LIMITS) for frame in frames]
    segments = tuple(table.rows for table in tables) if len(tables) > 1 else ()
    return replace(join_tables(tables), segments=segments)


def parsed(**fields: Any) -> Any:
    return SpecDocument.model_validate(spec_of(**fields)).root


def refreshes(frames: list[pl.DataFrame], spec: Any, blind: bool):
    """Refreshes after each batch, and holds each result to a full refit."""

    def forbidden() -> bytes:
        raise AssertionError("An old part was opened.")

    model = train(grown(frames[:1]), spec, LIMITS)
    for count in range(2, len(frames) + 1):
        table = whole = grown(frames[:count])
        if blind:
            old = [Part(part.rows, forbidden) for part in table.parts[:-1]]
            table = replace(table, parts=(*old, table.parts[-1]))
        kept = (
            model.statistics
            and packing.unpack(packing.pack(it=STATISTICS.dump(model.statistics)))["it"]
        )
        model = train(table, spec, LIMITS, earlier=kept and STATISTICS.load(kept))
        refit = train(whole, spec, LIMITS)
        found, wanted = (describe(each).model_dump() for each in (model, refit))
        assert_same_model(found, wanted, but=("mae",))
        mae = describe(model).metrics.train.mae
        assert mae is None or mae == pytest.approx(describe(refit).metrics.train.mae, rel=1e-9)
        warnings = [w for w in found["warnings"] if w["code"] != "refreshed_from_moments"]
        assert warnings == wanted["warnings"]
        for bound in ("low", "high"):
            ranges = (each.to_state()["predictor"]["encoding"][bound] for each in (model, refit))
            np.testing.assert_allclose(*ranges, rtol=1e-15)
    return model


@pytest.mark.parametrize(
    "fields",
    [
        {},
        HOLDOUT | {"weight": "w"},
        HOLDOUT | {"type": "ols"},
        {"type": "ridge-cv", "cv": {"folds": 4, "shuffle": False}},
        {"type": "ridge", "target": ["y", "x5"]} | HOLDOUT,
        {"type": "elastic-net-cv", "holdout": {"train_column": "big"}},
        {"type": "lars", "cv": {"folds": 3}},
        {"type": "ridge", "fit_intercept": False, "features": ["x2", "x3", "shop"]},
    ],
)
def test_refreshes_in_a_row_equal_refits_without_opening_an_old_part(fields: Any) -> None:
    model = refreshes(BATCHES, parsed(**fields), blind=True)
    assert describe(model).metrics.train.mae is None


@pytest.mark.parametrize("kind", ["ols", "lasso-cv"])
def test_a_polynomial_is_refreshed_from_the_new_rows_and_imputes_their_mean(kind: str) -> None:
    frames = [awkward(3000, 0), awkward(500, 1, "cg")]
    spec = parsed(type=kind, features=["x2", "x3", "shop"], polynomial={"degree": 2}, weight="w")
    polynomial = refreshes(frames, spec, blind=True).to_state()["predictor"]["encoding"][
        "polynomial"
    ]
    rows = pl.concat(frames)
    means = np.average(rows["x2", "x3"].to_numpy(), axis=0, weights=rows["w"])
    np.testing.assert_allclose(polynomial["fills"], means, rtol=1e-10)


@pytest.mark.parametrize(
    "fields",
    [
        {"type": "ridge-cv"},
        {"type": "ridge-classifier-cv", "target": "big", "cv": {"folds": 3}},
        {"cv": {"group": "site"}},
        {"cv": {"time": "id"}},
        {"target_transform": "log"} | HOLDOUT,
        {"features": ["x3", "x4"], "polynomial": {"degree": 2}},
    ],
)
def test_specs_that_need_the_old_rows_equal_refits_too(fields: Any) -> None:
    refreshes(BATCHES, parsed(**fields), blind=False)


def test_new_rows_that_change_the_columns_or_the_reference_level_give_the_refit() -> None:
    first = awkward(3000, 0)
    assert "id" in describe(refreshes([first, awkward(500, 1)], parsed(), False)).features
    filled = [with_gaps(first, x7=1), awkward(50, 1, first_id=3000)]
    assert "x7" in describe(refreshes(filled, parsed(), False)).features
    earlier = [first, awkward(50, 1, "ab", 3000)]
    assert describe(refreshes(earlier, parsed(type="ols"), False)).reference_levels == {"shop": "a"}


def test_a_level_first_seen_in_the_holdout_is_scored_by_what_later_rows_teach() -> None:
    first, second = awkward(3000, 0, "bcq"), awkward(300, 1, "bq", 3000)
    frames = [
        first.with_columns(fit=pl.col("shop") != "q"),
        awkward(9, 2, "b", 3000).with_columns(fit=True),
        second.with_columns(pl.col("id") + 9, fit=True),
    ]
    refreshes(frames, parsed(holdout={"train_column": "fit"}), blind=True)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"cv": {"group": "site"}},
        {"type": "ridge-classifier-cv", "target": "big", "cv": {"folds": 5}},
    ],
)
def test_appending_moves_no_row_to_another_fold_or_side(fields: Any) -> None:
    before, spec = np.empty(0), parsed(**fields | HOLDOUT)
    for count in range(1, len(BATCHES) + 1):
        problem = prepare(table := grown(BATCHES[:count]), spec, LIMITS)
        places = np.where(problem.selection.holdout, -1, -2)
        places[problem.selection.train] = labels = problem.validation.labels
        np.testing.assert_array_equal(places[: len(before)], before)
        before, counts = places, problem.selection.counts
        assert counts.holdout == np.ceil(0.2 * (counts.holdout + counts.train))
    if spec.cv.group:
        sites = table.column("site").to_numpy()[problem.selection.train]
        assert len(set(zip(sites, labels, strict=True))) == len(set(sites))
    else:
        assert np.ptp(np.bincount(labels)) <= 2


def test_a_dataset_that_began_with_too_few_rows_for_its_folds_can_be_validated_later() -> None:
    frames = [awkward(3, 0), awkward(1, 1), awkward(60, 2), awkward(6, 3)]
    labels = prepare(grown(frames), parsed(), LIMITS).validation.labels
    assert np.bincount(labels).tolist() == [14] * 5


def test_a_refreshed_lasso_is_scikit_learns_on_the_same_folds() -> None:
    frames, names = [awkward(3000, 0), awkward(800, 1)], [f"x{place}" for place in range(2, 12)]
    alphas = np.geomspace(0.3, 1e-3, 12).tolist()
    spec = parsed(features=names, alphas=alphas, standardize=False)
    model, rows = describe(refreshes(frames, spec, blind=True)), pl.concat(frames)
    folds = PredefinedSplit(prepare(grown(frames), spec, LIMITS).validation.labels)
    peer = LassoCV(alphas=alphas, cv=folds, tol=1e-13).fit(rows[names].to_numpy(), rows["y"])
    assert model.alpha == peer.alpha_
    assert model.metrics.cv.mse == pytest.approx(peer.mse_path_.mean(axis=1).min(), rel=1e-9)
    np.testing.assert_allclose(list(model.coefficients.values()), peer.coef_, atol=1e-9)


def timed(frame: pl.DataFrame, hours: int) -> pl.DataFrame:
    moments = np.random.default_rng(hours).integers(0, hours, len(frame)) * 3_600_000_000
    return frame.with_columns(at=pl.Series(moments).cast(pl.Datetime("us", "Europe/Paris")))


TERMS = {
    "features": ["x2", "x3", "shop", "at"],
    "interactions": [["x2", "shop"], ["x2", "x3"]],
    "date_parts": True,
    "missing_indicators": True,
    "weight": "w",
}


def test_pairs_and_date_parts_are_refreshed_from_the_new_rows() -> None:
    frames = [timed(awkward(9000, 0, "bcd"), 200), timed(awkward(500, 1, "bd"), 220)]
    refreshes(frames, parsed(**TERMS, type="ols", reference_levels={"shop": "d"}), blind=True)


@pytest.mark.parametrize("fields", [HOLDOUT, {"splines": ["x2"]}])
def test_new_levels_gaps_seasons_and_knots_give_the_terms_of_a_refit(fields: Any) -> None:
    frames = [
        timed(awkward(9000, 0, "bcd"), 200),
        timed(awkward(300, 1, "bcd"), 200),
        timed(awkward(300, 2, "abcd"), 200),
        timed(awkward(300, 3, "bcd"), 500),
        timed(with_gaps(awkward(300, 4, "bcd"), x3=5), 200),
    ]
    spec = parsed(**TERMS, **fields, type="ols", reference_levels={"shop": "d"})
    refreshes(frames, spec, blind=False)
