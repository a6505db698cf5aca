"""Holds remflow's statistics and likelihoods equal to those of brute force."""

import numpy as np
from brute_force.design import dense_design
from brute_force.likelihoods import log_likelihood
from helpers.models import statistics

import remflow

DENSE_ROUTES = [{"backend": "cpu", "evaluator": "dense"}, {"backend": "ndarray"}]


def checked_statistics(history, terms, products=(), *, number=float, **memory):
    """remflow's statistics and the brute-force array, once they are shown to be equal."""
    names, expected = dense_design(history, terms, products, number=number, **memory)
    stats = statistics(history, terms, products, **memory)
    assert stats.names == names
    actual = stats.to_numpy()
    for column, name in enumerate(names):
        np.testing.assert_allclose(
            actual[..., column],
            expected[..., column],
            rtol=1e-10,
            atol=1e-11,
            err_msg=f"column {column}, {name}, of {terms}",
        )
    return stats, expected


def varies_in_time(terms, products, memory):
    """Whether some column moves on every row as time passes, which rules out `incremental`."""
    factors = [terms[at].effect for positions in products for at in positions]
    return (
        memory == "decay"
        or not {"event", "psABXY"}.isdisjoint(factors)
        or any(
            term.effect.startswith("recency")
            or term.options.get("memory") == "decay"
            or term.options.get("scaling") == "std"
            or (term.options.get("scaling") == "prop" and "degree" in term.effect.lower())
            for term in terms
        )
    )


def routes(terms, products=(), memory="full"):
    """The options of `loglik` for each evaluator and backend that must accept these terms."""
    sparse = ["sweep"] if varies_in_time(terms, products, memory) else ["sweep", "incremental"]
    return [*DENSE_ROUTES, *({"backend": "cpu", "evaluator": name} for name in sparse)]


def tie_rules(history):
    if not history.ordinal:
        return ["breslow"]
    return ["exact", "breslow", "efron"] if len(history.times) < len(history.events) else ["auto"]


def moderate_coefficients(x, seed=0, reach=2.0):
    """Coefficients under which no column moves a predictor by more than `reach`."""
    largest = np.maximum(np.abs(x).max(axis=(0, 1)), 1)
    return np.random.default_rng(seed).uniform(-reach, reach, len(largest)) / largest


def assert_same_likelihood(actual, expected, *, observed_size=0.0, context=None):
    """`observed_size` is the largest summed observed statistic, which the score cancels."""
    assert abs(actual.value - expected.value) <= 1e-11 * abs(expected.value), context
    score_size = max(np.abs(expected.gradient).max(), observed_size)
    assert np.abs(actual.gradient - expected.gradient).max() <= 1e-9 * score_size, context
    error = np.abs(actual.information - expected.information).max()
    # Where one row takes all the probability, what is left is the rounding of the second moments.
    rounding = 4 * np.finfo(float).eps * observed_size**2
    assert error <= 1e-9 * np.abs(expected.information).max() + rounding, context


def assert_likelihoods_match(history, stats, x, beta, options):
    """Compare each of `options` under each rule for ties."""
    observed = history.observed
    exposures = None if history.ordinal else history.waiting_times
    size = sum(np.abs(x[m, rows]).sum(axis=0) for m, rows in enumerate(observed)).max()
    for ties in tie_rules(history):
        expected = log_likelihood(x, observed, beta, exposures=exposures, ties=ties)
        for route in options:
            actual = remflow.loglik(stats, beta, ties=ties, **route)
            context = (route, ties, str(stats.formula), list(beta))
            assert_same_likelihood(actual, expected, observed_size=size, context=context)


def check_model(history, terms, products=(), *, number=float, **memory):
    """Compare the statistics, and then the likelihood at moderate coefficients."""
    stats, x = checked_statistics(history, terms, products, number=number, **memory)
    options = routes(terms, products, memory.get("memory"))
    assert_likelihoods_match(history, stats, x, moderate_coefficients(x), options)
