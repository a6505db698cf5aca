"""The cells of the null study: each effect of the past, wherever it can be fitted to noise."""

import itertools
import re
import warnings
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

import remflow
from remflow._formula import REGISTRY

# Times are in mean waiting times. The memories are so short that they move between events.
EVENTS, MEAN_LENGTH, STEP = 800, 10.0, 1.0
MEMORIES: dict[str, Any] = {"full": None, "window": 10, "interval": (0.5, 10), "decay": 4}

# A statistic of the last few events is rarely positive among many actors. A count of all events
# is a random walk, whose z is off centre by about 1 / sqrt(actors) however long the history is.
FEW_ACTORS, MANY_ACTORS = 6, 40

# For each model: the part that holds the effect, and the options of the history.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "directed ties": ("tie", {}),
    "undirected ties": ("tie", {"directed": False}),
    "two-mode ties": ("tie", {"two_mode": True}),
    "senders": ("sender", {"model": "actor"}),
    "receivers": ("receiver", {"model": "actor"}),
    "directed starts": ("start", {"duration": True}),
    "undirected starts": ("start", {"duration": True, "directed": False}),
    "directed ends": ("end", {"duration": True, "dur_directed_end": True}),
    "undirected ends": ("end", {"duration": True}),
    "coordination": ("tie", {"model": "coordination", "directed": False}),
    "one-time ties": ("tie", {"repeats": False}),
    "messages": ("tie", {"model": "hyper"}),
    "meetings": ("tie", {"model": "hyper", "directed": False}),
}

# Ties that happen once need many actors, among whom only these are often positive.
OF_ONE_TIME_TIES = {"reciprocity", "outdegreeSender", "indegreeReceiver", "otp"}

# The terms that stand for effects that need arguments, and for options. `calls` is a second noise.
TERMS = {
    "I": "I(inertia / (1 + totaldegreeDyad))",
    "since": "I(exp(-since(inertia) / 10))",
    "bins": "bins(since(inertia), c(0, 5))",
    "sinceStart": "I(log1p(sinceStart()))",
    "partnersSender": "partnersSender('x')",
    "partnersReceiver": "partnersReceiver('x', direction='in')",
    "network": "inertia(network='calls')",
    "two networks": "otp(network=c('calls', NULL), combine='product')",
    "unique": "indegreeReceiver(unique=TRUE)",
    "offset": "inertia() + offset(log(maximum('pace')))",
    "missing mean": "partnersReceiver('x')",
    "missing absent": "partnersReceiver('x')",
    "subsetRepetition": "subsetRepetition(2)",
    "receiverInteraction": "receiverInteraction(1)",
    "gwRepetition": "gwRepetition(1)",
    "sum over a set": "inertia()",
    "maximum over a set": "inertia(over='max')",
}

# Models of sets are studied with these and the effects of sets. Among many actors, sets are drawn.
OVER_SETS = {"sum over a set", "maximum over a set"}
LARGEST_SET = 4

# The models whose rates are those of the offset once events are thinned by it.
WITH_OFFSET = {"directed ties", "undirected ties", "receivers", "directed starts"}


@dataclass(frozen=True)
class Cell:
    effect: str
    model: str
    memory: str = "full"
    likelihood: str = "exact"
    times: str = "exact"

    @property
    def actors(self) -> int:
        is_growing = self.memory == "full" and has_own_memory(self.effect)
        return MANY_ACTORS if is_growing or self.model == "one-time ties" else FEW_ACTORS


def effects_of_the_past() -> list[str]:
    """All but the covariates, so that a new family is studied too. Smooths have their own study."""
    names = [name for name, entry in REGISTRY.items() if entry["family"] != "Covariate"]
    names = [name for name in names if name not in ("s", "tv")]
    return list(dict.fromkeys([*names, *TERMS]))


def term(effect: str) -> str:
    return TERMS.get(effect, f"{effect}()")


def has_own_memory(effect: str) -> bool:
    """The effect of an age has none, whatever it counts."""
    named = [] if "since" in term(effect) else re.findall(r"\w+", term(effect))
    parameters = (it for name in named for it in REGISTRY.get(name, {}).get("parameters", []))
    return any(name == "memory" for name, *_ in parameters)


def noise(cell: Cell, seed: int) -> pd.DataFrame:
    """Poisson events on uniform dyads. No two cells share data, so their tests are independent."""
    random = np.random.default_rng([seed, zlib.crc32(repr(cell).encode())])
    options, count = MODELS[cell.model][1], random.poisson(EVENTS)
    senders = random.integers(cell.actors, size=count)
    shifts = random.integers(0 if options.get("two_mode") else 1, cell.actors, size=count)
    times = {"time": np.sort(random.uniform(0, EVENTS, count))}
    if not options.get("repeats", True):
        # The first events of Poisson processes have a constant hazard.
        is_first = ~pd.Series(senders * cell.actors + shifts).duplicated().to_numpy()
        senders, shifts = senders[is_first], shifts[is_first]
        times["time"] = times["time"][is_first]
    if options.get("duration"):
        # Starts and ends are observed equally long, or starts would seem to dry up at the close.
        ends = times["time"] + random.exponential(MEAN_LENGTH, count)
        times["end"] = np.where(ends <= EVENTS, ends, np.nan)
    if cell.times == "rounded":
        times = {name: STEP * np.ceil(own / STEP) for name, own in times.items()}
    receivers: Any = (senders + shifts) % cell.actors
    if _has_sets(cell.model):
        others = random.permuted(np.tile(np.arange(1, cell.actors), (count, 1)), axis=1)
        sets = zip(
            (senders[:, None] + others) % cell.actors,
            random.integers(1, LARGEST_SET, count),
            strict=True,
        )
        receivers = pd.Series([own[:size] for own, size in sets])
    events = pd.DataFrame({**times, "sender": senders, "receiver": receivers})
    if cell.effect == "offset":
        events = events[random.random(count) < np.maximum(_pace(senders), _pace(receivers))]
    return _without_overlaps(events) if cell.effect == "sinceStart" and "end" in events else events


def _has_sets(model: str) -> bool:
    return MODELS[model][1].get("model") == "hyper"


def _pace(actors: Any) -> Any:
    return (1 + actors % 3) / 3


def _without_overlaps(events: pd.DataFrame) -> pd.DataFrame:
    """No event starts while its two actors have one."""
    busy: dict[frozenset[int], float] = {}
    kept = []
    for row, start, end, *actors in events.itertuples():
        if start > busy.get(frozenset(actors), -np.inf):
            busy[frozenset(actors)] = np.nan_to_num(end, nan=np.inf)
            kept.append(row)
    return events.loc[kept]


def _statistics(cell: Cell, events: pd.DataFrame, seed: int, **options: Any) -> Any:
    part, of_model = MODELS[cell.model]
    roles = ["senders", "receivers"] if of_model.get("two_mode") else ["actors"]
    options |= of_model | dict.fromkeys(roles, range(cell.actors))
    history = remflow.remify(events, ordinal=cell.likelihood == "ordinal", ncores=1, **options)
    formulas: dict[str, Any] = {f"{part}_effects": term(cell.effect)}
    if history.duration:
        formulas = {"start_effects": "~ 1", "end_effects": "~ 1"} | formulas
    if "calls" in term(cell.effect):
        calls = noise(cell, seed + 2**32).drop(columns="end", errors="ignore")
        formulas["networks"] = {"calls": calls}
    if _has_sets(cell.model) and cell.actors == MANY_ACTORS:
        formulas |= {"sampling": cell.effect != "sum over a set", "samp_num": 30}
    people = pd.DataFrame({"name": range(cell.actors)})
    people = people.assign(x=people.name / cell.actors, pace=_pace(people.name))
    if cell.effect.startswith("missing"):
        people.loc[1, "x"] = np.nan
        formulas["missing"] = cell.effect.removeprefix("missing ")
    if re.search("'x'|'pace'", term(cell.effect)):
        formulas["attr_actors"] = people
    return remflow.remstats(
        history, memory=cell.memory, memory_value=MEMORIES[cell.memory], **formulas
    )


def _z(stats: Any) -> float:
    fit = remflow.remstimate(stats.history, stats, backend="cpu", ncores=1)
    (slope,) = (at for at, name in enumerate(fit.names) if "baseline" not in name)
    return float(fit.coef[slope] / fit.se[slope]) if fit.converged else np.nan


def z_on_noise(cell: Cell, seed: int, **options: Any) -> float:
    """The estimate over its standard error; NaN if the fit is refused or does not converge."""
    # Rounding makes duplicate events, and some effects are deprecated.
    with warnings.catch_warnings(action="ignore"):
        try:
            return _z(_statistics(cell, noise(cell, seed), seed, **options))
        except remflow.RemflowError:
            return np.nan


def _memories(effect: str, model: str) -> list[str]:
    """Those that the effect takes in this model; none if the model cannot have the effect."""
    cell = Cell(effect, model, "interval")
    if _has_sets(model) != (
        effect in OVER_SETS or REGISTRY.get(effect, {}).get("is_of_sets", False)
    ):
        return []
    if model == "one-time ties":
        return ["full"] if effect in OF_ONE_TIME_TIES else []
    if effect == "offset" and model not in WITH_OFFSET:
        return []
    events = noise(cell, 0)
    try:
        stats = _statistics(cell, events, 0)
    except (remflow.InputError, remflow.UnsupportedError):
        return []
    try:
        z = _z(stats)
    except remflow.InputError as error:
        # Such as activeTie for ends, which is 1 for every event that can end.
        if "constant statistics" in str(error):
            return []
        raise
    if has_own_memory(effect):
        return list(MEMORIES)
    # In an actor model, a shift is forgotten with its event.
    is_forgotten = z != _z(_statistics(replace(cell, memory="full"), events, 0))
    return ["full", "window", "interval"] if is_forgotten else ["full"]


def all_cells(effects: list[str] | None = None) -> list[Cell]:
    """An effect that no model can fit is an error, since it would escape the study."""
    effects = effects or effects_of_the_past()
    with warnings.catch_warnings(action="ignore"):
        cells = [
            Cell(effect, model, memory, likelihood, times)
            for effect, model in itertools.product(effects, MODELS)
            for memory in _memories(effect, model)
            for likelihood in ("exact", "ordinal")[model == "coordination" or _has_sets(model) :]
            for times in ("exact", "rounded")
        ]
    if missed := set(effects) - {cell.effect for cell in cells}:
        raise remflow.UnsupportedError(f"no model of the null study can fit {sorted(missed)}")
    return cells
