"""The dense kernel on a GPU against the plain backend."""

import numpy as np
import pytest
from brute_force.design import term
from brute_force.histories import history_of_kind
from helpers.arrays import assert_close_in_float32, assert_identical, own_arrays
from helpers.compare import (
    assert_likelihoods_match,
    assert_same_likelihood,
    checked_statistics,
    moderate_coefficients,
)
from helpers.events import uniform_events

import remflow
from remflow.estimate._likelihood import SingleLikelihood

pytestmark = pytest.mark.usefixtures("either_order")

# Around the sizes of a warp, of two rows for each of its lanes, and of a piece.
RAGGED = [1, 2, 31, 32, 33, 64, 65, 1023, 1024, 1025, 2500, 7]


def plain(stats, beta):
    return remflow.loglik(stats, beta, backend="ndarray")


@pytest.mark.parametrize("timing", ["ordinal", "exact", "weighted"])
@pytest.mark.parametrize("columns", [1, 4, 8, 9, 23])
def test_ragged_matrices(columns, timing):
    stats, beta = own_arrays(RAGGED, columns, timing)
    assert_same_likelihood(remflow.loglik(stats, beta, backend="cuda"), plain(stats, beta))


@pytest.mark.parametrize("size", [20, 3000])
@pytest.mark.parametrize("columns", [4, 9])
def test_huge_coefficients(columns, size):
    stats, beta = own_arrays(RAGGED, columns)
    actual = remflow.loglik(stats, size * beta, backend="cuda")
    assert_same_likelihood(actual, plain(stats, size * beta), observed_size=10)


@pytest.mark.parametrize("kind", ["sparse tied ordinal", "crowded typed ordinal", "active"])
def test_the_rows_of_a_design_under_each_rule(kind):
    history = history_of_kind(kind)
    stats, x = checked_statistics(
        history, [term(name) for name in ("inertia", "otp", "isp", "osp")]
    )
    routes = [
        {"backend": "cuda", "evaluator": "dense", "riskset_chunk_size": n} for n in (None, 17)
    ]
    assert_likelihoods_match(history, stats, x, moderate_coefficients(x), routes)


@pytest.mark.parametrize("ordinal", [False, True])
def test_sampled_risk_sets(ordinal):
    history = remflow.remify(uniform_events(30, 200), ordinal=ordinal)
    formula = "~ inertia() + outdegreeSender() + otp()" + " + isp()" * ordinal
    stats, beta = remflow.remstats(history, formula, sampling=True, seed=1), [-0.3, 0.1, 0.2, 0.1]
    assert_same_likelihood(remflow.loglik(stats, beta, backend="cuda"), plain(stats, beta))


@pytest.mark.parametrize("rows", [50, 1024, 3000])
def test_streaming_holds_only_a_chunk_and_gives_the_same_result(rows):
    stats, beta = own_arrays(RAGGED * 3, 4, "weighted")
    held, streamed = (
        remflow.Likelihood(stats, backend="cuda", riskset_chunk_size=size) for size in (None, rows)
    )
    array, sent = 3 * sum(RAGGED) * 5 * 8, streamed.usage["uploaded_bytes"]
    (assert_identical if rows >= 1024 else assert_same_likelihood)(streamed(beta), held(beta))
    assert streamed.usage["uploaded_bytes"] - sent == array + beta.nbytes
    assert streamed.usage["device_bytes"] < array / 3 < array < held.usage["device_bytes"]


def test_an_array_takes_little_more_than_its_own_size():
    stats, beta = own_arrays([2450] * 20, 4)
    on_gpu = remflow.Likelihood(stats, backend="cuda")
    on_gpu(beta)
    assert on_gpu.usage["device_bytes"] < 1.02 * 20 * 2450 * 4 * 8
    assert on_gpu.plan.device_memory_bytes == pytest.approx(on_gpu.usage["device_bytes"], rel=0.01)


def test_more_time_points_than_one_launch_takes():
    stats, beta = own_arrays(np.arange(66_000) % 3 + 1, 1, "exact")
    on_gpu = remflow.Likelihood(stats, backend="cuda")
    assert_same_likelihood(on_gpu(beta), remflow.loglik(stats, beta, backend="cpu"))
    assert on_gpu.usage["launches"] > 5


@pytest.mark.parametrize(("columns", "timing", "size"), [(4, "ordinal", 50), (9, "weighted", 1)])
def test_float32(columns, timing, size):
    stats, beta = own_arrays(RAGGED, columns, timing)
    single = SingleLikelihood(stats, backend="cuda")
    assert_close_in_float32(single(size * beta), plain(stats, size * beta))
    assert single.usage["device_bytes"] < 0.6 * sum(RAGGED) * (columns + 1) * 8
