"""A guided sample keeps rows as they are, and estimates the full likelihood with a known error."""

import numpy as np
import pandas as pd
import pytest
from helpers.events import conversation_events
from helpers.messages import refused

import remflow

LOG = "(transform='log1p')"
PAST = f"inertia{LOG} + indegreeReceiver{LOG}"
EVENTS = conversation_events(24, 400).assign(
    kind=lambda it: it.sender % 2, end=lambda it: it.time + 1.5 + it.receiver % 5
)
DYADS = EVENTS[["time", "sender", "receiver"]]
MODELS = {
    "directed": (DYADS, {}, {"tie_effects": f"{PAST} + psABBA + otp{LOG} + rrankSend"}),
    "undirected": (DYADS, {"directed": False}, {"tie_effects": f"inertia{LOG} + sp{LOG}"}),
    "two-mode": (DYADS, {"two_mode": True}, {"tie_effects": f"{PAST} + fourCycle{LOG}"}),
    "active": (DYADS, {"riskset": "active"}, {"tie_effects": PAST}),
    "newcomers": (DYADS, {"presence": "first_event"}, {"tie_effects": PAST}),
    "typed": (
        EVENTS.drop(columns="end"),
        {"event_type": "kind", "extend_riskset_by_type": True},
        {"tie_effects": f"{PAST} + FEtype"},
    ),
    "drifting": (DYADS, {}, {"tie_effects": f"{PAST} + recencyContinue"}),
    "sequences": (DYADS.assign(room=DYADS.time % 2), {"sequence": "room"}, {"tie_effects": PAST}),
    "actors": (
        DYADS,
        {"model": "actor"},
        {
            "sender_effects": f"outdegreeSender{LOG} + psABB",
            "receiver_effects": f"{PAST} + otp{LOG}",
        },
    ),
    "durations": (
        EVENTS.drop(columns="kind"),
        {"duration": True},
        {"start_effects": f"{PAST} + activeOutdegreeSender", "end_effects": f"inertia{LOG}"},
    ),
}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def model(name, ordinal=False):
    events, of_history, formulas = MODELS[name]
    history = remflow.remify(events, ordinal=ordinal, **of_history)
    return history, lambda **sample: remflow.remstats(history, **formulas, **sample)


def tables(stats):
    stack = remflow.stack_stats(stats)
    names = ("sender_stack", "receiver_stack") if stats.history.model == "actor" else ()
    return [getattr(stack, name) for name in names] or [stack.remstats_stack]


@pytest.mark.parametrize("name", MODELS)
def test_sampled_rows_are_rows_of_the_full_design(name):
    _, stats = model(name, ordinal=True)
    for whole, part in zip(
        tables(stats()), tables(stats(sampling=True, samp_num=8, seed=1)), strict=True
    ):
        shared = [it for it in whole.columns if it != "weight"]
        whole, part = whole[shared].round(9), part[shared].round(9)
        assert len(part) < 0.7 * len(whole)
        assert len(part.merge(whole.drop_duplicates())) == len(part)
        assert part.obs.sum() == whole.obs.sum()


@pytest.mark.parametrize("name", [it for it in MODELS if it != "actors"])
def test_the_score_in_exact_time_is_unbiased(name):
    history, stats = model(name)
    full = remflow.remstimate(history, stats())
    samples = (stats(sampling=True, samp_num=12, seed=seed) for seed in range(12))
    scores = np.array([remflow.loglik(sample, full.coef).gradient for sample in samples])
    assert (np.abs(scores.mean(axis=0)) <= 4.5 * scores.std(axis=0, ddof=1) / 12**0.5 + 1e-5).all()


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_the_fit_is_near_the_full_one(name, ordinal):
    history, stats = model(name, ordinal)
    full = remflow.remstimate(history, stats())
    sample = stats(sampling=True, samp_num=15 if name == "actors" else 60, seed=1)
    part = remflow.remstimate(history, sample)
    assert (np.abs(part.coef - full.coef) < 0.7 * full.se).all()
    np.testing.assert_allclose(part.se, full.se, rtol=0.1)
    assert part.null_deviance == pytest.approx(full.null_deviance, rel=1e-10)
    assert "Monte Carlo error" in str(part)
    assert full.sampling_se is None


@pytest.mark.parametrize("ordinal", [False, True])
def test_the_monte_carlo_error_is_the_spread_over_seeds(ordinal):
    history, stats = model("directed", ordinal)
    fits = [
        remflow.remstimate(history, stats(sampling=True, samp_num=20, seed=it)) for it in range(40)
    ]
    spread = np.std([fit.coef for fit in fits], axis=0, ddof=1)
    np.testing.assert_allclose(np.mean([it.sampling_se for it in fits], axis=0), spread, rtol=0.35)
    plain = np.diag(np.linalg.inv(fits[0].hessian))
    np.testing.assert_allclose(fits[0].se ** 2, plain + fits[0].sampling_se ** 2, rtol=1e-8)


@pytest.mark.parametrize("name", ["directed", "drifting", "actors", "durations", "sequences"])
def test_a_saved_sample_is_still_guided(name, tmp_path):
    history, stats = model(name, ordinal=name != "drifting")
    fit = remflow.remstimate(history, stats(sampling=True, samp_num=10, seed=1))
    fit.save(tmp_path / "fit.json")
    loaded = remflow.load(tmp_path / "fit.json")
    np.testing.assert_array_equal(loaded.sampling_se, fit.sampling_se)
    again = remflow.remstimate(loaded._stats.history, loaded._stats)
    np.testing.assert_allclose([again.coef, again.se], [fit.coef, fit.se], rtol=1e-12)
    assert remflow.diagnostics(fit) is not None


def test_the_seed_fixes_the_draw_on_any_number_of_threads():
    def rows(seed, ncores):
        history = remflow.remify(DYADS, ncores=ncores)
        stats = remflow.remstats(history, PAST, sampling=True, samp_num=9, seed=seed)
        return np.concatenate([*stats.sample_map, *stats.sampling_weights])

    assert np.array_equal(rows(1, 1), rows(1, 3))
    assert not np.array_equal(rows(1, 1), rows(2, 1))


@pytest.mark.parametrize("unique", ["TRUE", "FALSE"])
@pytest.mark.parametrize(("memory", "length"), [("full", None), ("window", 90), ("decay", 0.5)])
def test_paths_among_busy_actors(unique, memory, length):
    history = remflow.remify(conversation_events(14, 500), ordinal=True)
    effects = " + ".join(f"{name}(unique={unique})" for name in ("otp", "itp", "osp", "isp"))
    full, part = (
        remflow.remstats(history, effects, memory=memory, memory_value=length, **sample)
        for sample in ({}, {"sampling": True, "samp_num": 30, "seed": 1})
    )
    for whole, kept, rows in zip(full.stats, part.stats, part.sample_map, strict=True):
        np.testing.assert_allclose(kept, whole[rows - 1], rtol=1e-11, atol=1e-12)


def test_a_rare_tie_is_in_every_sample():
    history, friends = remflow.remify(DYADS), {"actor1": [20, 21], "actor2": [22, 23], "friend": 1}
    stats = remflow.remstats(
        history,
        f"{PAST} + dyad('friend')",
        attr_dyads=pd.DataFrame(friends),
        sampling=True,
        samp_num=8,
        seed=1,
    )
    for rows, weights in zip(stats.stats, stats.sampling_weights, strict=True):
        assert list(weights[rows[:, -1] == 1]) == [1, 1]


def test_the_first_paths_under_std_are_not_missed():
    history = remflow.remify(conversation_events(600, 1200), actors=range(600))
    effects = "inertia(scaling='std') + otp(scaling='std')"
    full, part = (
        remflow.remstimate(history, remflow.remstats(history, effects, **sample))
        for sample in ({}, {"sampling": True, "seed": 1})
    )
    assert (np.abs(part.coef - full.coef) < 1.5 * full.se).all()


def test_the_exact_rule_for_ties_needs_every_row():
    history, stats = model("directed", ordinal=True)
    with refused("exact", "guided"):
        remflow.remstimate(history, stats(sampling=True, seed=1), ties="exact")


def test_the_convention_of_remstats_samples_uniformly():
    history = remflow.remify(DYADS, convention="remstats")
    stats = remflow.remstats(history, PAST, sampling=True, seed=1)
    assert {len(rows) for rows in stats.sample_map} == {10}


def test_the_null_model_of_tied_starts_and_ends_is_exact():
    events = EVENTS.drop(columns="kind").assign(time=EVENTS.time // 3, end=EVENTS.end // 3 + 1)
    history = remflow.remify(events, duration=True, ordinal=True)
    full, part = (
        remflow.remstimate(
            history,
            remflow.remstats(history, start_effects=PAST, end_effects="~ 1", **own),
            ties="efron",
        )
        for own in ({}, {"sampling": True, "samp_num": 20, "seed": 1})
    )
    assert part.null_deviance == pytest.approx(full.null_deviance, rel=1e-10)
