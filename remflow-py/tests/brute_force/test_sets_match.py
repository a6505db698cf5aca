"""Models of hyperevents against their definitions, summed over all sets."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from brute_force import sets as plain
from numpy.testing import assert_allclose

import remflow

BOTH = pytest.mark.parametrize("directed", [True, False], ids=["messages", "meetings"])
pytestmark = pytest.mark.filterwarnings("ignore:kept .* duplicate")

ADDITIVE = {
    True: ["reciprocity({})", "otp(over='mean', {})", "subsetRepetition(1, {})", "same('team')"],
    False: ["average('x')", "subsetRepetition(1, {})", "indegreeReceiver(transform='log1p', {})"],
}
JOINT = ["subsetRepetition(2, transform='log1p', {})", "exactRepetition({})", "spread('team')"]


def statistics(history, terms, memory="", **options):
    formula = "~ " + " + ".join(plain.written(it, memory) for it in terms)
    return remflow.remstats(history, formula, attr_actors=plain.people(history.N), **options)


def values_of(terms, directed):
    return [plain.terms(directed)[it] for it in terms]


def assert_same_likelihood(found, wanted):
    for own, other in zip((found.value, found.gradient, found.information), wanted, strict=True):
        assert_allclose(own, other, rtol=1e-9, atol=1e-9)


@BOTH
@pytest.mark.parametrize("memory", plain.MEMORIES)
def test_each_statistic_of_each_set(directed, memory):
    events = plain.random_events(1, directed)
    history, scored = plain.history_of(events), [it for it in events if it.time > events[0].time]
    pasts = [plain.Past(events, it.time, memory) for it in scored]
    for term, value in plain.terms(directed).items():
        stats = statistics(history, ["exactRepetition(name='other')", term], memory)
        assert stats.sums == {"polynomial": 0, "listed": len(scored), "sampled": 0}
        for at, (event, past) in enumerate(zip(scored, pasts, strict=True)):
            rows, sets = stats.rows(at), plain.all_sets(event.sender, len(event.members), range(7))
            assert list(map(frozenset, rows.members)) == sets
            wanted = plain.matrix(past, event.sender, sets, [value])[:, 0]
            assert_allclose(rows.iloc[:, -1], wanted, atol=1e-10, err_msg=term)
            assert stats.observed.iloc[at, -1] == pytest.approx(wanted[sets.index(event.members)])


@BOTH
@pytest.mark.parametrize(
    "memory", ["", "memory='decay', memory_value=4", "memory='window', memory_value=6.5"]
)
def test_subsets_in_a_long_past_with_small_and_large_events(directed, memory):
    """Small sets then look up their subsets, and large ones use the index."""
    events = plain.random_events(12, directed, count=500, actors=14, largest=13)
    history = plain.history_of(events, 14)
    late = [(at, it) for at, it in enumerate(events) if at > 400 and len(it.members) < 7][:25]
    for term, value in plain.terms(directed).items():
        if term.startswith(("subsetRepetition", "receiverInteraction")):
            found = statistics(history, [term], memory, first=1, sampling=True, samp_num=2).observed
            wanted = [
                value(plain.Past(events, it.time, memory, 14), it.sender, it.members)
                for _, it in late
            ]
            assert_allclose(found.iloc[[at for at, _ in late], -1], wanted, atol=1e-9, err_msg=term)


@BOTH
def test_a_column_for_each_type_and_a_network_of_one(directed):
    events = plain.random_events(2, directed)
    history, value = plain.history_of(events), plain.OF_BOTH["subsetRepetition(2, {})"]
    stats = remflow.remstats(
        history,
        "~ subsetRepetition(2, consider_type='separate') + indegreeReceiver(network='of_b')",
        networks={"of_b": remflow.network(event_type="b")},
        first=1,
    )
    for event, found in zip(events, stats.observed.to_numpy(), strict=True):
        pasts = [plain.Past(events, event.time, kind=kind) for kind in "ab"]
        wanted = [value(past, event.sender, event.members) for past in pasts]
        assert_allclose(found, [*wanted, pasts[1].A[:, list(event.members)].sum()])


@BOTH
@pytest.mark.parametrize("memory", plain.MEMORIES)
@pytest.mark.parametrize("way", ["polynomial", "listed"])
@pytest.mark.parametrize("size", [0.3, 30])
def test_the_likelihood(directed, memory, way, size):
    events, terms = plain.random_events(3, directed), ADDITIVE[directed] + JOINT * (way == "listed")
    stats = statistics(plain.history_of(events), terms, memory)
    assert stats.sums[way] == len(stats.observed)
    beta = size * np.random.default_rng(1).normal(size=len(terms)) / stats.observed.std()
    wanted = plain.likelihood(events, values_of(terms, directed), beta.to_numpy(), memory)
    assert_same_likelihood(remflow.loglik(stats, beta), wanted)
    if way == "listed":
        assert_same_likelihood(remflow.loglik(stats, beta, backend="ndarray"), wanted)


@BOTH
def test_each_term_alone_whichever_way_it_is_summed(directed):
    events, ways = plain.random_events(4, directed), Counter()
    for term, value in plain.terms(directed).items():
        if ":" not in term:
            stats = statistics(plain.history_of(events), [term])
            ways.update(way for way, count in stats.sums.items() if count)
            assert_same_likelihood(
                remflow.loglik(stats, [0.2]), plain.likelihood(events, [value], [0.2])
            )
    assert min(ways["polynomial"], ways["listed"]) >= 8


@BOTH
@pytest.mark.parametrize("is_joint", [False, True])
@pytest.mark.parametrize("rule", ["table", "first_event"])
def test_only_the_actors_present_form_sets(directed, is_joint, rule):
    events, terms = plain.random_events(5, directed), ADDITIVE[directed] + JOINT * is_joint
    stays = pd.DataFrame(
        {"name": range(9), "enter": [0] * 7 + [10.5, 0], "exit": [99] * 8 + [20.5]}
    )

    def present(time):
        seen = {j for it in events if it.time < time for j in (*it.members, it.sender)} - {None}
        return stays.name[(stays.enter <= time) & (time <= stays.exit)] if rule == "table" else seen

    history = plain.history_of(events, 9, presence=stays if rule == "table" else rule)
    beta = np.linspace(-0.2, 0.3, len(terms))
    wanted = plain.likelihood(events, values_of(terms, directed), beta, "", 9, present)
    assert_same_likelihood(remflow.loglik(statistics(history, terms), beta), wanted)


@BOTH
@pytest.mark.parametrize("is_joint", [False, True])
def test_sequences_add_up_and_an_offset_has_the_coefficient_one(directed, is_joint):
    runs, terms = (
        [plain.random_events(seed, directed) for seed in (6, 7)],
        ADDITIVE[directed] + JOINT * is_joint,
    )
    table = pd.concat([plain.table_of(it).assign(room=at) for at, it in enumerate(runs)])
    history = remflow.remify(table, event="id", directed=directed, sequence="room", actors=range(7))
    formula = " + ".join(map(plain.written, terms[1:])) + f" + offset({plain.written(terms[0])})"
    stats = remflow.remstats(history, f"~ {formula}", attr_actors=plain.people())
    beta = np.linspace(-0.2, 0.3, len(terms) - 1)
    parts = [plain.likelihood(it, values_of(terms, directed), [1, *beta]) for it in runs]
    value, score, information = map(sum, zip(*parts, strict=True))
    assert_same_likelihood(remflow.loglik(stats, beta), (value, score[1:], information[1:, 1:]))


@BOTH
def test_a_sample_has_the_statistics_of_its_sets_and_weighs_as_all_do(directed):
    events, terms = plain.random_events(8, directed, actors=12), ADDITIVE[directed] + JOINT
    history, event = plain.history_of(events, 12), max(events[10:], key=lambda it: len(it.members))
    past, totals = plain.Past(events, event.time, actors=12), []
    for seed in range(60):
        stats = statistics(history, terms, first=1, sampling=True, samp_num=150, seed=seed)
        rows = stats.rows(events.index(event))
        sets = list(map(frozenset, rows.members))
        totals.append(rows.weight.sum() - rows.weight[sets.index(event.members)] + 1)
        if seed < 2:
            assert_allclose(
                rows.iloc[:, 2:],
                plain.matrix(past, event.sender, sets, values_of(terms, directed)),
                atol=1e-10,
            )
    count = len(plain.all_sets(event.sender, len(event.members), range(12)))
    assert abs(np.mean(totals) - count) < 3.5 * np.std(totals) / np.sqrt(len(totals))


def test_triads_that_are_worked_out_on_demand_are_those_that_are_followed():
    history = plain.history_of(plain.random_events(9, False))
    followed, on_demand = (
        remflow.remstats(history, "~ closure(memory='decay', memory_value=4)", sampling=it)
        for it in (False, True)
    )
    assert_allclose(on_demand.observed, followed.observed, atol=1e-12)


@pytest.mark.parametrize("beta", [0.0, 0.5, -8.0, 40.0])
def test_the_polynomial_of_a_mailing_list_stays_in_range(beta):
    actors, size = 12_000, 10_000
    table = pd.DataFrame({"time": [1], "sender": [0], "receivers": [list(range(1, size + 1))]})
    history = remflow.remify(table, model="hyper", actors=range(actors))
    people = pd.DataFrame({"name": range(actors), "odd": np.arange(actors) % 2})
    stats = remflow.remstats(history, "~ receive('odd')", attr_actors=people, first=1)
    wanted = beta * size / 2 - plain.log_hypergeometric(actors // 2, actors // 2 - 1, size, beta)
    assert remflow.loglik(stats, [beta]).value == pytest.approx(wanted, rel=1e-10)


def test_a_sample_of_more_sets_than_a_float_counts():
    """One list comes again, and all other sets of its size are alike."""
    table = pd.DataFrame({"time": [1, 2], "sender": 0, "receivers": [list(range(1, 1001))] * 2})
    history = remflow.remify(table, model="hyper", actors=range(2001))
    stats = remflow.remstats(history, "~ exactRepetition()", samp_num=4000)
    log_count = plain.log_hypergeometric(0, 2000, 1000, 0)
    assert remflow.loglik(stats, [0]).value == pytest.approx(-log_count, abs=0.2)
    assert remflow.loglik(stats, [log_count]).value == pytest.approx(-np.log(2), abs=0.1)


def fitted(directed, is_joint, seed=10, actors=7, count=40, memory=""):
    events = plain.random_events(seed, directed, count, actors)
    terms = [*ADDITIVE[directed][:2], "receive('x', scaling='std')", *JOINT[::2] * is_joint]
    history = plain.history_of(events[:-8], actors)
    fit = remflow.remstimate(history, statistics(history, terms, memory))

    def log_shares(sender, size, time, known=events):
        sets = plain.all_sets(sender, size, range(actors))
        logs = (
            plain.matrix(
                plain.Past(known, time, memory, actors), sender, sets, values_of(terms, directed)
            )
            @ fit.coef
        )
        return pd.Series(logs - np.logaddexp.reduce(logs), sets)

    return events, fit, log_shares


def standing(log_shares, event):
    logs = log_shares(event.sender, len(event.members), event.time)
    return logs[event.members], logs.round(9).rank(ascending=False)[event.members]


@BOTH
@pytest.mark.parametrize("is_joint", [False, True])
@pytest.mark.parametrize("memory", list(plain.MEMORIES)[::3])
def test_diagnostics_scores_and_predictions(directed, is_joint, memory):
    events, fit, log_shares = fitted(directed, is_joint, memory=memory)
    found = remflow.diagnostics(fit)
    wanted = [standing(log_shares, it) for it in events[:-8] if it.time > events[0].time]
    assert_allclose(np.c_[np.log(found.observed_probabilities), found.ranks], wanted, atol=1e-9)
    assert_allclose(found.effect_processes.groupby("effect").residual.sum(), 0, atol=1e-6)

    scores = fit.score(plain.table_of(events[-8:]))
    assert_allclose(
        scores[["log_prob", "rank"]], [standing(log_shares, it) for it in events[-8:]], atol=1e-9
    )

    sender = 2 if directed else None
    best, logs = (
        fit.predict(top_k=None, size=3, sender=sender, at=45),
        log_shares(sender, 3, 45, events[:-8]),
    )
    sets = best["receivers" if directed else "members"].map(frozenset)
    assert best.probability.is_monotonic_decreasing
    assert len(best) == len(logs)
    assert_allclose(best.probability, np.exp(logs[sets.tolist()]))


@BOTH
@pytest.mark.parametrize("is_joint", [False, True])
def test_evaluate_scores_the_last_events_beside_the_baselines(directed, is_joint):
    events = plain.random_events(11, directed, 60)
    history, formula = (
        plain.history_of(events),
        "~ subsetRepetition(1)" + " + exactRepetition()" * is_joint,
    )
    table = remflow.evaluate(history, formula, holdout=0.25).set_index("model")
    cut = sorted({it.time for it in events})[-round(0.25 * history.M)]
    earlier, later = [it for it in events if it.time < cut], [it for it in events if it.time >= cut]
    fit = remflow.remstimate(own := plain.history_of(earlier), remflow.remstats(own, formula))
    assert table.log_score["fit"] == pytest.approx(fit.score(plain.table_of(later)).log_prob.mean())
    ranks = []
    for event in later:
        past = Counter(
            it.members for it in events if it.time < event.time and it.sender == event.sender
        )
        counts = pd.Series(
            {it: past[it] for it in plain.all_sets(event.sender, len(event.members), range(7))}
        )
        ranks.append((counts.rank(ascending=False)[event.members], len(counts)))
    assert table.mrr["frequency"] == pytest.approx(np.mean([1 / it for it, _ in ranks]))
    assert table.log_score["uniform"] == pytest.approx(-np.mean([np.log(it) for _, it in ranks]))


def test_scores_and_predictions_among_too_many_sets_to_list():
    events, fit, log_shares = fitted(False, True, actors=19, count=120)
    later = [it for it in events[-8:] if len(it.members) == 4]
    scores = fit.score(plain.table_of(events[-8:]))
    scores = scores[scores.members.map(len) == 4]
    logs, ranks = np.transpose([standing(log_shares, it) for it in later])
    assert_allclose(scores.log_prob, logs, atol=0.06)
    assert_allclose(scores["rank"], ranks, rtol=0.15)


def test_the_search_finds_the_likeliest_sets_of_an_additive_model():
    actors = 300
    people = pd.DataFrame(
        {"name": range(actors), "x": np.random.default_rng(1).normal(size=actors)}
    )
    events = remflow.simulate(
        "~ receive('x')",
        [1],
        actors=range(actors),
        sizes=3,
        directed=False,
        n_events=200,
        seed=1,
        attr_actors=people,
    )
    best = remflow.fit_rem(
        events,
        "~ receive('x')",
        model="hyper",
        directed=False,
        actors=range(actors),
        attr_actors=people,
    ).predict(top_k=12, size=4)
    sets = plain.all_sets(None, 4, people.nlargest(16, "x").name)
    assert (
        list(map(frozenset, best.members))
        == sorted(sets, key=lambda it: -people.x[list(it)].sum())[:12]
    )


@pytest.mark.parametrize(
    ("is_joint", "actors"),
    [(False, 19), (True, 7), (True, 19)],
    ids=["polynomial", "listed", "chain"],
)
def test_simulated_sets_have_the_models_probabilities(is_joint, actors):
    events, fit, log_shares = fitted(False, is_joint, actors=actors, count=120)
    drawn = fit.simulate(1, nsim=6000, seed=1).members.map(frozenset)
    observed = pd.Series([len(it.members) for it in events[:-8]]).value_counts(normalize=True)
    assert_allclose(
        drawn.map(len).value_counts(normalize=True)[observed.index], observed, atol=0.03
    )
    shares = np.exp(log_shares(None, 4, 1e3, events[:-8])).sort_values()
    # Sets are pooled into ten classes of about equal probability.
    classes = (10 * (shares.cumsum() - shares / 2)).astype(int)
    found = classes[drawn[drawn.map(len) == 4].tolist()].value_counts()
    expected = shares.groupby(classes).sum() * found.sum()
    assert ((found - expected) ** 2 / expected).sum() < 28
