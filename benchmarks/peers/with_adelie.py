"""adelie's paths. Its own `cv_grpnet` takes neither folds nor a grid."""

from functools import partial

import adelie
import numpy as np
from joblib import cpu_count

from benchmarks.peers.folds import cross_validate
from benchmarks.peers.task import Settings, Task

_WHOLE_PATH = {"early_exit": False, "progress_bar": False}


def settings(task: Task) -> Settings:
    modes = {"covariance": _on_gram, "naive": _on_rows} if task.tall else {"naive": _on_rows}
    ways: Settings = {}
    for mode, solve in modes.items():
        ways[f"{mode}, parallel folds"] = partial(cross_validate, solve, forked=True)
        ways[mode] = partial(cross_validate, solve, forked=False)
    threaded = partial(_on_rows, threads=cpu_count())
    return ways | {"naive, n_threads": partial(cross_validate, threaded, forked=False)}


def _on_rows(
    x: np.ndarray, y: np.ndarray, alphas: np.ndarray, l1_ratio: float, threads: int = 1
) -> np.ndarray:
    loss = adelie.glm.gaussian(y)
    state = adelie.grpnet(
        x, loss, alpha=l1_ratio, lmda_path=alphas, intercept=False, n_threads=threads, **_WHOLE_PATH
    )
    return state.betas.toarray()


def _on_gram(x: np.ndarray, y: np.ndarray, alphas: np.ndarray, l1_ratio: float) -> np.ndarray:
    gram = np.asfortranarray(x.T @ x / len(y))
    state = adelie.gaussian_cov(
        gram, x.T @ y / len(y), alpha=l1_ratio, lmda_path=alphas, **_WHOLE_PATH
    )
    return state.betas.toarray()
