"""Every model type and option. The type is lasso-cv unless given; `with` adds a column."""

from typing import Any

from benchmarks.data import names

_LASSO = {"type": "lasso", "alpha": 0.05}
_STEPS = {"max_features": 50}

SPECS: dict[str, dict[str, Any]] = {
    "ols": {"type": "ols"},
    "ridge": {"type": "ridge"},
    "ridge-cv": {"type": "ridge-cv"},
    "ridge-cv, 5 folds": {"type": "ridge-cv", "cv": {"folds": 5}},
    "ridge-classifier": {"type": "ridge-classifier", "target": "grade"},
    "ridge-classifier-cv": {"type": "ridge-classifier-cv", "target": "grade"},
    "class_weight": {"type": "ridge-classifier-cv", "target": "grade", "class_weight": "balanced"},
    "lasso": _LASSO,
    "lasso-cv": {},
    "elastic-net": {"type": "elastic-net", "alpha": 0.05},
    "elastic-net-cv": {"type": "elastic-net-cv"},
    "three l1_ratios": {"type": "elastic-net-cv", "l1_ratio": [0.5, 0.9, 1]},
    "lars": {"type": "lars", **_STEPS},
    "lars, unmodified": {"type": "lars", "lasso_modification": False, **_STEPS},
    "lars by CV": {"type": "lars", "cv": {}, **_STEPS},
    "forward-selection": {"type": "forward-selection", **_STEPS},
    "forward-selection by BIC": {"type": "forward-selection", "criterion": "bic", **_STEPS},
    "forward-stagewise": {"type": "forward-stagewise", **_STEPS},
    "cyclic descent": {"solver": "coordinate-descent"},
    "random descent": {**_LASSO, "solver": "coordinate-descent", "selection": "random"},
    "capped descent": {**_LASSO, "solver": "coordinate-descent", "max_iter": 100, "tol": 1e-4},
    "solver lars": {"solver": "lars"},
    "no standardize": {"standardize": False},
    "no intercept": {"fit_intercept": False},
    "weight": {"weight": "w"},
    "offset": {"offset": "shift"},
    "positive": {"positive": True},
    "positive ols": {"type": "ols", "positive": True},
    "bounds": {"bounds": {"x1": [-0.01, 0.01]}},
    "penalty_factors": {"penalty_factors": {"x1": 0}},
    "relax": {"relax": [0, 0.5, 1]},
    "max_features": {"max_features": 5},
    "two targets": {"target": ["y", "y2"]},
    "target_transform": {"target": "price", "target_transform": "log"},
    "holdout": {"holdout": {"fraction": 0.25}},
    "train_column": {"holdout": {"train_column": "split"}},
    "10 folds, 1se": {"cv": {"folds": 10, "rule": "1se"}},
    "folds by group": {"cv": {"group": "team"}},
    "folds by time": {"cv": {"time": "day"}},
    "categorical": {"categorical": ["code"]},
    "missing values": {"with": "gappy"},
    "polynomial": {"features": names(8), "polynomial": {"degree": 2}},
    "polynomial, missing values": {"features": [*names(7), "gappy"], "polynomial": {"degree": 2}},
}
