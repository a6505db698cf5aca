"""Seeded random studies in continuous time, and what remflow makes of them."""

import itertools
import math
import random
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from brute_force.continuous import Study, log_likelihood, tables_of
from brute_force.design import term
from brute_force.histories import Stay, random_history, two_mode_history, with_stays
from brute_force.twins import TIE_TWINS, TWINS
from helpers.models import formula_of
from helpers.other_models import OF_DURATIONS, OF_RECEIVERS, OF_SENDERS
from helpers.terms import OF_TWO_MODES, applies, random_term

import remflow

MODELS = ["directed", "undirected", "two-mode", "typed", "actor", "duration"]
# "aligned" times are not rounded, but windows and tables often change exactly at an event.
TIMINGS = ["exact", "aligned", "rounded", "night", "rounded night", "seconds", "whole seconds"]
MEMORIES = [
    *(("full", None), ("window", 2.0), ("window", 0.625), ("interval", (0.5, 3.25))),
    *(("decay", 2.7), ("decay", 0.4), ("window", "4 events"), ("decay", "3 events")),
    ("interval", ("1 events", "5 events")),
]
OF_TIES = [it for it in TIE_TWINS if it not in ("userStat", "FEtype", "tie", "spUnique", "event")]
OF_PROCESSES = [it for it in OF_DURATIONS if it != "spUnique"] + ["average", "same", "minimum"]
NOON = pd.Timestamp("2024-03-05 12:00")


def retimed(study, move):
    """With every time in the events and in the tables moved alike."""

    def at(time):
        return time if time is None or math.isinf(time) else float(move(time))

    def dated(records):
        return [it._replace(time=at(it.time)) for it in records]

    history = study.history
    tables = {it: dated(getattr(history, it)) for it in ("events", "actor_records", "dyad_records")}
    if isinstance(history.presence, list):
        tables["presence"] = [Stay(name, at(a), at(b)) for name, a, b in history.presence]
    return replace(
        study,
        history=replace(history, **tables),
        clock=tuple((at(time), value) for time, value in study.clock),
        pauses=tuple((at(a), at(b)) for a, b in study.pauses),
        **{"origin": at(study.origin), "end": at(study.end), "ends": tuple(map(at, study.ends))},
    )


def _history(rng, model, events):
    options = {
        "events": events,
        "most_tied": rng.choice([1, 1, 3]),
        "weights": rng.choice(["unit", "positive", "some zero"]),
        "types": 2 if model == "typed" or rng.random() < 0.2 else 1,
    }
    if model == "two-mode":
        return two_mode_history(rng.random(), senders=3, **options)
    is_extended = model in ("typed", "duration") and options["types"] > 1 and rng.random() < 0.7
    is_undirected = model == "undirected" or (model in ("typed", "duration") and rng.random() < 0.3)
    riskset = rng.choice(["full", "full", "full", "manual"])
    return random_history(
        rng.random(), directed=not is_undirected, extended=is_extended, riskset=riskset, **options
    )


def _with_ends(rng, study):
    history, lengths = study.history, [0.25, 0.5, 1, 1.25, 3, 7]
    lengths += [0] * rng.choice([0, 2]) + [math.inf] * rng.choice([0, 1])
    overlap = rng.random() < 0.5
    exclusive = history.extended and not overlap and rng.random() < 0.5
    events, ends, busy = [], [], {}
    for event in history.events:
        row = history.row_of(*event[1:4])[: 2 if exclusive else 3]
        if overlap or busy.get(row, 0) < event.time:
            busy[row] = event.time + rng.choice(lengths)
            events, ends = [*events, event], [*ends, busy[row]]
    return replace(
        study,
        **{"history": replace(history, events=events), "ends": tuple(ends), "overlap": overlap},
        psi={it: rng.choice([1, 0, 0.5, -1]) for it in ("start", "end")},
        directed_end=history.directed and rng.random() < 0.5,
        exclusive=exclusive,
    )


def _with_presence(rng, study):
    history, choice = study.history, rng.choice(["none", "none", "stays", "stays", "first_event"])
    if choice != "stays":
        return replace(
            study, history=replace(history, presence=None if choice == "none" else choice)
        )
    if not study.ends:
        return replace(study, history=with_stays(history, rng.random()))
    stays = []
    for actor in history.actors[1:]:
        spells = zip(history.events, study.ends, strict=True)
        if own := [time for it, end in spells if actor in it[1:3] for time in (it.time, end)]:
            before, after = rng.choices([0, 0.125, 1], k=2)
            stays.append(Stay(actor, min(own) - before, max(own) + after))
    return replace(study, history=replace(history, presence=stays))


def _with_period(rng, study):
    times, changes = study.times, {"first": rng.choice([1, 1, 2, 4])}
    dates = {rng.choice(times) + rng.choice([0, 0.125, 0.25]) for _ in range(5)}
    changes["clock"] = tuple((it, rng.randint(-4, 4) / 2) for it in [0.0, *sorted(dates)])
    if not study.history.ordinal and rng.random() < 0.4:
        changes["end"] = times[-1] + rng.choice([0, 0.25, 5])
    elif rng.random() < 0.15:
        changes["last"] = len(times) - 2
    if not study.history.ordinal and rng.random() < 0.4:
        waits = [(a, b) for a, b in itertools.pairwise(times) if b - a >= 0.5]
        chosen = sorted(rng.sample(waits, min(3, len(waits))))
        changes["pauses"] = tuple((a + rng.choice([0, 0.125]), b - 0.25) for a, b in chosen)
    if rng.random() < 0.2:
        changes["origin"] = times[0]
    return replace(study, **changes)


def _timed(rng, study, timing):
    times = np.array([-10, 0, *study.times, study.times[-1] + 20])
    if timing in ("exact", "night", "seconds", "whole seconds"):
        gaps = np.diff(times) * [rng.uniform(0.5, 1.5) for _ in times[1:]]
        moved = (np.r_[0, gaps.cumsum()] - gaps[0]) * (300 if "seconds" in timing else 1)
        study = retimed(study, lambda time: np.interp(time, times, moved))
    if timing == "whole seconds":
        return replace(retimed(study, round), step=1.0)
    if "night" in timing:
        dusk = rng.choice(study.times[3:-2])
        # While an actor is absent, `std` refuses a wait of over 250 half-lives.
        night = 60 if study.history.presence else 2700
        study = retimed(study, lambda time: time + (night if time > dusk else 0))
    return replace(study, step=0.25 if "rounded" in timing else 0.0)


def _memory(rng, unit):
    kind, value = rng.choice(MEMORIES)
    if kind == "interval" and not isinstance(value[0], str):
        return kind, (value[0] * unit, value[1] * unit)
    return kind, value * unit if isinstance(value, float) else value


def _model(rng, history, among, unit, has_clock):
    among = [it for it in among if applies(it, history.directed, history.extended)]
    moving = [it for it in among if TWINS[it].family == "count" or it.startswith("recency")]
    effects = dict.fromkeys([rng.choice(moving), *rng.sample(among, rng.randint(1, 3))])
    terms = [random_term(rng, it, history) for it in effects]
    for options in (it.options for it in terms if "memory" in it.options):
        options["memory"], options["memory_value"] = _memory(rng, unit)
    products = [tuple(sorted(rng.sample(range(len(terms)), 2)))] if len(terms) > 1 else []
    products = products[: rng.randint(0, 1)]
    if has_clock:
        products.append((rng.randrange(len(terms)), len(terms)))
        terms.append(term("clock", variable="heat"))
    return terms, products


def random_study(model, timing, seed, *, ordinal=False, events=18):
    rng = random.Random(f"{model} {timing} {seed} {ordinal}")
    study = Study(replace(_history(rng, model, events), ordinal=ordinal), {})
    study = _with_ends(rng, study) if model == "duration" else study
    study = _timed(rng, _with_period(rng, _with_presence(rng, study)), timing)
    history, unit = study.history, 300 if "seconds" in timing else 1
    parts = {
        "two-mode": {"tie": OF_TWO_MODES},
        "actor": {"sender": OF_SENDERS, "receiver": OF_RECEIVERS},
        "duration": {"start": OF_PROCESSES, "end": OF_PROCESSES},
    }.get(model, {"tie": OF_TIES + ["event"] * 2 * (study.end is None)})
    if len(parts) == 2 and rng.random() < 0.3:
        del parts[rng.choice(list(parts))]
    models = {
        part: _model(
            rng,
            replace(history, directed=study.directed_end) if part == "end" else history,
            *(among, unit, model != "actor" and rng.random() < 0.3),
        )
        for part, among in parts.items()
    }
    return replace(study, models=models, memory=_memory(rng, unit))


def _writer(form):
    """How a column of times is handed over. With date-times, the study's unit is an hour."""

    def write(times):
        times = pd.Series(times, dtype=float).replace([-math.inf, math.inf], math.nan)
        if form == "dates":
            return NOON + pd.to_timedelta((times * 3.6e9).round(), unit="us")
        return NOON.timestamp() + 3600 * times if form == "epoch_s" else times

    return write


def history_of(study, form="numbers", *, sequences=(), **options):
    """`sequences` has a label for each event."""
    history, write = study.history, _writer(form)
    events = pd.DataFrame(history.events)
    events["time"] = write(events.time)
    if sequences:
        events["room"], options["sequence"] = sequences, "room"
    if history.riskset == "manual":
        options["manual_riskset"] = pd.DataFrame(history.manual, columns=["actor1", "actor2"])
    elif count := history.senders:
        options |= {"senders": history.actors[:count], "receivers": history.actors[count:]}
    else:
        options.setdefault("actors", history.actors)
    options["presence"] = history.presence
    if isinstance(history.presence, list):
        names, enter, leave = zip(*history.presence, strict=True)
        options["presence"] = pd.DataFrame({"name": names, "enter": write(enter)})
        options["presence"]["exit"] = write(leave)
    if study.pauses:
        starts, ends = zip(*study.pauses, strict=True)
        options["pauses"] = pd.DataFrame({"start": write(starts), "end": write(ends)})
    if study.end is not None:
        options["end"] = write([study.end])[0]
    if study.origin != (0 if form == "numbers" else study.times[0]):
        options["origin"] = write([study.origin])[0]
    if form != "numbers":
        options |= {"time_units": "hours", "time_format": None if form == "dates" else form}
    if study.ends:
        events["end"] = write(study.ends)
        options = {"duration": True, "overlap": study.overlap} | options
        options |= {"dur_directed_end": study.directed_end, "dur_type_exclusive": study.exclusive}
    is_of_actors = not {"sender", "receiver"}.isdisjoint(study.models)
    return remflow.remify(
        events,
        **{"directed": history.directed, "ordinal": history.ordinal, "riskset": history.riskset},
        **{"extend_riskset_by_type": history.extended, "two_mode": bool(history.senders)},
        **{"model": "actor" if is_of_actors else "tie", **options},
    )


def statistics_of(study, form="numbers", *, of_history=None, **options):
    history, write = study.history, _writer(form)
    variables = {it.options.get("variable") for it in study.terms}
    tables = {
        "attr_actors": ({"age", "party"}, pd.DataFrame(history.actor_records)),
        "attr_dyads": ({"liking"}, pd.DataFrame(history.dyad_records)),
        "attr_clock": ({"heat"}, pd.DataFrame(study.clock, columns=["time", "heat"])),
    }
    for name, (own, table) in tables.items():
        if own & variables:
            options[name] = table.assign(time=write(table.time)) if len(table) else table
    for part, model in study.models.items():
        options[f"{part}_effects"] = formula_of(history, *model)
        options |= {f"psi_{part}": study.psi[part]} if study.ends else {}
    options |= {"first": study.first, "last": study.last}
    options |= {"memory": study.memory[0], "memory_value": study.memory[1]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", remflow.RemflowWarning)
        return remflow.remstats(history_of(study, form, **of_history or {}), **options)


def grid_option(study, timing):
    """remflow has to find the grid, unless the times look rounded or could by chance."""
    is_unclear = timing == "aligned" or len(study.times) < 15
    return {"resolution": study.step} if is_unclear else {}


def moves_every_row(study):
    """Whether some column moves on all rows as time passes, which rules out `incremental`."""
    for terms, products in study.models.values():
        factors = {terms[at].effect for positions in products for at in positions}
        if factors & {"event", "psABXY", "psABX", "clock"}:
            return True
    return any(kind == "decay" for kind, _ in study.memories) or any(
        it.effect.startswith("recency")
        or it.options.get("scaling") == "std"
        or (it.options.get("scaling") == "prop" and "degree" in it.effect.lower())
        for it in study.terms
    )


def routes_of(study):
    """Each of these must accept the study."""
    is_steady = "tie" in study.models and not moves_every_row(study)
    # Some effects leave a choice of receivers nothing to sweep; "auto" sweeps the others.
    evaluators = ["auto", "dense", *["sweep"] * ("receiver" not in study.models)]
    evaluators += ["incremental"] * is_steady
    return [{"backend": "ndarray"}, *({"backend": "cpu", "evaluator": it} for it in evaluators)]


def coefficients_for(tables, reach=2.0, seed=0):
    """No column moves a predictor by more than `reach`, and as many events are due as happen."""
    rng, parts = np.random.default_rng(seed), []
    for table in tables:
        beta = rng.uniform(-reach, reach, table.x.shape[1]) / np.maximum(abs(table.x).max(0), 1)
        if not table.is_ordinal:
            for k in table.baselines:
                own = table.x[:, k] == 1
                due = table.exposure[own] @ table.rates(beta)[own]
                beta[k] += math.log(max(table.events[own].sum(), 1) / due)
        parts.append(beta)
    return np.concatenate(parts)


def errors_of(found, expected, tables):
    """Of the value, the score and the information, each relative to its size."""
    summed = np.concatenate([it.events @ abs(it.x) for it in tables]).max()
    return np.array(
        [
            abs(found.value - expected.value) / abs(expected.value),
            abs(found.gradient - expected.gradient).max() / max(summed, *abs(expected.gradient), 1),
            abs(found.information - expected.information).max()
            / max(abs(expected.information).max(), 1),
        ]
    )


def assert_likelihood_matches(study, stats, routes=None, reach=2.0):
    tables = tables_of(study)
    beta = coefficients_for(tables, reach)
    expected = log_likelihood(tables, beta)
    for route in routes or routes_of(study):
        errors = errors_of(remflow.loglik(stats, beta, **route), expected, tables)
        assert (errors <= [1e-8, 1e-7, 1e-6]).all(), (errors, route, study.models, study.memory)
