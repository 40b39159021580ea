import subprocess
import sys

SCRIPT = """
import numpy as np, scipy.sparse as sp
from solvers.fitting import fit
from solvers.inference.choice import sampling_of
from solvers.kernels.jit import KERNELS
from solvers.data.folds import Folds
from solvers.config import FitConfig
from solvers.data.rows import rows_of
from solvers.warmup import warm_up

warm_up()
before = {kernel: len(kernel.signatures) for kernel in KERNELS}
random = np.random.default_rng(0)
folds = Folds((np.arange(20) % 2).astype(np.int8), 2)
for terms in (1, 4, 230):
    x = random.standard_normal((20, terms))
    locked, gaps = np.asfortranarray(x), np.where(x > 2, np.nan, x)
    locked.flags.writeable = False
    for own in (x, locked, gaps, sp.csr_array(x), sp.csr_array(np.tile(x, 12) * (x[:, :1] > 0))):
        for y in (x[:, 0] ** 3, np.asfortranarray(random.standard_normal((20, 2)))):
            rows = rows_of(own, y, random.uniform(1, 2, 20))
            fit(rows, FitConfig("ridge", (1, 2)), "loo")
            fit(rows, FitConfig("elastic-net", 3, (1, 0.5), relax=(0,)), folds)
            fit(rows, FitConfig("elastic-net", (1,), solver="coordinate-descent", shuffle_seed=1))
            fit(rows, FitConfig("ridge", (1,), lower=np.zeros(rows.terms), intercept=False))
            if rows.terms < 2500:
                fit(rows, FitConfig("lars"), folds)
                sampling = sampling_of(rows, FitConfig("ols"), fit(rows, FitConfig("ols")))
                sampling.sandwich(lambda same: same).hc3_errors()
print([kernel.signatures for kernel in KERNELS if len(kernel.signatures) > before[kernel]])
"""

FIRST_LASSO = """
import numpy as np
from solvers import FitConfig, fit, rows_of, warm_up_active_set
from solvers.kernels.active_set import solve_points

warm_up_active_set()
x = np.random.default_rng(0).standard_normal((20, 3))
fit(rows_of(x, x[:, 0]), FitConfig("elastic-net", (0.1,)))
print(len(solve_points.signatures))
"""


def test_the_active_set_is_warmed_up_with_the_types_that_a_lasso_uses():
    assert subprocess.check_output([sys.executable, "-c", FIRST_LASSO], text=True) == "1\n"


def test_no_kernel_compiles_after_the_warm_up():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr) == ("[]", "")
