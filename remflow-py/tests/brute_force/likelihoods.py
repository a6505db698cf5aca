"""Each likelihood by its definition, one time point at a time: value, score and information."""

import itertools
import math
from collections import namedtuple
from functools import cache

import numpy as np

Likelihood = namedtuple("Likelihood", "value gradient information")


def _log_sum(eta, x):
    """log(sum(exp(eta))), and the mean and covariance of x under those weights."""
    weights = np.exp(eta - eta.max())
    shares = weights / weights.sum()
    mean = shares @ x
    return eta.max() + math.log(weights.sum()), mean, (x - mean).T * shares @ (x - mean)


@cache
def _subsets(rows, size):
    return np.array(list(itertools.combinations(range(rows), size)))


def exact_time_term(x, observed, beta, exposure):
    """`exposure` is the waiting time, times each row's weight if rows are sampled."""
    with np.errstate(over="ignore", invalid="ignore"):
        mu = exposure * np.exp(x @ beta)
        return Likelihood(
            (x[observed] @ beta).sum() - mu.sum(), x[observed].sum(axis=0) - mu @ x, x.T * mu @ x
        )


def ordinal_term(x, observed, beta, ties):
    # A shift of all rows cancels, and this one keeps the digits of large covariates.
    x = x - x[observed[0]]
    eta, d = x @ beta, len(observed)
    if d == 1 or ties == "breslow" or len(set(observed)) < d:
        denominators = [_log_sum(eta, x)] * d
    elif ties == "efron":
        is_observed = np.isin(np.arange(len(x)), observed)
        denominators = [_log_sum(eta + np.log(1 - k / d * is_observed), x) for k in range(d)]
    else:
        sums = sum(x[members] for members in _subsets(len(x), d).T)
        denominators = [_log_sum(sums @ beta, sums)]
    log_sum, mean, covariance = map(sum, zip(*denominators, strict=True))
    return Likelihood(eta[observed].sum() - log_sum, x[observed].sum(axis=0) - mean, covariance)


def log_likelihood(matrices, observed, beta, *, exposures=None, ties="exact"):
    """Time is exact if there are `exposures`, and ordinal otherwise."""
    beta = np.asarray(beta, dtype=float)
    terms = [
        ordinal_term(x, rows, beta, ties)
        if exposures is None
        else exact_time_term(x, rows, beta, exposures[m])
        for m, (x, rows) in enumerate(zip(matrices, observed, strict=True))
    ]
    with np.errstate(over="ignore", invalid="ignore"):
        return Likelihood(*map(sum, zip(*terms, strict=True)))
