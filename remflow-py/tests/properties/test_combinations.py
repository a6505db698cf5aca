"""Faults hide between options, so these tests draw many options at once."""

import functools
import itertools
import os
import pickle
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers.combinations import random_combination

import remflow

pytestmark = pytest.mark.filterwarnings("ignore::remflow.RemflowWarning")

# For a longer hunt, set REMFLOW_SEEDS to the number of seeds.
SEEDS = range(int(os.environ.get("REMFLOW_SEEDS", "2")))
DRAWS_PER_SEED = 20


def has_standardised_ends_and_presence(it):
    terms, _ = it.study.models.get("end", ((), ()))
    return it.study.history.presence and any(t.options.get("scaling") == "std" for t in terms)


def is_a_sample_of_sequences_with_newcomers(it):
    return it.is_sampled and it.sequences and it.study.history.presence == "first_event"


@functools.cache
def drawn(name):
    """Rare combinations that have had faults are searched for, so that every run has them."""
    kind, *conditions, _ = name.split("-")
    if kind == "any":
        return random_combination(name)
    is_wanted = {
        "ends": has_standardised_ends_and_presence,
        "sample": is_a_sample_of_sequences_with_newcomers,
    }[kind]
    draws = (random_combination(f"{name} {attempt}") for attempt in itertools.count())
    return next(it for it in draws if [it.convention] == conditions and is_wanted(it))


RARE = [f"{kind}-{it}" for kind in ("ends", "sample") for it in ("continuous", "remstats")]
NAMES = [f"any-{number}" for number in range(DRAWS_PER_SEED * len(SEEDS))]
NAMES += [f"{kind}-{seed}" for kind in RARE for seed in SEEDS]


class Case:
    """A combination with its statistics and fits."""

    def __init__(self, combination, like=None):
        self.combination, self.stats = combination, combination.statistics()
        self.names = remflow.Likelihood(self.stats).names
        self.beta = like.beta if like else self._moderate_coefficients()
        self.estimators = like.estimators if like else self._estimators()

    def likelihood(self, stats=None, beta=None, **route):
        stats, beta = stats or self.stats, self.beta if beta is None else beta
        return remflow.loglik(stats, beta, ties=self.combination.ties, **route)

    def _moderate_coefficients(self):
        stacked = remflow.stack_stats(self.stats)
        if self.stats.history.model == "actor":
            parts = [getattr(stacked, f"{it}_stack") for it in self.combination.study.models]
            own = [getattr(self.stats, f"{it}_names") for it in self.combination.study.models]
        else:
            parts, own = [stacked.remstats_stack], [self.names]
        sizes = np.concatenate(
            [it[names].abs().max() for it, names in zip(parts, own, strict=True)]
        )
        return np.random.default_rng(0).uniform(-1, 1, len(sizes)) / np.maximum(sizes, 1)

    def _estimators(self):
        """A ridge always has an optimum, and the likelihood needs independent statistics."""
        slopes = [it.split("::")[-1] for it in self.names if "baseline" not in it]
        found = {"ridge": {"penalty": {"alpha": 0, "lambda": 0.01, "penalized": slopes}}}
        information = self.likelihood(beta=0 * self.beta).information
        spread = np.sqrt(np.maximum(np.diag(information), 0))
        if (
            spread.min() > 1e-3
            and np.linalg.eigvalsh(information / spread / spread[:, None])[0] > 1e-4
        ):
            found["plain"] = {}
        return found

    def fit(self, estimator, stats=None, **route):
        stats, options = stats or self.stats, self.estimators[estimator]
        return remflow.remstimate(
            stats.history, stats, ties=self.combination.ties, **options, **route
        )

    @functools.cached_property
    def fits(self):
        return {it: self.fit(it) for it in self.estimators}

    @functools.cached_property
    def settled(self):
        """Under separation, where the steps stop is a matter of rounding."""
        assert self.fits["ridge"].converged
        return {name: fit for name, fit in self.fits.items() if fit.converged}

    def forecaster(self, fit):
        labels = self.combination.sequences
        return fit.for_sequence(labels[-1]) if labels else fit

    def predictions(self, fit, labels=None):
        """By dyad, type and process. `labels` translates those of the actors."""
        study, labels = self.combination.study, labels or {}
        sender = study.history.events[-1].sender if list(study.models) == ["receiver"] else None
        table = self.forecaster(fit).predict(top_k=None, sender=sender)
        sides = [it for it in ("sender", "receiver") if it in table]
        actors = table[sides].map(lambda it: labels.get(it, it)).to_numpy(dtype=str)
        is_end = table.get("process", pd.Series("", table.index)) == "end"
        is_directed = np.where(is_end, study.directed_end, study.history.directed)
        table[sides] = np.where(is_directed[:, None], actors, np.sort(actors))
        keys = [it for it in table if it not in ("probability", "rate")]
        return table.sort_values([*keys, "probability"]).set_index(keys)

    def simulation(self, fit):
        return self.forecaster(fit).simulate(6, nsim=2, seed=1)


@pytest.fixture(scope="module", params=NAMES)
def case(request):
    return Case(drawn(request.param))


def assert_same_likelihood(found, expected, context=""):
    assert np.isfinite(expected.information).all()
    assert found.value == pytest.approx(expected.value, rel=1e-10), context
    for name in ("gradient", "information"):
        own, other = getattr(found, name), getattr(expected, name)
        bound = 1e-9 * max(abs(other).max(), 1)
        np.testing.assert_allclose(own, other, rtol=0, atol=bound, err_msg=f"{name} {context}")


def assert_same_fit(found, expected):
    assert found.converged
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-7)
    np.testing.assert_allclose(found.coef, expected.coef, rtol=1e-5, atol=1e-5)


def described(fit):
    """What the diagnostics say of each event and of each wait."""
    found = remflow.diagnostics(fit)
    is_of_actors = isinstance(found, remflow.ActorDiagnostics)
    parts = [found.sender_model, found.receiver_model] if is_of_actors else [found]
    parts = [it for it in parts if it is not None]
    waits = [it.waiting_residuals for it in parts if it.waiting_residuals is not None]
    return np.concatenate([*(np.sort(it.observed_probabilities) for it in parts), *waits])


def assert_same_results(other, case, labels=None):
    assert other.names == case.names
    assert_same_likelihood(other.likelihood(), case.likelihood())
    for estimator, fit in case.settled.items():
        assert_same_fit(other.fit(estimator), fit)
    fit, expected = other.fit("ridge"), case.fits["ridge"]
    np.testing.assert_allclose(described(fit), described(expected), rtol=1e-4, atol=1e-9)
    if case.combination.can_predict:
        found = other.predictions(fit, labels)
        pd.testing.assert_frame_equal(found, case.predictions(expected), rtol=1e-4, atol=1e-12)


def test_the_evaluator_changes_nothing(case):
    for route in case.combination.routes:
        assert_same_likelihood(case.likelihood(**route), case.likelihood(), route)
        estimator, fit = list(case.settled.items())[-1]
        assert_same_fit(case.fit(estimator, **route), fit)


def test_relabelling_changes_nothing(case):
    if case.combination.is_sampled:
        # A sample is drawn by ids, so its whole risk set is compared.
        case = Case(replace(case.combination, is_sampled=False))
    combination, new = case.combination.relabelled(random.Random(0))
    assert_same_results(Case(combination, case), case, {b: a for a, b in new.items()})


def test_shifting_time_changes_nothing(case):
    by = random.Random(len(case.combination.study.times)).choice([-3000.5, -7, 0.125, 100_000])
    assert_same_results(Case(case.combination.shifted(by), case), case)


def copies_of(original, path):
    original.to_json(path)
    return remflow.load(path), pickle.loads(pickle.dumps(original))


def test_saving_changes_no_statistic(case, tmp_path):
    for stats in copies_of(case.stats, tmp_path / "statistics.json"):
        assert stats.history.events.equals(case.stats.history.events)
        assert str(stats) == str(case.stats)
        assert_same_likelihood(case.likelihood(stats), case.likelihood())
        assert_same_fit(case.fit("ridge", stats), case.fits["ridge"])


def test_saving_changes_no_fit(case, tmp_path):
    for estimator, fit in case.fits.items():
        for again in copies_of(fit, tmp_path / "fit.json"):
            assert str(again) == str(fit)
            assert again.tidy().equals(fit.tidy())
            assert again.glance().equals(fit.glance())
            np.testing.assert_allclose(described(again), described(fit), rtol=1e-9)
            if estimator in case.settled and case.combination.can_predict:
                pd.testing.assert_frame_equal(*map(case.predictions, (again, fit)), rtol=1e-9)
            if estimator in case.settled and case.combination.can_simulate:
                pd.testing.assert_frame_equal(*map(case.simulation, (again, fit)), rtol=1e-9)


def test_every_fit_can_be_read_and_run_forward(case):
    study = case.combination.study
    assert remflow.audit(case.stats.history).events == len(study.history.events)
    for fit in case.fits.values():
        assert list(remflow.coefficient_table(fit, digits=None).estimate) == list(fit.coef)
        assert fit.summary()
        found = remflow.diagnostics(fit)
        assert found.summary()
        assert remflow.diagnostic_table(found).mean_relative_rank.between(0, 1).all()
    for fit in case.settled.values():
        assert fit.log_likelihood == pytest.approx(case.likelihood(beta=fit.coef).value, rel=1e-7)
        assert np.isfinite(described(fit)).all()
        if case.combination.can_predict:
            shares = case.predictions(fit).probability
            assert shares.sum() == pytest.approx(int(case.combination.has_a_next_event))
        if case.combination.can_simulate:
            events = case.simulation(fit)
            assert {*events.sender, *events.receiver} <= set(study.history.actors)
            assert (events.sender != events.receiver).all()
            assert (events.groupby("sim").time.diff().dropna() >= 0).all()
