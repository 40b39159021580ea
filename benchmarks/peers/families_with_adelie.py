"""adelie's paths for the families, and its group lasso."""

from functools import partial

import adelie
import numpy as np
import scipy.sparse as sp

from benchmarks.peers.family_folds import ways_to_validate
from benchmarks.peers.task import CLASSES, Answer, Settings, Task

_WHOLE_PATH = {"early_exit": False, "progress_bar": False}


def settings(task: Task) -> Settings:
    if task.kind == "group-lasso":
        return {
            mode: partial(_group_path, mode == "covariance") for mode in ("covariance", "naive")
        }
    return ways_to_validate(_path, task)


def _path(task: Task) -> tuple[np.ndarray, np.ndarray]:
    x, y, alphas, options = task.x, task.y, task.alphas, dict(_WHOLE_PATH)
    x = adelie.matrix.sparse(sp.csc_matrix(x)) if sp.issparse(x) else x
    if task.family == "multinomial":
        loss = adelie.glm.multinomial(np.eye(CLASSES)[y.astype(int)])
        # It divides the loss by the classes, and fits only the grouped penalty across them.
        alphas = alphas / CLASSES
    elif task.family == "cox":
        loss = adelie.glm.cox(np.zeros(len(y)), y, task.event)
        options["intercept"] = False
    else:
        loss = getattr(adelie.glm, str(task.family))(y)
    state = adelie.grpnet(x, loss, lmda_path=alphas, **options)
    path = state.betas.toarray().reshape(len(state.lmdas), -1, task.outputs).swapaxes(1, 2)
    return path, np.reshape(state.intercepts, (len(path), -1))


def _group_path(on_gram: bool, task: Task) -> Answer:
    x, y, starts = task.x, task.y, np.unique(task.groups, return_index=True)[1]
    options = {"groups": starts, "lmda_path": task.alphas, **_WHOLE_PATH}
    if on_gram:
        state = adelie.gaussian_cov(
            np.asfortranarray(x.T @ x / len(y)), x.T @ y / len(y), **options
        )
    else:
        state = adelie.grpnet(x, adelie.glm.gaussian(y), **options)
    return state.betas[-1].toarray(), task.alphas[-1]
