"""What all estimators promise, for every kind of model."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers.messages import refused
from helpers.simulated import EFFECTS, ESTIMATORS, options_of, statistics_of, varied_events

import remflow
from remflow._cli import main

EVENTS = varied_events()
INERTIA = "~ inertia(transform='log1p')"
MODELS = {
    "exact": ({}, {"tie_effects": EFFECTS}, "actor1"),
    "ordinal": ({"ordinal": True}, {"tie_effects": EFFECTS}, "actor1"),
    "undirected": ({"directed": False}, {"tie_effects": INERTIA}, "dyad"),
    "active, std": ({"riskset": "active"}, {"tie_effects": "~ inertia(scaling='std')"}, "dyad"),
    "sampled": ({}, {"tie_effects": EFFECTS, "sampling": True, "seed": 1}, "actor1"),
    "networks, offset": (
        {},
        {
            "tie_effects": "~ inertia(network='back', transform='log1p') + I(since(inertia) < 2) + "
            "offset(0.2 * log1p(inertia))",
            "networks": {"back": EVENTS.assign(sender=EVENTS.receiver, receiver=EVENTS.sender)},
        },
        "actor1",
    ),
    "typed": (
        {"event_type": EVENTS.index % 2, "extend_riskset_by_type": True},
        {"tie_effects": INERTIA + " + FEtype()"},
        "actor1:type",
    ),
    "actor": (
        {"model": "actor"},
        {"sender_effects": "~ outdegreeSender(transform='log1p')", "receiver_effects": EFFECTS},
        "actor",
    ),
    "duration": ({"duration": True}, {"start_effects": INERTIA, "end_effects": INERTIA}, "actor1"),
}


def statistics(model):
    of_history, of_statistics, _ = MODELS[model]
    gaps = np.random.default_rng(0).uniform(0.1, 0.9, len(EVENTS)) * -EVENTS.time.diff(-1)
    events = EVENTS.assign(end=EVENTS.time + gaps) if model == "duration" else EVENTS
    return remflow.remstats(remflow.remify(events, **of_history), **of_statistics)


def fitted(stats, estimator, group="actor1", **options):
    with warnings.catch_warnings():
        # Seven actors may not fill two classes.
        warnings.filterwarnings("ignore", "class .* too few|the fit did not converge in")
        return remflow.remstimate(stats.history, stats, **options_of(estimator, group), **options)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_it_fits_prints_saves_and_is_diagnosed_on_any_number_of_threads(estimator, model):
    stats = statistics(model)
    fit, alone = (fitted(stats, estimator, MODELS[model][2], ncores=n) for n in (3, 1))
    table = fit.tidy()
    assert fit.converged or estimator == "mixture"
    assert np.isfinite(table.estimate).all()
    assert all(name.split("::")[-1] in str(fit) for name in fit.names)
    for other in (alone, pickle.loads(pickle.dumps(fit)), type(fit).from_json(fit.to_json())):
        pd.testing.assert_frame_equal(other.tidy(), table, check_exact=True)
        assert str(other) == str(fit)
    ranks = remflow.diagnostic_table(remflow.diagnostics(fit)).mean_relative_rank
    assert ((ranks > 0) & (ranks < 0.55)).all()
    assert len(remflow.coefficient_table(fit)) == len(table)
    assert fit.summary()
    assert fit.plot()[1].get_yticklabels()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_plain_backend_agrees(estimator):
    stats = statistics("exact")
    fits = [fitted(stats, estimator, backend=it) for it in ("cpu", "ndarray")]
    assert fits[1].metadata["backend"] == "ndarray"
    tolerance = 0.05 if estimator == "posterior" else 1e-5
    np.testing.assert_allclose(*(fit.tidy().estimate for fit in fits), atol=tolerance)


@pytest.mark.parametrize("model", MODELS)
def test_a_window_is_the_fit_of_its_time_points(model):
    stats = statistics(model)
    found = remflow.remwindow(stats.history, stats, n_windows=2)
    for window, fit in zip(found.windows.itertuples(), found.fits, strict=True):
        bounds = {"first": window.start_event + 1, "last": window.end_event + 1}
        own = remflow.remstats(stats.history, **MODELS[model][1], **bounds)
        expected = remflow.remstimate(stats.history, own)
        np.testing.assert_allclose([fit.coef, fit.se], [expected.coef, expected.se], rtol=1e-7)
    assert len(found.tidy()) == 2 * len(expected.names)
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    assert len(found.summary()["stability"]) == len(found.plot()[1]) == len(expected.names)
    diagnosed = remflow.diagnostics(found, stats.history, stats)
    assert diagnosed.plot_data().rel_rank.between(0, 1).all()
    assert len(diagnosed.plot()[1]) >= 1


def test_window_diagnostics_interpolate_between_the_middles():
    stats = statistics("exact")
    found = remflow.remwindow(stats.history, stats, n_windows=3)
    middles = (found.windows.start_time + found.windows.end_time) / 2
    by_window = np.array([fit.coef for fit in found.fits])
    expected = []
    for x, row, time in zip(stats.stats, stats.observed_indices, EVENTS.time[1:], strict=True):
        rates = np.exp(x @ [np.interp(time, middles, it) for it in by_window.T])
        expected.append(rates[row] / rates.sum())
    events = remflow.diagnostics(found, stats.history, stats).recall["per_event"]
    np.testing.assert_allclose(events.obs_prob, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"random": "~ (1 | dyad)", "penalty": {}}, ["random", "penalty", "exclude"]),
        ({"random": "~ (1 | process)"}, ["duration"]),
        ({"random": "~ (1 + inerta | dyad)"}, ["inerta", "did you mean"]),
        ({"random": "~ (1 | dyad) + (1 | dyad)"}, ["twice"]),
        ({"random": "dyad"}, ["(1 | actor1)"]),
        ({"random": "~ (1 | dyad)", "WAIC": True}, ["WAIC", "random effects"]),
        ({"bayes": {"nsim": 10}}, ["nsim", "maximum likelihood"]),
        ({"approach": "Bayesian", "bayes": {"nsims": 10}}, ["nsims"]),
        ({"approach": "Bayesian", "prior": {"vcov": -1}}, ["positive definite"]),
        ({"approach": "Bayesian", "init": [0, 0]}, ["init", "3 statistics"]),
        ({"approach": "Bayesian", "nchains": 10**6}, ["nchains", "limit"]),
        ({"penalty": {"alpha": 2}}, ["alpha"]),
        ({"penalty": {"nfolds": 2}}, ["nfolds"]),
        ({"penalty": {"foldid": [1, 2, 3]}}, ["foldid", "3 values"]),
        ({"penalty": {"lambda": 0.1, "nfolds": 5}}, ["nfolds", "given lambda"]),
        ({"penalty": {"prior": "ridge"}}, ["prior", "elastic net"]),
        ({"mixture": {"k": 2}}, ["group"]),
        ({"mixture": {"k": 8, "random": "~ (1 | actor1)"}}, ["k is 8", "7 levels"]),
        (
            {"mixture": {"random": "~ (1 | dyad)", "concomitant": "~ inertia.log1p"}},
            ["concomitant", "one value"],
        ),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(options, words):
    stats = statistics_of(EVENTS)
    with refused(*words):
        remflow.remstimate(stats.history, stats, **options)


def test_combinations_without_an_estimator_are_refused():
    stats = statistics_of(EVENTS)
    with refused("random", "Bayesian", kind=NotImplementedError):
        remflow.remfrailty(stats.history, stats, approach="Bayesian")
    with refused("mixture", "windows"):
        remflow.remwindow(stats.history, stats, mixture={"random": "~ (1 | dyad)"})
    with refused("undirected", "dyad"):
        fitted(statistics("undirected"), "random")


@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        (["--approach", "Bayesian", "--bayes", "nsim=300", "burnin=200"], "600 draws by NUTS"),
        (["--penalty", "alpha=0.5", "nfolds=3"], "3-fold"),
        (["--random", "~ (1 | actor1)"], "actor1::(Intercept)"),
        (["--mixture", "random=~ (1 | actor1)"], "class2::baseline"),
    ],
)
def test_the_command_line(flags, shown, tmp_path, capsys):
    EVENTS.to_csv(path := tmp_path / "events.csv", index=False)
    assert main(["fit", str(path), "--effects", EFFECTS, "--seed", "1", *flags]) == 0
    assert shown in capsys.readouterr().out
