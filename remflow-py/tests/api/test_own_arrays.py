"""`RemStats` from matrices that the user computed."""

import numpy as np
import pytest
from brute_force.likelihoods import log_likelihood
from helpers.compare import DENSE_ROUTES, assert_same_likelihood
from helpers.events import table_of
from helpers.messages import refused

import remflow

WAITS = np.array([0.5, 1, 2, 0.25, 1, 3])


def history_of(**options):
    return remflow.remify(table_of("AB BA AC CA BC CB", times=np.cumsum(WAITS)), **options)


def own(history=None, **changes):
    arguments = {
        "stats": np.random.default_rng(0).normal(size=(6, 4, 2)),
        "names": ["u", "v"],
        "formula": None,
        "observed_indices": [0, 1, 2, 3, 0, 1],
    }
    return remflow.RemStats(history or history_of(), **arguments | changes)


@pytest.mark.parametrize("route", DENSE_ROUTES, ids=str)
@pytest.mark.parametrize("columns", [1, 3, 9])
@pytest.mark.parametrize("timing", ["ordinal", "exact", "weighted"])
def test_ragged_matrices(timing, columns, route):
    rng, sizes = np.random.default_rng(columns), [1, 2, 7, 8, 33, 130]
    matrices = [rng.normal(size=(size, columns)) for size in sizes]
    weights = [rng.uniform(1, 5, size) if timing == "weighted" else 1 for size in sizes]
    observed, beta = [size - 1 for size in sizes], rng.normal(size=columns) / 2
    stats = own(
        history_of(ordinal=timing == "ordinal"),
        stats=matrices,
        names=[f"x{column}" for column in range(columns)],
        observed_indices=observed,
        sampling_weights=weights if timing == "weighted" else None,
    )
    exposures = None if timing == "ordinal" else [*map(np.multiply, WAITS, weights)]
    expected = log_likelihood(matrices, [[row] for row in observed], beta, exposures=exposures)
    assert_same_likelihood(remflow.loglik(stats, beta, **route), expected)
    assert stats.summary()["riskset_sizes"] == sizes
    with refused("rows"):
        stats.to_numpy()


@pytest.mark.parametrize(
    ("count", "event_indices", "points"), [(5, None, [1, 2, 3, 4, 5]), (2, [2, 5], [2, 5])]
)
def test_which_waiting_times_belong_to_the_matrices(count, event_indices, points):
    stats = own(
        stats=np.zeros((count, 4, 2)), observed_indices=[0] * count, event_indices=event_indices
    )
    assert remflow.loglik(stats, [1, 1]).value == pytest.approx(-4 * WAITS[points].sum())


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.float32,
        np.int8,
        np.ndarray.tolist,
        lambda x: np.repeat(x, 2, 1)[:, ::2],
    ],
)
def test_any_layout_or_type_of_number(convert):
    x = np.arange(48.0).reshape(6, 4, 2) % 5
    np.testing.assert_array_equal(own(stats=convert(x)).to_numpy(), x)


def test_the_matrices_are_copied():
    x = np.ones((6, 4, 2))
    stats = own(stats=x)
    x[:] = np.nan
    np.testing.assert_array_equal(stats.to_numpy(), 1)


def test_an_ordinal_fit_leaves_out_the_baseline():
    history, x = history_of(ordinal=True), own().to_numpy()
    stats = own(history, stats=np.insert(x, 1, 1, axis=2), names=["u", "baseline", "v"])
    fit = remflow.remstimate(history, stats)
    assert (fit.names, fit.metadata["evaluator"]) == (["u", "v"], "dense")
    assert stats.stats[0].shape == (4, 3)
    np.testing.assert_array_equal(fit.coef, remflow.remstimate(history, own(history)).coef)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"names": ["u"]}, ["names"]),
        ({"stats": np.zeros((6, 4))}, ["dimensions"]),
        ({"stats": np.zeros((6, 0, 2))}, ["row"]),
        ({"stats": np.full((6, 4, 2), np.nan)}, ["finite"]),
        ({"stats": np.full((6, 4, 2), np.inf)}, ["finite"]),
        ({"stats": [], "observed_indices": []}, ["time point"]),
        ({"stats": np.zeros((3, 4, 2)), "observed_indices": [0] * 3}, ["event_indices"]),
        ({"observed_indices": [0] * 5}, ["observed"]),
        ({"observed_indices": [4] * 6}, ["observed", "4"]),
        ({"observed_indices": [-1] * 6}, ["observed_indices"]),
        ({"observed_indices": [0.5] * 6}, ["observed_indices"]),
        ({"observed_index_groups": [[3]] * 6}, ["observed_index_groups"]),
        ({"event_indices": [0, 1, 2, 3, 4, 6]}, ["event_indices"]),
        ({"event_indices": [0, 1]}, ["event_indices"]),
        ({"sampling_weights": np.ones((6, 3))}, ["weights"]),
        ({"sampling_weights": -np.ones((6, 4))}, ["weights"]),
        ({"sampling_weights": np.full((6, 4), np.nan)}, ["weights"]),
        ({"sample_map": [[1, 2]]}, ["sample_map"]),
    ],
)
def test_bad_values(changes, words):
    with refused(*words):
        own(**changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"names": "uv"},
        {"stats": np.full((6, 4, 2), "x")},
        {"stats": np.zeros((6, 4, 2), dtype=complex)},
    ],
)
def test_wrong_types(changes):
    with refused(*changes, kind=TypeError):
        own(**changes)
