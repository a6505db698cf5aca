"""Networks, the algebra, offsets and closed dyads on a GPU, against the CPU."""

import numpy as np
import pytest
from brute_force.test_networks_match import case_stats, coefficients, random_case

import remflow

pytestmark = pytest.mark.filterwarnings("ignore:.*(sorted by time|means little)")


@pytest.mark.parametrize("seed", range(18))
def test_random_combinations(seed):
    stats = case_stats(*random_case(seed))
    beta = coefficients(stats, seed)
    expected = remflow.loglik(stats, beta, backend="cpu")
    for route in ({}, {"evaluator": "dense"}):
        found = remflow.loglik(stats, beta, backend="cuda", **route)
        for name in ("value", "gradient", "information"):
            np.testing.assert_allclose(
                getattr(found, name), getattr(expected, name), rtol=1e-8, atol=1e-8
            )
