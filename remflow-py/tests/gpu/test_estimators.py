"""A small case of each estimator on a GPU, against the CPU."""

import numpy as np
import pytest
from helpers.simulated import options_of, simulated, statistics_of

import remflow

RATES = np.array([[-1], [-1], [-3], [-3], [-3]])
STATS = statistics_of(simulated(5, 130, RATES, 0.3, 0.1))
CHAIN = {"nsim": 8, "burnin": 2, "nchains": 1}
OPTIONS = {
    "fixed steps": {"method": "HMC", "L": 3, "epsilon": 0.02, "seed": 1, **CHAIN},
    "NUTS": {"method": "HMC", "seed": 1, **CHAIN},
    "lasso": {"penalty": {"lambda": 0.002}},
    **{name: options_of(name) for name in ("shrinkage", "random", "mixture")},
    "folds": options_of("lasso"),
}


@pytest.mark.filterwarnings("ignore:the chains did not converge", "ignore:.*diverged")
@pytest.mark.parametrize("name", OPTIONS)
def test_fits_equal_those_of_the_cpu(name):
    on_gpu, on_cpu = (
        remflow.remstimate(STATS.history, STATS, backend=it, **OPTIONS[name])
        for it in ("cuda", "cpu")
    )
    assert on_gpu.metadata["backend"] == "cuda"
    np.testing.assert_allclose(on_gpu.coef, on_cpu.coef, atol=1e-6)
    np.testing.assert_allclose(*(getattr(it, "draws", 0) for it in (on_gpu, on_cpu)), atol=1e-6)


def test_windows_equal_those_of_the_cpu():
    on_gpu, on_cpu = (
        remflow.remwindow(STATS.history, STATS, n_windows=2, backend=it) for it in ("cuda", "cpu")
    )
    assert on_gpu.fits[1].metadata["backend"] == "cuda"
    np.testing.assert_allclose(on_gpu.tidy().estimate, on_cpu.tidy().estimate, atol=1e-8)
