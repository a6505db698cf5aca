"""Models of event attributes, against their likelihoods in NumPy."""

import pickle

import numpy as np
import pytest
from helpers.messages import refused, warned
from helpers.simulated import EFFECTS, varied_events

import remflow

RNG = np.random.default_rng(0)
EVENTS = varied_events().assign(size=RNG.normal(size=250), tone=RNG.choice(list("abc"), 250))
EVENTS.loc[5, ["size", "tone"]] = None


def fitted(attribute, kind, model="tie", **options):
    history = remflow.remify(EVENTS, model=model, event_attributes=["size", "tone"])
    return remflow.remtribute(
        history, effects=EFFECTS, attribute=attribute, attribute_type=kind, **options
    )


@pytest.mark.parametrize("model", ["tie", "actor"])
def test_least_squares(model):
    fit = fitted("size", "numeric", model)
    x = np.column_stack([np.ones(248), fit.data[fit.stat_names]])
    beta, (squares,), *_ = np.linalg.lstsq(x, EVENTS["size"][1:].dropna())
    np.testing.assert_allclose(fit.coefficients, beta)
    np.testing.assert_allclose(fit.vcov, np.linalg.inv(x.T @ x) * squares / 245)
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)


@pytest.mark.parametrize("kind", ["nominal", "ordinal"])
def test_logits_are_at_their_maximum(kind):
    fit = fitted("tone", kind, levels=["c", "a", "b"])
    x, codes = fit.data[fit.stat_names].to_numpy(), fit.data[".y"].map("cab".index).to_numpy(int)

    def value(beta):
        if kind == "nominal":
            odds = np.exp(np.column_stack([np.ones(248), x]) @ np.r_[0, 0, 0, beta].reshape(3, 3).T)
            shares = odds / odds.sum(axis=1, keepdims=True)
        else:
            below = 1 / (1 + np.exp((x @ beta[:2])[:, None] - beta[2:]))
            shares = np.diff(below, prepend=0, append=1)
        return np.log(shares[np.arange(248), codes]).sum()

    beta = fit.tidy().estimate.to_numpy()
    assert fit.loglik == pytest.approx(value(beta))
    for step, curvature in zip(
        1e-4 * np.eye(len(beta)), np.diag(np.linalg.inv(fit.vcov)), strict=True
    ):
        losses = [fit.loglik - value(beta + sign * step) for sign in (1, -1)]
        np.testing.assert_allclose(losses, curvature * 1e-8 / 2, rtol=1e-2)


def test_doubtful_and_impossible_attributes():
    with warned("order", "levels="):
        fitted("tone", "ordinal")
    with refused("tone", "not numeric"):
        fitted("tone", "numeric")
    with refused("mood", "event_attributes"):
        fitted("mood", "nominal")
