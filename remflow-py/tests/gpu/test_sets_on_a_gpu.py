"""Listed and sampled sets on a GPU, against the CPU."""

import numpy as np
import pytest
from brute_force import sets as plain
from helpers.messages import refused

import remflow

pytestmark = pytest.mark.filterwarnings("ignore:kept .* duplicate")


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("sampling", [False, True])
def test_stored_sets(directed, sampling):
    history = plain.history_of(plain.random_events(1, directed, 60, 12), 12)
    effects = "~ inertia(over='max') + subsetRepetition(2, transform='log1p') + exactRepetition()"
    stats = remflow.remstats(history, effects, sampling=sampling)
    found, expected = (remflow.remstimate(history, stats, backend=it) for it in ("cuda", "cpu"))
    assert (found.metadata["backend"], found.metadata["evaluator"]) == ("cuda", "dense")
    np.testing.assert_allclose([found.coef, found.se], [expected.coef, expected.se], rtol=1e-7)


def test_the_polynomial_is_refused_by_name():
    history = plain.history_of(plain.random_events(1, True))
    with refused("polynomial", kind=remflow.RemflowError):
        remflow.remstimate(history, remflow.remstats(history, "~ inertia()"), backend="cuda")
