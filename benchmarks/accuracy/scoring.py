"""Scores a peer on one split of a table: `scoring PEER FOLDER TABLE SEED` prints it as JSON."""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn import ensemble, metrics

from benchmarks.accuracy.tables import TABLES, Table, split

BOOSTING, EBM = "histogram boosting", "EBM"


def score(table: Table, actual: ArrayLike, predicted: Any) -> float:
    """R², or the AUC of one probability a sorted class, averaged over more than two classes."""
    if not table.classes:
        return float(metrics.r2_score(actual, predicted))
    chances = predicted[:, 1] if predicted.shape[1] == 2 else predicted
    return float(metrics.roc_auc_score(actual, chances, multi_class="ovr"))


def peer_result(peer: str, table: Table, frame: pd.DataFrame, seed: int) -> tuple[float, float]:
    """The peer's score with its default settings, and the CPU seconds of its fit."""
    texts = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    train, test = split(frame.astype(dict.fromkeys(texts, "category")), seed)
    kind = "Classifier" if table.classes else "Regressor"
    if peer == EBM:
        from interpret import glassbox

        model = getattr(glassbox, f"ExplainableBoosting{kind}")(n_jobs=1)
    else:
        model = getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0)
    start = time.process_time()
    model.fit(train.drop(columns=table.target), train[table.target].to_numpy())
    seconds = time.process_time() - start
    predict = model.predict_proba if table.classes else model.predict
    return score(table, test[table.target], predict(test.drop(columns=table.target))), seconds


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, folder, name, seed = sys.argv[1:]
    [table] = [table for table in TABLES if table.name == name]
    print(json.dumps(peer_result(peer, table, table.load(Path(folder)), int(seed))))
