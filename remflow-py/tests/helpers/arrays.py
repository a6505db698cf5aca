"""Statistics from random matrices."""

import numpy as np
from helpers.events import uniform_events

import remflow


def own_arrays(sizes, columns, timing="ordinal", seed=0):
    """Values are whole multiples of 1/256, so a float32 holds them and their differences."""
    rng = np.random.default_rng(seed)
    history = remflow.remify(uniform_events(3, len(sizes)), ordinal=timing == "ordinal")
    matrices = [np.round(256 * rng.normal(size=(size, columns))) / 256 for size in sizes]
    weights = [rng.integers(1, 9, size) / 2 for size in sizes] if timing == "weighted" else None
    names, observed = [f"x{k}" for k in range(columns)], rng.integers(sizes).tolist()
    stats = remflow.RemStats(history, matrices, names, None, observed, sampling_weights=weights)
    return stats, np.round(64 * rng.normal(size=columns) / np.sqrt(columns + 1)) / 64


def assert_identical(actual, expected):
    assert actual.value == expected.value
    np.testing.assert_array_equal(actual.gradient, expected.gradient)
    np.testing.assert_array_equal(actual.information, expected.information)


def assert_close_in_float32(actual, expected):
    """The statistics are of size 1, so that is the least that rounding is relative to."""
    for part in ("value", "gradient", "information"):
        got, want = getattr(actual, part), getattr(expected, part)
        assert np.abs(got - want).max() <= 2e-5 * max(np.abs(want).max(), 1), part
