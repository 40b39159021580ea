"""Generated from the OpenAPI document by `make client-types`. Do not edit."""

from __future__ import annotations

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict


class Alias(TypedDict):
    name: str
    alias: str
    version: int
    model: str


class AliasMove(TypedDict):
    moved_at: str | None
    version: int | None
    model: str | None
    previous_version: int | None


class AliasTarget(TypedDict):
    version: int
    force: NotRequired[bool]


class Aliases(TypedDict):
    items: list[Alias]


class Axis(TypedDict):
    label: str
    scale: NotRequired[Literal["linear", "log", "count", "date"]]
    categories: NotRequired[list[str] | None]


class Bin(TypedDict):
    label: str
    share: float
    training_share: float


class Certificate(TypedDict):
    kkt_residual: float | None
    converged: bool


class ClassMetrics(TypedDict):
    label: bool | int | float | str
    rows: int
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None


class ComparisonSummary(TypedDict):
    id: str
    created_at: str
    dataset: str
    target: str | list[str]
    metric: Literal["mse", "log_loss", "deviance", "error_rate"]
    models: list[str]


class CrossValidation(TypedDict):
    folds: NotRequired[int | Literal["loo"] | None]
    shuffle: NotRequired[bool]
    seed: NotRequired[int]
    rule: NotRequired[Literal["min", "1se"]]
    metric: NotRequired[Literal["deviance", "auc", "error", "mae"]]
    group: NotRequired[str | None]
    time: NotRequired[str | None]


class Curve(TypedDict):
    knots: NotRequired[int | None]


class CvCurve(TypedDict):
    mean: list[float | None]
    se: list[float | None]


class CvMetrics(TypedDict):
    mse: float | None
    deviance: NotRequired[float | None]
    d2: NotRequired[float | None]
    se: float | None
    folds: int
    log_loss: NotRequired[float | None]
    auc: NotRequired[float | None]
    error: NotRequired[float | None]
    mae: NotRequired[float | None]
    accuracy: NotRequired[float | None]
    precision: NotRequired[float | None]
    recall: NotRequired[float | None]
    f1: NotRequired[float | None]
    concordance: NotRequired[float | None]


class DatasetReference(TypedDict):
    uri: str
    name: NotRequired[str | None]


class DatasetSummary(TypedDict):
    id: str
    created_at: str
    name: str | None
    filename: str | None
    parent: str | None
    rows: int
    column_count: int
    sha256: str


class DistributionDrift(TypedDict):
    psi: float
    drifted: bool
    shift: float | dict[str, float | None] | None
    bins: list[Bin]


class EarlierDataset(TypedDict):
    id: str
    name: NotRequired[str | None]
    filename: NotRequired[str | None]
    rows: NotRequired[int | None]


class EarlierModel(TypedDict):
    id: str
    name: NotRequired[str | None]
    version: NotRequired[int | None]


class EffectCell(TypedDict):
    effect: float | None
    lower: float | None
    upper: float | None
    x: float | str
    y: float | str
    rows: int


class EffectLevel(TypedDict):
    effect: float | None
    lower: float | None
    upper: float | None
    level: str
    rows: int


class EffectPoint(TypedDict):
    effect: float | None
    lower: float | None
    upper: float | None
    x: float | str


TargetItem: TypeAlias = str


InteractionItem: TypeAlias = str


Interaction: TypeAlias = list[InteractionItem]


Group: TypeAlias = str


Interaction1Item: TypeAlias = str


Interaction1: TypeAlias = list[Interaction1Item]


Alpha: TypeAlias = float


L1RatioItem: TypeAlias = float


RelaxItem: TypeAlias = float


class FeatureDrift(TypedDict):
    psi: float
    drifted: bool
    shift: float | dict[str, float | None] | None
    bins: list[Bin]
    missing: float
    training_missing: float
    unseen: float


class Flaw(TypedDict):
    code: str
    message: str
    row: NotRequired[int | None]


Interaction2Item: TypeAlias = str


Interaction2: TypeAlias = list[Interaction2Item]


Interaction3Item: TypeAlias = str


Interaction3: TypeAlias = list[Interaction3Item]


Interaction4Item: TypeAlias = str


Interaction4: TypeAlias = list[Interaction4Item]


class Gap(TypedDict):
    error: float | None
    se: float | None
    gap: float | None
    gap_se: float | None
    fold_errors: list[float | None]
    auc: NotRequired[float | None]
    accuracy: NotRequired[float | None]


Interaction5Item: TypeAlias = str


Interaction5: TypeAlias = list[Interaction5Item]


class Health(TypedDict):
    status: NotRequired[Literal["ok"]]
    version: str


class Histogram(TypedDict):
    edges: list[float | str]
    rows: list[int]


class Holdout(TypedDict):
    fraction: NotRequired[float | None]
    seed: NotRequired[int | None]
    train_column: NotRequired[str | None]
    group: NotRequired[str | None]
    time: NotRequired[str | None]
    by_row: NotRequired[bool | None]


class InlineRows(TypedDict):
    rows: list[dict[str, Any]] | list[list[Any]]


Interaction6Item: TypeAlias = str


Interaction6: TypeAlias = list[Interaction6Item]


Interaction7Item: TypeAlias = str


Interaction7: TypeAlias = list[Interaction7Item]


Interaction8Item: TypeAlias = str


Interaction8: TypeAlias = list[Interaction8Item]


class Lineage(TypedDict):
    made_by: Literal["training", "refresh", "path"] | None
    parent: str | None
    models: list[EarlierModel]
    datasets: list[EarlierDataset]


class Liveness(TypedDict):
    live: bool


class Mark(TypedDict):
    name: str
    x: NotRequired[float | None]
    y: NotRequired[float | None]


class ModelReadiness(TypedDict):
    ready: bool
    name: str


class Notice(TypedDict):
    code: str
    column: NotRequired[str | None]
    message: str


Interaction9Item: TypeAlias = str


Interaction9: TypeAlias = list[Interaction9Item]


class Output(TypedDict):
    intercept: float
    coefficients: dict[str, float]


class OutputPath(TypedDict):
    coefficients: list[list[float]]
    intercepts: list[float]


class Polynomial(TypedDict):
    degree: NotRequired[int]
    interaction_only: NotRequired[bool]


class Predictions(TypedDict):
    predictions: list[Any] | list[list[float]]
    lower: NotRequired[list[float] | list[list[float]] | None]
    upper: NotRequired[list[float] | list[list[float]] | None]
    scores: NotRequired[list[float] | list[list[float]] | None]
    probabilities: NotRequired[list[list[float]] | None]
    survival: NotRequired[list[list[float]] | None]
    times: NotRequired[list[float] | None]
    classes: NotRequired[list[bool | int | float | str] | None]
    outputs: NotRequired[list[str] | None]
    baseline: NotRequired[float | dict[str, float] | None]
    contributions: NotRequired[list[dict[str, float]] | list[dict[str, dict[str, float]]] | None]
    odds_ratios: NotRequired[list[dict[str, float]] | list[dict[str, dict[str, float]]] | None]
    rate_ratios: NotRequired[list[dict[str, float]] | list[dict[str, dict[str, float]]] | None]
    hazard_ratios: NotRequired[list[dict[str, float]] | list[dict[str, dict[str, float]]] | None]
    warnings: list[Notice]


class Problem(TypedDict):
    type: NotRequired[str]
    title: str
    status: int
    code: str
    detail: str
    column: NotRequired[str | None]
    row: NotRequired[int | None]


class ProtocolError(TypedDict):
    error: str


class Provenance(TypedDict):
    data_sha256: str
    versions: dict[str, str]


class Pruned(TypedDict):
    name: str
    deleted: list[int]
    kept: list[int]
    datasets: list[str]
    dry_run: bool


class ReadOptions(TypedDict):
    format: NotRequired[
        Literal["csv", "xlsx", "parquet", "arrow", "json", "jsonl", "svmlight"] | None
    ]
    delimiter: NotRequired[str | None]
    decimal: NotRequired[Literal[".", ","] | None]
    header: NotRequired[bool | None]
    header_rows: NotRequired[int | None]
    row_names: NotRequired[bool | None]
    quoting: NotRequired[Literal["double", "backslash", "none"] | None]
    skip_rows: NotRequired[int | None]
    skip_footer: NotRequired[int | None]
    subtotals: NotRequired[Literal["drop", "keep"] | None]
    encoding: NotRequired[str | None]
    sheet: NotRequired[str | None]
    na_values: NotRequired[list[str] | None]
    date_order: NotRequired[Literal["dmy", "mdy", "ymd"] | None]
    century_start: NotRequired[int | None]
    short_rows: NotRequired[Literal["refuse", "fill", "drop"] | None]
    empty_rows: NotRequired[Literal["drop", "keep"] | None]
    duplicate_names: NotRequired[Literal["refuse", "first", "rename"] | None]
    types: NotRequired[list[str] | None]


class Readiness(TypedDict):
    ready: bool


class Refresh(TypedDict):
    dataset: str
    force: NotRequired[bool]


class RegressionMetrics(TypedDict):
    rows: int
    r2: float | None
    mse: float | None
    rmse: float | None
    mae: float | None
    rss: float | None
    tss: float | None
    rse: float | None
    deviance: NotRequired[float | None]
    d2: NotRequired[float | None]
    concordance: NotRequired[float | None]
    transformed: NotRequired[RegressionMetrics | None]
    outputs: NotRequired[dict[str, RegressionMetrics] | None]


class RegressionScore(TypedDict):
    rows: int
    r2: float | None
    mse: float | None
    rmse: float | None
    mae: float | None
    rss: float | None
    tss: float | None
    rse: float | None
    deviance: NotRequired[float | None]
    d2: NotRequired[float | None]
    concordance: NotRequired[float | None]
    transformed: NotRequired[RegressionMetrics | None]
    outputs: NotRequired[dict[str, RegressionMetrics] | None]
    warnings: list[Notice]


class RequestedOutput(TypedDict):
    name: str
    parameters: NotRequired[dict[str, Any] | None]


Interaction10Item: TypeAlias = str


Interaction10: TypeAlias = list[Interaction10Item]


class Ridge(TypedDict):
    type: Literal["ridge"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction10]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation | None]
    positive: NotRequired[bool]
    bounds: NotRequired[dict[str, list[float | None]]]
    penalty_factors: NotRequired[dict[str, float]]
    class_weight: NotRequired[Literal["balanced"] | dict[str, float] | None]
    positive_class: NotRequired[bool | int | float | str | None]
    threshold: NotRequired[float | None]
    target_transform: NotRequired[Literal["log", "log1p"] | None]
    offset: NotRequired[str | None]
    family: NotRequired[
        Literal[
            "gaussian",
            "binomial",
            "multinomial",
            "poisson",
            "gamma",
            "tweedie",
            "negative-binomial",
            "quantile",
            "huber",
            "cox",
        ]
        | None
    ]
    power: NotRequired[float | None]
    theta: NotRequired[float | None]
    quantile: NotRequired[float | None]
    delta: NotRequired[float | None]
    exposure: NotRequired[str | None]
    event: NotRequired[str | None]
    alpha: NotRequired[float]


Interaction11Item: TypeAlias = str


Interaction11: TypeAlias = list[Interaction11Item]


class RidgeClassifier(TypedDict):
    type: Literal["ridge-classifier"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction11]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation | None]
    positive: NotRequired[bool]
    bounds: NotRequired[dict[str, list[float | None]]]
    penalty_factors: NotRequired[dict[str, float]]
    class_weight: NotRequired[Literal["balanced"] | dict[str, float] | None]
    positive_class: NotRequired[bool | int | float | str | None]
    threshold: NotRequired[float | None]
    decision: NotRequired[Literal["probability", "scores"]]
    alpha: NotRequired[float]


Interaction12Item: TypeAlias = str


Interaction12: TypeAlias = list[Interaction12Item]


class RidgeClassifierCv(TypedDict):
    type: Literal["ridge-classifier-cv"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction12]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation]
    class_weight: NotRequired[Literal["balanced"] | dict[str, float] | None]
    positive_class: NotRequired[bool | int | float | str | None]
    threshold: NotRequired[float | None]
    decision: NotRequired[Literal["probability", "scores"]]
    positive: NotRequired[bool]
    bounds: NotRequired[dict[str, list[float | None]]]
    penalty_factors: NotRequired[dict[str, float]]
    alphas: NotRequired[int | list[Alpha]]


Interaction13Item: TypeAlias = str


Interaction13: TypeAlias = list[Interaction13Item]


class RidgeCv(TypedDict):
    type: Literal["ridge-cv"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction13]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation]
    class_weight: NotRequired[Literal["balanced"] | dict[str, float] | None]
    positive_class: NotRequired[bool | int | float | str | None]
    threshold: NotRequired[float | None]
    target_transform: NotRequired[Literal["log", "log1p"] | None]
    offset: NotRequired[str | None]
    family: NotRequired[
        Literal[
            "gaussian",
            "binomial",
            "multinomial",
            "poisson",
            "gamma",
            "tweedie",
            "negative-binomial",
            "quantile",
            "huber",
            "cox",
        ]
        | None
    ]
    power: NotRequired[float | None]
    theta: NotRequired[float | None]
    quantile: NotRequired[float | None]
    delta: NotRequired[float | None]
    exposure: NotRequired[str | None]
    event: NotRequired[str | None]
    positive: NotRequired[bool]
    bounds: NotRequired[dict[str, list[float | None]]]
    penalty_factors: NotRequired[dict[str, float]]
    alphas: NotRequired[int | list[Alpha]]


class RowCounts(TypedDict):
    train: int
    holdout: int
    no_target: int
    zero_weight: int


class Series(TypedDict):
    name: str
    kind: NotRequired[Literal["line", "points", "bars", "region", "cells", "heat", "density"]]
    role: NotRequired[Literal["main", "context", "guide"]]
    x: list[float | None]
    y: list[float | None]
    se: NotRequired[list[float | None] | None]
    values: NotRequired[list[float | None] | None]
    counts: NotRequired[list[int] | None]


class ServerMetadata(TypedDict):
    name: str
    version: str
    extensions: list[str]


class StoredRows(TypedDict):
    dataset: str


class Tensor(TypedDict):
    name: str
    datatype: Literal[
        "BOOL",
        "BYTES",
        "FP16",
        "FP32",
        "FP64",
        "INT8",
        "INT16",
        "INT32",
        "INT64",
        "UINT8",
        "UINT16",
        "UINT32",
        "UINT64",
    ]
    shape: list[int]
    data: NotRequired[list[Any] | None]
    parameters: NotRequired[dict[str, Any] | None]


class TensorMetadata(TypedDict):
    name: str
    datatype: Literal[
        "BOOL",
        "BYTES",
        "FP16",
        "FP32",
        "FP64",
        "INT8",
        "INT16",
        "INT32",
        "INT64",
        "UINT8",
        "UINT16",
        "UINT32",
        "UINT64",
    ]
    shape: list[int]


class TrainAtPoint(TypedDict):
    alpha: NotRequired[float | None]
    max_features: NotRequired[int | None]
    steps: NotRequired[int | None]
    name: NotRequired[str | None]
    model: str


class Uncertainty(TypedDict):
    standard_error: NotRequired[float | None]
    t: NotRequired[float | None]
    p: NotRequired[float | None]
    lower: NotRequired[float | None]
    upper: NotRequired[float | None]
    ratio_lower: NotRequired[float | None]
    ratio_upper: NotRequired[float | None]


class ValidatedScore(TypedDict):
    source: Literal["holdout", "cv"]
    metric: str
    label: str
    value: float


class AliasHistory(TypedDict):
    next: str | None
    items: list[AliasMove]


class ClassifierMetrics(TypedDict):
    rows: int
    r2: float | None
    mse: float | None
    rmse: float | None
    mae: float | None
    rss: float | None
    tss: float | None
    rse: float | None
    deviance: NotRequired[float | None]
    d2: NotRequired[float | None]
    concordance: NotRequired[float | None]
    transformed: NotRequired[RegressionMetrics | None]
    outputs: NotRequired[dict[str, RegressionMetrics] | None]
    accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None
    log_loss: float | None
    classes: list[bool | int | float | str]
    positive_class: NotRequired[bool | int | float | str | None]
    confusion_matrix: list[list[int]]
    per_class: list[ClassMetrics]


class ClassifierScore(TypedDict):
    rows: int
    r2: float | None
    mse: float | None
    rmse: float | None
    mae: float | None
    rss: float | None
    tss: float | None
    rse: float | None
    deviance: NotRequired[float | None]
    d2: NotRequired[float | None]
    concordance: NotRequired[float | None]
    transformed: NotRequired[RegressionMetrics | None]
    outputs: NotRequired[dict[str, RegressionMetrics] | None]
    accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None
    log_loss: float | None
    classes: list[bool | int | float | str]
    positive_class: NotRequired[bool | int | float | str | None]
    confusion_matrix: list[list[int]]
    per_class: list[ClassMetrics]
    warnings: list[Notice]


class CoefficientPath(TypedDict):
    alphas: list[float]
    terms: list[str]
    coefficients: NotRequired[list[list[float]] | None]
    intercepts: NotRequired[list[float] | None]
    outputs: NotRequired[dict[str, OutputPath] | None]
    nonzero: list[int]
    train_mse: NotRequired[list[float | None] | None]
    train_deviance: NotRequired[list[float | None] | None]
    kkt_residuals: list[float | None]
    entry_order: list[str]
    selected_alpha: float | None
    selected: int | None
    cv: CvCurve | None


class Column(TypedDict):
    name: str
    type: Literal["number", "category", "boolean", "date", "text"]
    header: NotRequired[str | None]
    missing: NotRequired[int]
    unnamed: NotRequired[bool]
    min: NotRequired[float | None]
    max: NotRequired[float | None]
    mean: NotRequired[float | None]
    integer: NotRequired[bool | None]
    unit: NotRequired[str | None]
    distinct: NotRequired[int | None]
    top: NotRequired[dict[str, int] | None]
    labels: NotRequired[list[bool | str] | None]
    decimal: NotRequired[Literal[".", ","] | None]
    thousands: NotRequired[Literal[","] | None]
    magnitude_letters: NotRequired[bool | None]
    dash_is_zero: NotRequired[bool | None]
    case_merged: NotRequired[bool | None]
    date_order: NotRequired[Literal["dmy", "mdy", "ymd"] | None]
    century_start: NotRequired[int | None]
    na_values: NotRequired[list[str] | None]
    flaw: NotRequired[Flaw | None]


class ComparisonPage(TypedDict):
    next: str | None
    items: list[ComparisonSummary]


class Dataset(TypedDict):
    id: str
    created_at: NotRequired[str | None]
    name: NotRequired[str | None]
    filename: NotRequired[str | None]
    sha256: str
    uri: NotRequired[str | None]
    parent: NotRequired[str | None]
    rows: int
    columns: list[Column]
    read: ReadOptions
    warnings: list[Notice]


class DatasetPage(TypedDict):
    next: str | None
    items: list[DatasetSummary]


class Drift(TypedDict):
    rows: int
    since: NotRequired[str | None]
    until: NotRequired[str | None]
    drifted: bool
    features: dict[str, FeatureDrift]
    interactions: NotRequired[dict[str, float | dict[str, float | None] | None] | None]
    predictions: DistributionDrift
    metrics: NotRequired[ClassifierMetrics | RegressionMetrics | None]
    interval: NotRequired[float | None]
    coverage: NotRequired[float | None]
    warnings: list[Notice]


class Effect(TypedDict):
    name: str
    kind: Literal["curve", "levels", "cycle", "pair"]
    features: list[str]
    importance: float | None
    points: NotRequired[list[EffectPoint] | None]
    density: NotRequired[Histogram | None]
    missing: NotRequired[EffectLevel | None]
    levels: NotRequired[list[EffectLevel] | None]
    cells: NotRequired[list[EffectCell] | None]


class ElasticNet(TypedDict):
    type: Literal["elastic-net"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation | None]
    positive: NotRequired[bool]
    bounds: NotRequired[dict[str, list[float | None]]]
    penalty_factors: NotRequired[dict[str, float]]
    class_weight: NotRequired[Literal["balanced"] | dict[str, float] | None]
    positive_class: NotRequired[bool | int | float | str | None]
    threshold: NotRequired[float | None]
    target_transform: NotRequired[Literal["log", "log1p"] | None]
    offset: NotRequired[str | None]
    family: NotRequired[
        Literal[
            "gaussian",
            "binomial",
            "multinomial",
            "poisson",
            "gamma",
            "tweedie",
            "negative-binomial",
            "quantile",
            "huber",
            "cox",
        ]
        | None
    ]
    power: NotRequired[float | None]
    theta: NotRequired[float | None]
    quantile: NotRequired[float | None]
    delta: NotRequired[float | None]
    exposure: NotRequired[str | None]
    event: NotRequired[str | None]
    max_features: NotRequired[int | None]
    max_iter: NotRequired[int | None]
    groups: NotRequired[Literal["columns"] | dict[str, list[Group]] | None]
    solver: NotRequired[Literal["auto", "coordinate-descent", "lars"]]
    selection: NotRequired[Literal["cyclic", "random"] | None]
    seed: NotRequired[int]
    tol: NotRequired[float | None]
    alpha: float
    l1_ratio: NotRequired[float]
    relax: NotRequired[float]


class ElasticNetCv(TypedDict):
    type: Literal["elastic-net-cv"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction1]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation]
    positive: NotRequired[bool]
    bounds: NotRequired[dict[str, list[float | None]]]
    penalty_factors: NotRequired[dict[str, float]]
    class_weight: NotRequired[Literal["balanced"] | dict[str, float] | None]
    positive_class: NotRequired[bool | int | float | str | None]
    threshold: NotRequired[float | None]
    target_transform: NotRequired[Literal["log", "log1p"] | None]
    offset: NotRequired[str | None]
    family: NotRequired[
        Literal[
            "gaussian",
            "binomial",
            "multinomial",
            "poisson",
            "gamma",
            "tweedie",
            "negative-binomial",
            "quantile",
            "huber",
            "cox",
        ]
        | None
    ]
    power: NotRequired[float | None]
    theta: NotRequired[float | None]
    quantile: NotRequired[float | None]
    delta: NotRequired[float | None]
    exposure: NotRequired[str | None]
    event: NotRequired[str | None]
    max_features: NotRequired[int | None]
    max_iter: NotRequired[int | None]
    groups: NotRequired[Literal["columns"] | dict[str, list[Group]] | None]
    solver: NotRequired[Literal["auto", "coordinate-descent", "lars"]]
    selection: NotRequired[Literal["cyclic", "random"] | None]
    seed: NotRequired[int]
    tol: NotRequired[float | None]
    alphas: NotRequired[int | list[Alpha]]
    l1_ratio: NotRequired[float | list[L1RatioItem]]
    relax: NotRequired[float | list[RelaxItem]]


class Estimate(TypedDict):
    standard_error: NotRequired[float | None]
    t: NotRequired[float | None]
    p: NotRequired[float | None]
    lower: NotRequired[float | None]
    upper: NotRequired[float | None]
    ratio_lower: NotRequired[float | None]
    ratio_upper: NotRequired[float | None]
    estimate: float
    standardized: NotRequired[float | None]
    odds_ratio: NotRequired[float | None]
    rate_ratio: NotRequired[float | None]
    hazard_ratio: NotRequired[float | None]
    percent_change: NotRequired[float | None]
    rows: NotRequired[int | None]
    hc3: NotRequired[Uncertainty | None]
    clustered: NotRequired[Uncertainty | None]
    vif: NotRequired[float | None]
    selection_frequency: NotRequired[float | None]


class ForwardSelection(TypedDict):
    type: Literal["forward-selection"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction2]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation | None]
    target_transform: NotRequired[Literal["log", "log1p"] | None]
    offset: NotRequired[str | None]
    max_features: NotRequired[int | None]
    max_iter: NotRequired[int | None]
    criterion: NotRequired[Literal["aic", "bic"] | None]


class ForwardStagewise(TypedDict):
    type: Literal["forward-stagewise"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction3]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation | None]
    target_transform: NotRequired[Literal["log", "log1p"] | None]
    offset: NotRequired[str | None]
    max_features: NotRequired[int | None]
    max_iter: NotRequired[int | None]
    criterion: NotRequired[Literal["aic", "bic"] | None]
    step: NotRequired[float]


class Gam(TypedDict):
    type: Literal["gam"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[Literal["auto"] | list[Interaction4]]
    missing_indicators: NotRequired[bool | None]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation | None]
    class_weight: NotRequired[Literal["balanced"] | dict[str, float] | None]
    positive_class: NotRequired[bool | int | float | str | None]
    threshold: NotRequired[float | None]
    target_transform: NotRequired[Literal["log", "log1p"] | None]
    offset: NotRequired[str | None]
    family: NotRequired[
        Literal[
            "gaussian",
            "binomial",
            "multinomial",
            "poisson",
            "gamma",
            "tweedie",
            "negative-binomial",
            "quantile",
            "huber",
            "cox",
        ]
        | None
    ]
    power: NotRequired[float | None]
    theta: NotRequired[float | None]
    quantile: NotRequired[float | None]
    delta: NotRequired[float | None]
    exposure: NotRequired[str | None]
    event: NotRequired[str | None]
    monotone: NotRequired[dict[str, Literal["increasing", "decreasing"]]]


class Glm(TypedDict):
    type: Literal["glm"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction5]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation | None]
    positive: NotRequired[bool]
    bounds: NotRequired[dict[str, list[float | None]]]
    reference_levels: NotRequired[dict[str, bool | int | float | str]]
    class_weight: NotRequired[Literal["balanced"] | dict[str, float] | None]
    positive_class: NotRequired[bool | int | float | str | None]
    threshold: NotRequired[float | None]
    target_transform: NotRequired[Literal["log", "log1p"] | None]
    offset: NotRequired[str | None]
    family: NotRequired[
        Literal[
            "gaussian",
            "binomial",
            "multinomial",
            "poisson",
            "gamma",
            "tweedie",
            "negative-binomial",
            "quantile",
            "huber",
            "cox",
        ]
        | None
    ]
    power: NotRequired[float | None]
    theta: NotRequired[float | None]
    quantile: NotRequired[float | None]
    delta: NotRequired[float | None]
    exposure: NotRequired[str | None]
    event: NotRequired[str | None]


class InferenceRequest(TypedDict):
    id: NotRequired[str | None]
    inputs: list[Tensor]
    outputs: NotRequired[list[RequestedOutput] | None]
    parameters: NotRequired[dict[str, Any] | None]


class InferenceResponse(TypedDict):
    model_name: str
    model_version: NotRequired[str | None]
    id: NotRequired[str | None]
    outputs: list[Tensor]
    parameters: NotRequired[dict[str, str] | None]


class Job(TypedDict):
    id: str
    request: str | None
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    model: str | None
    error: Problem | None
    attempts: int
    created_at: str
    finished_at: str | None


class JobPage(TypedDict):
    next: str | None
    items: list[Job]


class Lars(TypedDict):
    type: Literal["lars"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction6]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation | None]
    target_transform: NotRequired[Literal["log", "log1p"] | None]
    offset: NotRequired[str | None]
    max_features: NotRequired[int | None]
    max_iter: NotRequired[int | None]
    criterion: NotRequired[Literal["aic", "bic"] | None]
    alpha: NotRequired[float | None]
    lasso_modification: NotRequired[bool]


class Lasso(TypedDict):
    type: Literal["lasso"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction7]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation | None]
    positive: NotRequired[bool]
    bounds: NotRequired[dict[str, list[float | None]]]
    penalty_factors: NotRequired[dict[str, float]]
    class_weight: NotRequired[Literal["balanced"] | dict[str, float] | None]
    positive_class: NotRequired[bool | int | float | str | None]
    threshold: NotRequired[float | None]
    target_transform: NotRequired[Literal["log", "log1p"] | None]
    offset: NotRequired[str | None]
    family: NotRequired[
        Literal[
            "gaussian",
            "binomial",
            "multinomial",
            "poisson",
            "gamma",
            "tweedie",
            "negative-binomial",
            "quantile",
            "huber",
            "cox",
        ]
        | None
    ]
    power: NotRequired[float | None]
    theta: NotRequired[float | None]
    quantile: NotRequired[float | None]
    delta: NotRequired[float | None]
    exposure: NotRequired[str | None]
    event: NotRequired[str | None]
    max_features: NotRequired[int | None]
    max_iter: NotRequired[int | None]
    groups: NotRequired[Literal["columns"] | dict[str, list[Group]] | None]
    solver: NotRequired[Literal["auto", "coordinate-descent", "lars"]]
    selection: NotRequired[Literal["cyclic", "random"] | None]
    seed: NotRequired[int]
    tol: NotRequired[float | None]
    alpha: float
    relax: NotRequired[float]


class LassoCv(TypedDict):
    type: Literal["lasso-cv"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction8]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation]
    positive: NotRequired[bool]
    bounds: NotRequired[dict[str, list[float | None]]]
    penalty_factors: NotRequired[dict[str, float]]
    class_weight: NotRequired[Literal["balanced"] | dict[str, float] | None]
    positive_class: NotRequired[bool | int | float | str | None]
    threshold: NotRequired[float | None]
    target_transform: NotRequired[Literal["log", "log1p"] | None]
    offset: NotRequired[str | None]
    family: NotRequired[
        Literal[
            "gaussian",
            "binomial",
            "multinomial",
            "poisson",
            "gamma",
            "tweedie",
            "negative-binomial",
            "quantile",
            "huber",
            "cox",
        ]
        | None
    ]
    power: NotRequired[float | None]
    theta: NotRequired[float | None]
    quantile: NotRequired[float | None]
    delta: NotRequired[float | None]
    exposure: NotRequired[str | None]
    event: NotRequired[str | None]
    max_features: NotRequired[int | None]
    max_iter: NotRequired[int | None]
    groups: NotRequired[Literal["columns"] | dict[str, list[Group]] | None]
    solver: NotRequired[Literal["auto", "coordinate-descent", "lars"]]
    selection: NotRequired[Literal["cyclic", "random"] | None]
    seed: NotRequired[int]
    tol: NotRequired[float | None]
    alphas: NotRequired[int | list[Alpha]]
    relax: NotRequired[float | list[RelaxItem]]


class ModelEffects(TypedDict):
    output: str
    scale: str
    baseline: float | None
    level: float
    band: Literal["covariance", "bootstrap"] | None
    effects: list[Effect]
    omitted: int


class ModelMetadata(TypedDict):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelMetrics(TypedDict):
    train: ClassifierMetrics | RegressionMetrics
    holdout: NotRequired[ClassifierMetrics | RegressionMetrics | None]
    cv: NotRequired[CvMetrics | None]


class Ols(TypedDict):
    type: Literal["ols"]
    target: str | list[TargetItem]
    name: NotRequired[str | None]
    features: NotRequired[list[str] | None]
    exclude: NotRequired[list[str]]
    categorical: NotRequired[list[str]]
    polynomial: NotRequired[Polynomial | None]
    splines: NotRequired[bool | list[str] | dict[str, Curve]]
    date_parts: NotRequired[
        bool | dict[str, list[Literal["quarter", "month", "day", "weekday", "hour", "minute"]]]
    ]
    interactions: NotRequired[list[Interaction9]]
    missing_indicators: NotRequired[bool]
    standardize: NotRequired[bool]
    fit_intercept: NotRequired[bool]
    weight: NotRequired[str | None]
    holdout: NotRequired[Holdout | None]
    cv: NotRequired[CrossValidation | None]
    positive: NotRequired[bool]
    bounds: NotRequired[dict[str, list[float | None]]]
    reference_levels: NotRequired[dict[str, bool | int | float | str]]
    target_transform: NotRequired[Literal["log", "log1p"] | None]
    offset: NotRequired[str | None]


class OutputInference(TypedDict):
    intercept: NotRequired[Estimate | None]
    coefficients: NotRequired[dict[str, Estimate] | None]
    r2: NotRequired[float | None]
    adjusted_r2: NotRequired[float | None]
    residual_standard_error: NotRequired[float | None]
    f: NotRequired[float | None]
    f_p: NotRequired[float | None]
    log_likelihood: NotRequired[float | None]
    aic: NotRequired[float | None]
    bic: NotRequired[float | None]


class Panel(TypedDict):
    title: str
    x: Axis
    y: Axis
    series: list[Series]
    marks: NotRequired[list[Mark]]
    square: NotRequired[bool]


class Plot(TypedDict):
    caption: str
    notes: list[str]
    panels: list[Panel]


class PreviousModel(TypedDict):
    model: str
    metrics: ClassifierMetrics | RegressionMetrics


SpecDocument: TypeAlias = (
    Ols
    | Glm
    | Gam
    | Ridge
    | RidgeCv
    | RidgeClassifier
    | RidgeClassifierCv
    | Lasso
    | LassoCv
    | ElasticNet
    | ElasticNetCv
    | Lars
    | ForwardSelection
    | ForwardStagewise
)


class TrainOnDataset(TypedDict):
    dataset: str
    spec: (
        Ols
        | Glm
        | Gam
        | Ridge
        | RidgeCv
        | RidgeClassifier
        | RidgeClassifierCv
        | Lasso
        | LassoCv
        | ElasticNet
        | ElasticNetCv
        | Lars
        | ForwardSelection
        | ForwardStagewise
    )


class TrainOnRows(TypedDict):
    rows: list[dict[str, Any]]
    spec: (
        Ols
        | Glm
        | Gam
        | Ridge
        | RidgeCv
        | RidgeClassifier
        | RidgeClassifierCv
        | Lasso
        | LassoCv
        | ElasticNet
        | ElasticNetCv
        | Lars
        | ForwardSelection
        | ForwardStagewise
    )


Specs: TypeAlias = (
    Ols
    | Glm
    | Gam
    | Ridge
    | RidgeCv
    | RidgeClassifier
    | RidgeClassifierCv
    | Lasso
    | LassoCv
    | ElasticNet
    | ElasticNetCv
    | Lars
    | ForwardSelection
    | ForwardStagewise
)


class ComparisonRequest(TypedDict):
    dataset: NotRequired[str | None]
    model: NotRequired[str | None]
    specs: NotRequired[list[Specs]]
    models: NotRequired[list[str] | None]
    cv: NotRequired[CrossValidation | None]


class Entry(TypedDict):
    error: float | None
    se: float | None
    gap: float | None
    gap_se: float | None
    fold_errors: list[float | None]
    auc: NotRequired[float | None]
    accuracy: NotRequired[float | None]
    rank: int
    index: int
    model: str
    name: str | None
    spec: (
        Ols
        | Glm
        | Gam
        | Ridge
        | RidgeCv
        | RidgeClassifier
        | RidgeClassifierCv
        | Lasso
        | LassoCv
        | ElasticNet
        | ElasticNetCv
        | Lars
        | ForwardSelection
        | ForwardStagewise
    )
    alpha: float | None
    nonzero: int
    metrics: ModelMetrics
    score: NotRequired[ClassifierMetrics | RegressionMetrics | None]
    warnings: list[Notice]


class Model(TypedDict):
    id: str
    name: str | None
    version: int | None
    created_at: str
    dataset: str
    report: str
    spec: (
        Ols
        | Glm
        | Gam
        | Ridge
        | RidgeCv
        | RidgeClassifier
        | RidgeClassifierCv
        | Lasso
        | LassoCv
        | ElasticNet
        | ElasticNetCv
        | Lars
        | ForwardSelection
        | ForwardStagewise
    )
    alpha: float | None
    l1_ratio: NotRequired[float | None]
    relax: NotRequired[float | None]
    steps: NotRequired[int | None]
    theta: NotRequired[float | None]
    delta: NotRequired[float | None]
    nonzero: int
    rank: NotRequired[int | None]
    degrees_of_freedom: float | None
    rows: RowCounts
    metrics: ModelMetrics
    certificate: Certificate
    features: list[str]
    classes: NotRequired[list[bool | int | float | str] | None]
    predicts: NotRequired[
        Literal["mean", "median", "quantile", "robust mean", "relative hazard"] | None
    ]
    intercept: NotRequired[float | None]
    coefficients: NotRequired[dict[str, float] | None]
    outputs: NotRequired[dict[str, Output] | None]
    reference_levels: NotRequired[dict[str, str] | None]
    previous: NotRequired[PreviousModel | None]
    warnings: list[Notice]
    provenance: Provenance
    lineage: Lineage


class ModelInference(TypedDict):
    intercept: NotRequired[Estimate | None]
    coefficients: NotRequired[dict[str, Estimate] | None]
    r2: NotRequired[float | None]
    adjusted_r2: NotRequired[float | None]
    residual_standard_error: NotRequired[float | None]
    f: NotRequired[float | None]
    f_p: NotRequired[float | None]
    log_likelihood: NotRequired[float | None]
    aic: NotRequired[float | None]
    bic: NotRequired[float | None]
    outputs: NotRequired[dict[str, OutputInference] | None]
    deviance: NotRequired[float | None]
    null_deviance: NotRequired[float | None]
    dispersion: NotRequired[float | None]
    likelihood_ratio: NotRequired[float | None]
    likelihood_ratio_p: NotRequired[float | None]
    clusters: NotRequired[int | None]
    rows: int
    degrees_of_freedom: float | None
    residual_degrees_of_freedom: float | None
    condition_number: NotRequired[float | None]
    level: float
    warnings: list[Notice]


class ModelSummary(TypedDict):
    id: str
    name: str | None
    version: int | None
    created_at: str
    dataset: str
    report: str
    spec: (
        Ols
        | Glm
        | Gam
        | Ridge
        | RidgeCv
        | RidgeClassifier
        | RidgeClassifierCv
        | Lasso
        | LassoCv
        | ElasticNet
        | ElasticNetCv
        | Lars
        | ForwardSelection
        | ForwardStagewise
    )
    alpha: float | None
    l1_ratio: NotRequired[float | None]
    relax: NotRequired[float | None]
    steps: NotRequired[int | None]
    theta: NotRequired[float | None]
    delta: NotRequired[float | None]
    nonzero: int
    rank: NotRequired[int | None]
    degrees_of_freedom: float | None
    rows: RowCounts
    metrics: ModelMetrics
    certificate: Certificate
    validated: ValidatedScore | None


class Comparison(TypedDict):
    dataset: str
    cv: NotRequired[CrossValidation | None]
    rows: NotRequired[int | None]
    metric: Literal["mse", "log_loss", "deviance", "error_rate"]
    models: list[Entry]
    baseline: NotRequired[Gap | None]
    id: str
    created_at: str
    report: str


class ModelPage(TypedDict):
    next: str | None
    items: list[ModelSummary]
