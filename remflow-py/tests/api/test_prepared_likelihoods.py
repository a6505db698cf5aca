"""`Likelihood`, which sets up once what `loglik` sets up at each call."""

import os

import numpy as np
import pandas as pd
import pytest
from helpers.arrays import assert_close_in_float32, assert_identical, own_arrays
from helpers.messages import refused

import remflow
from remflow.estimate._likelihood import SingleLikelihood


@pytest.mark.parametrize("evaluator", ["incremental", "sweep", "dense"])
def test_each_pass_equals_a_fresh_one(stats, evaluator):
    options = {"backend": "cpu", "evaluator": evaluator}
    ready = remflow.Likelihood(stats, **options)
    betas = np.random.default_rng(0).normal(size=(70, 3)) / 4
    assert ready([1e4, 0, 0]).value == -np.inf
    for beta, actual in zip(betas, ready.each(betas), strict=True):
        assert_identical(actual, remflow.loglik(stats, beta, **options))
    assert ready.plan.evaluator == evaluator
    assert not any(ready.usage.values())


def test_vectors_by_name(stats):
    ready = remflow.Likelihood(stats)
    table = pd.DataFrame({"reciprocity": [0.3], "baseline": [-2], "inertia": [0.1]})
    assert_identical(ready.each(table)[0], ready([-2, 0.1, 0.3]))
    assert ready.each([]) == []
    with refused("2 coefficients", "3 statistics"):
        ready.each([[0, 0, 0], [0, 0]])
    with refused("coefs", kind=TypeError):
        ready.each(1.0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_starts_threads_of_its_own():
    stats, beta = own_arrays([2000] * 200, 2)
    ready = remflow.Likelihood(stats, backend="cpu", ncores=2)
    assert ready.plan.threads == 2
    expected = ready(beta).value
    if (child := os.fork()) == 0:
        os._exit(int(ready(beta).value != expected))
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(("timing", "size"), [("ordinal", 1), ("ordinal", 50), ("weighted", 1)])
@pytest.mark.parametrize("columns", [1, 4, 5, 12])
def test_the_float32_kernel(columns, timing, size):
    stats, beta = own_arrays([1, 15, 16, 17, 511, 512, 513, 1500], columns, timing)
    expected = remflow.loglik(stats, size * beta, backend="ndarray")
    assert_close_in_float32(SingleLikelihood(stats, backend="cpu")(size * beta), expected)


@pytest.mark.parametrize("size", [0, -1, 2.5])
def test_a_chunk_is_a_whole_number_of_rows(stats, size):
    with refused("riskset_chunk_size"):
        remflow.Likelihood(stats, riskset_chunk_size=size)
