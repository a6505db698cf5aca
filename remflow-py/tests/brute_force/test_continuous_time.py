"""The likelihood in continuous time, and what is made of it, against the twin's own integrals."""

import os
import random
from dataclasses import replace

import numpy as np
import pytest
from brute_force.continuous import Study, log_likelihood, tables_of
from brute_force.design import term
from brute_force.histories import Event, History, Stay, random_history
from brute_force.likelihoods import Likelihood
from helpers.studies import (
    MODELS,
    TIMINGS,
    assert_likelihood_matches,
    coefficients_for,
    errors_of,
    grid_option,
    random_study,
    retimed,
    statistics_of,
)

import remflow

pytestmark = pytest.mark.filterwarnings("ignore::remflow.RemflowWarning")

# For a longer hunt, set REMFLOW_SEEDS to the number of seeds.
SEEDS = range(int(os.environ.get("REMFLOW_SEEDS", "2")))
FEWER_SEEDS = SEEDS[: len(SEEDS) // 2]
TIE_MODELS = MODELS[:4]


def drawn(model, timing, seed, **options):
    study = random_study(model, timing, seed, **options)
    return study, statistics_of(study, of_history=grid_option(study, timing))


@pytest.mark.parametrize("reach", [2, 15])
@pytest.mark.parametrize("timing", ["exact", "night", "seconds"])
def test_more_nodes_do_not_move_the_twin(timing, reach):
    study = replace(random_study("directed", timing, 1), memory=("decay", 0.4))
    coarse, fine = tables_of(study), tables_of(study, order=40)
    beta = coefficients_for(coarse, reach)
    errors = errors_of(log_likelihood(coarse, beta), log_likelihood(fine, beta), fine)
    assert errors.max() < 1e-11


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("model", MODELS)
def test_exact_time(model, timing, seed):
    assert_likelihood_matches(*drawn(model, timing, seed))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("timing", ["exact", "aligned", "night"])
@pytest.mark.parametrize("model", MODELS)
def test_ordinal_time_reads_the_real_clock(model, timing, seed):
    assert_likelihood_matches(*drawn(model, timing, seed, ordinal=True))


@pytest.mark.parametrize("seed", FEWER_SEEDS)
@pytest.mark.parametrize("timing", ["exact", "rounded", "night", "seconds", "whole seconds"])
@pytest.mark.parametrize("model", MODELS)
def test_large_coefficients(model, timing, seed):
    """One column alone may multiply a rate by three million."""
    assert_likelihood_matches(*drawn(model, timing, f"large {seed}"), reach=15)


@pytest.mark.parametrize("seed", FEWER_SEEDS)
@pytest.mark.parametrize("form", ["dates", "epoch_s"])
@pytest.mark.parametrize(("timing", "ordinal"), [("aligned", 0), ("rounded", 0), ("aligned", 1)])
@pytest.mark.parametrize("model", MODELS)
def test_date_times(model, timing, ordinal, form, seed):
    study = random_study(model, timing, f"{form} {seed}", ordinal=bool(ordinal))
    stats = statistics_of(study, form, of_history=grid_option(study, timing))
    assert_likelihood_matches(study, stats)


@pytest.mark.parametrize("seed", FEWER_SEEDS)
@pytest.mark.parametrize("origin", [-40.5, 1e6])
@pytest.mark.parametrize("model", MODELS)
def test_tables_ignore_the_origin(model, origin, seed):
    study = random_study(model, "rounded", f"{origin} {seed}")
    study = retimed(replace(study, first=1), lambda time: time + origin)
    assert_likelihood_matches(study, statistics_of(study, of_history={"resolution": 0.25}))


@pytest.mark.parametrize("seed", FEWER_SEEDS)
@pytest.mark.parametrize("step", [0.07, 0.9])
@pytest.mark.parametrize("model", MODELS)
def test_waits_that_are_no_whole_number_of_steps(model, step, seed):
    study = replace(random_study(model, "exact", f"{step} {seed}"), step=step)
    assert_likelihood_matches(study, statistics_of(study, of_history={"resolution": step}))


@pytest.mark.parametrize("night", [100, 200])
def test_std_sees_old_events_when_the_newer_ones_are_of_absent_actors(night):
    times = [1, 2, 3, night, night + 1, night + 3]
    events = [Event(*it, "call", 1.0, 0) for it in zip(times, "aabdea", "bbcedb", strict=True)]
    stays = [Stay(name, 0, night + 1.5) for name in "de"]
    history = History(events, list("abcde"), True, False, "full", False, [], [], [], presence=stays)
    terms = [term("indegreeReceiver", scaling="std"), term("inertia", scaling="std")]
    study = Study(history, {"tie": (terms, ())}, ("decay", 1.0))
    assert_likelihood_matches(study, statistics_of(study, of_history={"resolution": 0}))


def long_form(stats, study):
    stacked = remflow.stack_stats(stats)
    if "sender" in study.models:
        return stacked.sender_stack, stats.sender_names
    return stacked.remstats_stack, stats.names


@pytest.mark.parametrize("seed", FEWER_SEEDS)
@pytest.mark.parametrize("timing", ["exact", "aligned", "rounded", "night", "whole seconds"])
@pytest.mark.parametrize("model", MODELS)
def test_the_long_form_is_a_poisson_model_with_the_same_derivatives(model, timing, seed):
    study, stats = drawn(model, timing, f"long {seed}")
    if list(study.models) == ["receiver"]:
        study = replace(study, models={"sender": ([term("recencySendSender")], ())})
        stats = statistics_of(study, of_history=grid_option(study, timing))
    (table, *_), (frame, names) = tables_of(study), long_form(stats, study)
    beta, x, y = coefficients_for([table]), frame[names].to_numpy(), frame.obs.to_numpy()
    # What ends of length 0 add to the baseline is in the offset.
    mu = np.exp(x @ beta + frame.log_interevent.to_numpy())
    found = Likelihood(y @ x @ (beta - table.shift) - mu.sum(), (y - mu) @ x, x.T * mu @ x)
    assert (errors_of(found, table.likelihood(beta), [table]) <= [1e-8, 1e-7, 1e-6]).all()
    # Only an event at the origin has no exposure.
    assert (mu[(y > 0) & (frame.time_index > 1)] > 0).all()


@pytest.mark.parametrize("seed", FEWER_SEEDS)
@pytest.mark.parametrize("timing", ["aligned", "rounded", "night"])
@pytest.mark.parametrize("model", TIE_MODELS)
def test_the_matrices_are_those_of_the_events_own_times(model, timing, seed):
    study = random_study(model, timing, f"matrices {seed}")
    study = replace(study, history=replace(study.history, presence=None))
    stats, (table,) = statistics_of(study, of_history=grid_option(study, timing)), tables_of(study)
    points = range(len(study.times))[study.first - 1 : study.last]
    expected = [table.x[table.is_at_event & (table.point == m)] for m in points]
    assert len(study.times) == stats.history.M
    assert len(stats.stats) == len(points)
    np.testing.assert_allclose(stats.to_numpy(), expected, rtol=1e-10, atol=1e-11)
    m = random.Random(seed).randrange(len(points))
    np.testing.assert_allclose(stats.stats[m], expected[m], rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize("seed", FEWER_SEEDS)
@pytest.mark.parametrize("timing", ["exact", "rounded", "night"])
@pytest.mark.parametrize("model", TIE_MODELS)
def test_a_sample_as_large_as_the_risk_set(model, timing, seed):
    study = random_study(model, timing, f"sample {seed}")
    sample = {"sampling": True, "samp_num": len(study.history.rows), "seed": 1}
    stats = statistics_of(study, of_history=grid_option(study, timing), **sample)
    assert_likelihood_matches(study, stats, [{"backend": "cpu"}, {"backend": "ndarray"}])


@pytest.mark.parametrize(("step", "length"), [(0, 0.0), (0.125, 0.5)])
def test_a_start_at_the_end_of_the_same_dyad_is_an_overlap(step, length):
    history = random_history(1, events=12)
    last = history.events[-1]
    history = replace(history, events=[*history.events, last._replace(time=last.time + 1)])
    ends = [it.time + 0.125 for it in history.events[:-2]] + [last.time + 1, last.time + 1 + length]
    model, psi = ([term("recencyContinue")], ()), {"start": 1, "end": 1}
    study = Study(history, {"start": model, "end": model}, ends=tuple(ends), psi=psi, overlap=True)
    study = replace(study, step=step)
    stats = statistics_of(study, of_history={"resolution": study.step, "overlap": None})
    assert_likelihood_matches(study, stats)
