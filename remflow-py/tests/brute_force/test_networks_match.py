"""Networks, the algebra and closed dyads equal their definitions, alone and in combination."""

import random

import numpy as np
import pandas as pd
import pytest
from brute_force.network_twins import OFFSET, offset, twins_for
from brute_force.networks import ACTORS, Instant, Study, likelihood

import remflow

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(sorted by time|later rows of the network|means little)"
)

MEMORIES = [None, ("window", 3), ("interval", (1.5, 6)), ("decay", 3)]
ROUTES = [{}, {"evaluator": "sweep"}, {"evaluator": "dense"}, {"backend": "ndarray"}]


def memory_options(memory):
    return dict(zip(("memory", "memory_value"), memory or (), strict=False))


def assert_matrices_match(study, twins, memory):
    history = study.history(ordinal=True)
    stats = study.stats(history, tie_effects="+".join(twins), **memory_options(memory))
    for step, now in enumerate(study.times):
        instant = Instant(study, now, memory)
        expected = instant.design(twins.values())[instant.rows_at_risk()]
        for name, own, other in zip(stats.names, stats.stats[step].T, expected.T, strict=True):
            np.testing.assert_allclose(own, other, rtol=1e-9, atol=1e-11, err_msg=name)


@pytest.mark.parametrize("memory", MEMORIES)
@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize("directed", [True, False])
def test_every_term_equals_its_twin(directed, on_grid, memory):
    twins = twins_for("tie", directed=directed, on_grid=on_grid)
    assert_matrices_match(Study(1, directed, on_grid), twins, memory)


@pytest.mark.parametrize("directed", [True, False])
def test_every_twin_varies(directed):
    study = Study(1, directed)
    for text, twin in twins_for("tie", directed=directed).items():
        values = np.concatenate([Instant(study, now).design([twin]) for now in study.times])
        assert (np.ptp(values, axis=(0, 1)) > 0).all(), text


def random_case(seed, missing="error"):
    rng = random.Random(seed)
    part = rng.choice(["tie", "tie", "sender", "receiver"])
    shape = {"directed": part != "tie" or rng.random() < 0.6, "on_grid": rng.random() < 0.5}
    rows = {"repeats": rng.random() < 0.7, "has_stays": rng.random() < 0.3}
    study, choices = Study(seed, **shape, **rows, missing=missing), twins_for(part, **shape)
    twins = dict(rng.sample(sorted(choices.items()), 3))
    if missing != "error":
        twins |= [rng.choice([(text, it) for text, it in choices.items() if "'age'" in text])]
    # A product's factors come before other terms' columns only if it stands last.
    twins = dict(sorted(twins.items(), key=lambda it: ":" in it[0]))
    ordinal = part == "receiver" or rng.random() < 0.3
    return study, part, twins, ordinal, rng.choice(MEMORIES), part != "sender" and seed % 3 == 0


def case_stats(study, part, twins, ordinal, memory, has_offset, **options):
    history = study.history(ordinal=ordinal, model="tie" if part == "tie" else "actor")
    formula = "+".join([OFFSET] * has_offset + list(twins))
    return study.stats(history, **{f"{part}_effects": formula}, **memory_options(memory), **options)


def coefficients(stats, seed):
    count = len(remflow.Likelihood(stats).names)
    return np.random.default_rng(seed).uniform(-0.15, 0.15, count)


@pytest.mark.parametrize(
    ("seed", "missing"), list(enumerate(["error"] * 80 + ["mean", "absent"] * 20))
)
def test_likelihoods_of_random_combinations(seed, missing):
    study, part, twins, ordinal, memory, has_offset = case = random_case(seed, missing)
    stats = case_stats(*case)
    beta = coefficients(stats, seed)
    value, score = likelihood(
        study,
        list(twins.values()),
        beta,
        **{"part": part, "ordinal": ordinal, "memory": memory},
        offset=offset if has_offset else None,
    )
    # A choice by effects that differ for every receiver has the dense evaluator alone.
    is_dense = remflow.plan(stats).evaluator == "dense"
    for route in ROUTES[2 * is_dense :]:
        found = remflow.loglik(stats, beta, **route)
        assert found.value == pytest.approx(value, rel=2e-8), (route, list(twins))
        np.testing.assert_allclose(found.gradient, score, rtol=1e-6, atol=1e-6 * abs(value))


@pytest.mark.parametrize("seed", range(200, 230))
def test_a_whole_sample_and_a_saved_file_have_the_same_likelihood(seed):
    case = random_case(seed)
    stats = case_stats(*case)
    beta = coefficients(stats, seed)
    sample = case_stats(*case, sampling=True, samp_num=1000, seed=1)
    for other in (sample, type(stats).from_json(stats.to_json())):
        expected = remflow.loglik(stats, beta).value
        assert remflow.loglik(other, beta).value == pytest.approx(expected, rel=1e-9)


def fitted_at(stats, beta):
    """A fit with given coefficients: a prior so narrow that the data do not move them."""
    prior = {"mean": beta, "vcov": 1e-16 * np.eye(len(beta))}
    draws = {"nsim": 5, "burnin": 1, "nchains": 1, "L": 1, "epsilon": 1e-12, "init": beta}
    with pytest.warns(remflow.RemflowWarning):
        return remflow.remstimate(
            stats.history, stats, approach="Bayesian", prior=prior, seed=1, **draws
        )


@pytest.mark.parametrize("seed", [it for it in range(300, 370) if random_case(it)[1] == "tie"])
def test_predictions_and_diagnostics_have_the_rates_of_the_twins(seed):
    study, _, twins, ordinal, memory, has_offset = case = random_case(seed)
    stats = case_stats(*case)
    fit = fitted_at(stats, coefficients(stats, seed))

    def probabilities(now):
        instant = Instant(study, now, memory)
        eta = instant.design(twins.values()) @ fit.coef[int(not ordinal) :]
        rates = np.exp(eta + has_offset * offset(instant)) * instant.rows_at_risk()
        return rates / rates.sum()

    later = study.times[-1] + 1
    table, found = fit.predict(at=later, top_k=100), np.zeros((len(ACTORS), len(ACTORS)))
    found[[*map(ACTORS.index, table.sender)], [*map(ACTORS.index, table.receiver)]] = (
        table.probability
    )
    np.testing.assert_allclose(found, probabilities(later), atol=1e-9)
    events = stats.history.events
    expected = [
        probabilities(now)[i - 1, j - 1]
        for now, i, j in zip(study.events.time, events.sender_id, events.receiver_id, strict=True)
    ]
    found = remflow.diagnostics(fit).observed_probabilities
    np.testing.assert_allclose(found, expected, rtol=1e-8)


@pytest.mark.parametrize("ordinal", [True, False])
def test_later_rows_of_a_network_change_no_earlier_statistic(ordinal):
    study, other = Study(5, on_grid=True), Study(6, on_grid=True)
    formula, cut = "+".join(twins_for("tie", on_grid=True)), study.times[10]
    before = study.stats(study.history(ordinal=ordinal), tie_effects=formula).to_numpy()
    for name in ("visits", "treaties", "friends"):
        own, new = getattr(study, name), getattr(other, name)
        setattr(study, name, pd.concat([own[own.time < cut], new[new.time >= cut]]))
    after = study.stats(study.history(ordinal=ordinal), tie_effects=formula).to_numpy()
    np.testing.assert_array_equal(after[:11], before[:11])
    assert (after[11] != before[11]).any()


@pytest.mark.parametrize("memory", MEMORIES)
@pytest.mark.parametrize(
    "options", [{}, {"ordinal": True}, {"aggregate_time": 2, "ordinal": True}], ids=str
)
@pytest.mark.parametrize("convention", ["continuous", "remstats"])
def test_a_table_of_the_events_is_the_events(convention, options, memory):
    study = Study(7)
    history = study.history(convention=convention, **options)
    effects = ["inertia", "indegreeReceiver", "otp", "recencySendSender", "rrankReceive"]
    both = [
        study.stats(
            history,
            tie_effects="+".join(f"{it}({network})" for it in effects),
            networks={"copy": study.events},
            **memory_options(memory),
        )
        for network in ("", "network='copy'")
    ]
    np.testing.assert_allclose(both[1].to_numpy(), both[0].to_numpy(), rtol=1e-12)
    plain, copied = (remflow.loglik(it, np.full(len(it.names), 0.1)).value for it in both)
    assert copied == pytest.approx(plain, rel=1e-9)


@pytest.mark.parametrize(
    "rows",
    [
        {},
        {"repeats": False},
        {"riskset": "manual", "manual_riskset": [("a", "c"), ("b", "a"), ("c", "a"), ("a", "b")]},
    ],
    ids=["alone", "used up", "listed"],
)
def test_a_sender_whose_receivers_are_all_absent_is_not_at_risk(rows):
    events = [(1, "a", "b"), (4, "a", "c"), (6, "c", "a")]
    stays = pd.DataFrame({"name": [*"bbcc"], "enter": [0, 5, 0, 3.5], "exit": [2, 9, 1.5, 9]})
    history = remflow.remify(events, model="actor", presence=stays, resolution=0, **rows)
    stats = remflow.remstats(history, sender_effects="~ 1", first=1)
    # Alone from 2 to 3.5, `a` has nobody. Without repeats, nor from 1.5 to 2 and from 4 on.
    of_a = 6 - 1.5 - (0.5 + 2 if "repeats" in rows else 0)
    assert remflow.loglik(stats, [0]).value == pytest.approx(-(of_a + 3 + 4))
