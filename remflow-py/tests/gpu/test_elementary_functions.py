"""The kernels' own exp, log1p and reciprocal, read off the likelihood of one time point."""

import numpy as np
import pytest

import remflow


def one_cell(effect, weight=1.0, wait=1.0):
    """Of the six dyads of three actors, one has a past, and another has the only modelled event."""
    events = {"time": [1, 1 + wait], "sender": [1, 2], "receiver": [2, 3], "weight": [weight, 1]}
    stats = remflow.remstats(remflow.remify(events, ordinal=True), f"~ {effect}")
    return remflow.Likelihood(stats, backend="cuda")


def test_log1p():
    small = [1e-150, 1e-17, 1e-9, 0.41, 0.42, 1, 1.83, 2**53, 1e20]
    for weight in [*small, *np.exp(np.random.default_rng(1).uniform(-5, 20, 20))]:
        gradient = one_cell("inertia(transform='log1p')", weight)([0]).gradient
        assert gradient[0] == pytest.approx(-np.log1p(weight) / 6, rel=2e-15, abs=0)


def test_recency():
    for wait in [2**-30, 0.5, 1, 2, 6, 1234.5, 2**40]:
        gradient = one_cell("recencyContinue", wait=wait)([0]).gradient
        assert gradient[0] == pytest.approx(-1 / (wait + 1) / 6, rel=1e-15, abs=0)


def test_exp_up_to_and_beyond_its_bounds():
    exponents = np.r_[np.linspace(-699, 99, 301), -1e300, -800, -700.5, 100, 100.5, 600]
    results = one_cell("inertia").each(exponents[:, None])
    shares = np.exp(exponents) / (np.exp(exponents) + 5)
    expected = np.where(exponents < -700, 0, -shares)
    np.testing.assert_allclose([it.gradient[0] for it in results], expected, rtol=2e-15)
