"""Picking columns, the long form, and the tables behind plots."""

import numpy as np
import pytest
from helpers.events import table_of, uniform_events
from helpers.messages import refused, warned

import remflow

SAMPLE = {"sampling": "uniform", "samp_num": 6, "seed": 1}


@pytest.mark.parametrize(
    "options", [{}, SAMPLE, {"memory": "decay", "memory_value": 9, "first": 5}]
)
def test_picked_columns_fit_as_their_formula_does(history, options):
    one, other, whole = (
        remflow.remstats(history, effects, **options)
        for effects in ("inertia + otp", "reciprocity + inertia", "reciprocity + otp")
    )
    with warned("baseline", "inertia"):
        bound = remflow.bind_remstats(one, other)
    assert bound.names == ["baseline", "inertia", "otp", "reciprocity"]
    picked = remflow.select_stats(bound, whole.names)
    assert np.array_equal(picked.to_numpy(), whole.to_numpy())
    assert np.array_equal(picked.sample_map, whole.sample_map)
    assert remflow.plan(picked).evaluator == remflow.plan(whole).evaluator
    np.testing.assert_allclose(*(remflow.remstimate(history, it).coef for it in (picked, whole)))


def test_own_matrices_bind_with_a_design(history, stats):
    x = np.random.default_rng(0).normal(size=(len(stats.stats), history.D, 1))
    own = remflow.RemStats(history, x, ["noise"], None, stats.observed_indices)
    bound = remflow.bind_remstats(stats, own)
    assert np.array_equal(bound.to_numpy(), np.concatenate([stats.to_numpy(), x], axis=2))


def test_what_cannot_be_picked(events, history, stats):
    with refused("inertai", "inertia"):
        remflow.select_stats(stats, ["inertai"])
    with refused("no statistic"):
        remflow.select_stats(stats, [])
    with refused("time points"):
        remflow.bind_remstats(stats, remflow.remstats(history, "otp - 1", first=3))
    with refused("rows"):
        remflow.bind_remstats(
            *(
                remflow.remstats(history, it, **SAMPLE | {"seed": len(it)})
                for it in ("otp", "inertia - 1")
            )
        )
    with refused("histories"):
        remflow.bind_remstats(stats, remflow.remstats(remflow.remify(events[1:]), "otp - 1"))
    with refused("another history"):
        remflow.stack_stats(stats, remflow.remify(events[1:]))


def test_the_long_form_by_hand():
    with warned("duplicate"):
        history = remflow.remify(table_of("AB BA BA", [1, 3, 3]))
    stack = remflow.stack_stats(remflow.remstats(history, "inertia"), history, add_actors=True)
    assert (stack.subset, stack.D, stack.E, stack.S, stack.ordinal) == ((2, 2), 2, 1, None, False)
    assert list(stack.remstats_stack.to_dict("list").items()) == [
        *[("time_index", [2, 2]), ("obs", [0, 2]), ("dyad", [1, 2])],
        *[("log_interevent", [np.log(2)] * 2), ("baseline", [1, 1]), ("inertia", [1, 0])],
        *[("actor1", [1, 2]), ("actor2", [2, 1])],
    ]


def test_the_long_form_of_a_sample_gives_its_likelihood(history):
    stats, beta = remflow.remstats(history, "inertia", **SAMPLE), [-3, 0.1]
    rows = remflow.stack_stats(stats).remstats_stack
    eta = rows[stats.names] @ beta
    value = (rows.obs * eta - rows.weight * np.exp(eta + rows.log_interevent)).sum()
    assert value == pytest.approx(remflow.loglik(stats, beta).value)


@pytest.mark.parametrize("options", [{}, SAMPLE])
def test_plot_data_are_slices_of_the_long_form(history, options):
    stats = remflow.remstats(history, "inertia + reciprocity", **options)
    rows = remflow.stack_stats(stats).remstats_stack.eval("observed = obs > 0")
    for data, kept in [
        (stats.plot(2, subset=[7, 3]), rows.dyad.isin([3, 7])),
        (stats.boxplot("reciprocity", by="dyads", subset=4), rows.dyad == 4),
        (stats.boxplot(2, subset=[9, 30]), rows.time_index.isin([9, 30])),
        (stats.boxplot(2), rows.time_index <= 21),
    ]:
        expected = rows[kept][["time_index", "dyad", "reciprocity", "observed"]]
        assert data["data"].to_numpy().tolist() == expected.to_numpy().tolist()
    assert stats.plot("inertia")["data"].risk_id.nunique() == 5


@pytest.mark.parametrize(
    ("effect", "options"),
    [
        (3, {}),
        ("baseline", {}),
        (1, {"subset": [1]}),
        (1, {"by": "dyads", "subset": 21}),
        (1, {"subset": []}),
        (1, {"by": "rows"}),
    ],
)
def test_bad_requests_for_plot_data(stats, effect, options):
    with refused():
        stats.boxplot(effect, **options)


def test_a_few_dyads_are_followed_in_a_risk_set_of_any_size():
    history = remflow.remify(uniform_events(5, 50), actors=range(100_000))
    stats, risk_id = (
        remflow.remstats(history, "inertia"),
        remflow.observed_risk_index(history, 0) + 1,
    )
    assert stats.plot(1, subset=[risk_id])["data"].value.min() == 1
    for call in (lambda: stats.boxplot(1), lambda: remflow.stack_stats(stats)):
        with refused("memory"):
            call()
