"""Simulated histories, formulas and arrays, and the pass that other libraries are timed on."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import remflow

FOUR = ["outdegreeSender", "indegreeReceiver", "inertia", "reciprocity"]
FIVE = [*FOUR, "otp"]
LOG1P = "transform='log1p'"

Floats = NDArray[np.floating[Any]]


def formula(effects: list[str], arguments: str = "") -> str:
    return "~ " + " + ".join(f"{effect}({arguments})" for effect in effects)


def _terms(effects: list[str], arguments: str = LOG1P) -> str:
    return formula(effects, arguments).removeprefix("~ ")


def _memories(effects: list[str], kind: str, lengths: list[int]) -> str:
    own = (f"{LOG1P}, memory='{kind}', memory_value={length}" for length in lengths)
    return " + ".join(_terms(effects, arguments) for arguments in own)


_BASE, _TRIADS = _terms(FOUR), ["otp", "itp", "osp", "isp"]
_SHIFTS = "psABBA + psABBY + psABXA + psABAY + psABXB"
_RECENCY = "recencyContinue + recencySendSender + recencyReceiveSender + recencySendReceiver"
_ALIKE = "same('sex') + same('dorm') + difference('age') + send('sex') + receive('sex')"
_PRODUCT = f"outdegreeSender({LOG1P}):indegreeReceiver({LOG1P})"
_MONTH = f"{LOG1P}, memory='decay', memory_value=43200"
_STD = "scaling='std'"
_STANDARDISED = _terms([*FOUR, "otp", "itp"], _STD)
_COMPARED = _terms(["inertia", "degreeMin", "degreeMax"], _MONTH)
_DECAYED = _memories([*FOUR, "indegreeSender", "outdegreeReceiver", *_TRIADS], "decay", [43_200])
_ACTOR_ORIENTED = {
    "sender_effects": _terms(["outdegreeSender", "indegreeSender"]),
    "receiver_effects": f"{_terms([*FOUR[1:], 'otp', 'itp'])} + same('sex') + difference('age')",
}

# Each model's effects, and its options for the history and for the fit. Lengths are in minutes.
PUBLISHED: dict[str, tuple[str | dict[str, str], dict[str, Any], dict[str, Any]]] = {
    "four effects": (_BASE, {}, {}),
    "clustered": (_BASE, {}, {"cluster": "dyad"}),
    "homophily": (f"{_BASE} + {_ALIKE}", {}, {}),
    "actor-oriented": (_ACTOR_ORIENTED, {"model": "actor"}, {}),
    "newcomers": (_BASE, {"presence": "first_event"}, {}),
    "distance": (f"{_BASE} + difference('score')", {}, {}),
    "assortativity": (f"{_BASE} + {_PRODUCT}", {}, {}),
    "triads": (_terms(FOUR + _TRIADS), {}, {}),
    "conversation": (f"{_terms(FOUR + _TRIADS)} + rrankSend + rrankReceive + {_SHIFTS}", {}, {}),
    "windows": (
        f"{_BASE} + {_memories(FOUR, 'window', [2, 10, 60, 360, 1440, 10_080, 43_200])}",
        {},
        {},
    ),
    "recency": (f"{_BASE} + {_RECENCY}", {}, {}),
    "recency with homophily": (f"{_BASE} + {_RECENCY} + {_ALIKE}", {}, {}),
    "recency with assortativity": (f"{_BASE} + {_RECENCY} + {_PRODUCT}", {}, {}),
    "half-lives": (_memories(FOUR, "decay", [10, 1440, 43_200]), {}, {}),
    "decayed assortativity": (f"{_BASE} + {_PRODUCT}".replace(LOG1P, _MONTH), {}, {}),
    "decayed triads": (f"{_DECAYED} + same('sex')", {"ordinal": True}, {}),
    "decayed undirected": (f"{_COMPARED} + same('sex')", {"directed": False}, {}),
    "standardised distance": (f"{_terms(FOUR, _STD)} + difference('score', {_STD})", {}, {}),
    "standardised": (
        f"{_STANDARDISED} + {_SHIFTS} + same('sex') + difference('age', scaling='std')",
        {},
        {},
    ),
}


def attributes(actors: Any, seed: int = 1) -> pd.DataFrame:
    """Two sexes, twelve dorms, twelve ages and a continuous score, all at random."""
    random, levels = np.random.default_rng([seed, 4]), {"sex": 2, "dorm": 12, "age": 12}
    table = {name: random.integers(count, size=len(actors)) for name, count in levels.items()}
    return pd.DataFrame({"name": list(actors), **table, "score": random.normal(size=len(actors))})


def uniform_events(actors: int, events: int, seed: int = 1) -> pd.DataFrame:
    """Every dyad is equally likely, and waiting times are exponential."""
    random = np.random.default_rng(seed)
    senders = random.integers(actors, size=events)
    receivers = (senders + random.integers(1, actors, size=events)) % actors
    times = random.exponential(size=events).cumsum()
    return pd.DataFrame({"time": times, "sender": senders, "receiver": receivers})


def sticky_events(actors: int, events: int, seed: int = 1) -> pd.DataFrame:
    """Two in five repeat or answer an earlier event, at a geometric lag of mean 20."""
    return _sticky(uniform_events(actors, events, seed), seed)


def _sticky(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    events, random = len(table), np.random.default_rng([seed, 1])
    pairs = table[["sender", "receiver"]].to_numpy(copy=True)
    earlier = np.arange(events) - random.geometric(1 / 20, events)
    direction = random.choice([1, -1], events)
    for event in np.flatnonzero((random.random(events) < 0.4) & (earlier >= 0)):
        pairs[event] = pairs[earlier[event], :: direction[event]]
    return table.assign(sender=pairs[:, 0], receiver=pairs[:, 1])


def zipf_events(actors: int, events: int, seed: int = 1) -> pd.DataFrame:
    """Actors send and receive in proportion to 1 / rank, and otherwise as in `sticky_events`."""
    table, random = uniform_events(actors, events, seed), np.random.default_rng([seed, 3])
    shares = 1 / np.arange(1, actors + 1)
    pairs = random.choice(actors, (2 * events, 2), p=shares / shares.sum())
    pairs = pairs[pairs[:, 0] != pairs[:, 1]][:events]
    return _sticky(table.assign(sender=pairs[:, 0], receiver=pairs[:, 1]), seed)


def published_events(actors: int, events: int) -> pd.DataFrame:
    """Events with hubs, about five minutes apart and rounded to whole minutes."""
    table = zipf_events(actors, events)
    return table.assign(time=np.ceil(5 * table.time))


def published_history(work: str, source: Path | pd.DataFrame) -> remflow.EventHistory:
    """For a model in `PUBLISHED`, from such events or from a file of CollegeMsg."""
    units: dict[str, Any] = {"time_units": "mins"} if isinstance(source, Path) else {}
    return remflow.remify(source, **units, **PUBLISHED[work][1])


def published_statistics(work: str, history: remflow.EventHistory, people: pd.DataFrame) -> Any:
    effects = PUBLISHED[work][0]
    formulas: dict[str, Any] = effects if isinstance(effects, dict) else {"tie_effects": effects}
    return remflow.remstats(history, **formulas, attr_actors=people)


def spells(actors: int, events: int, seed: int = 1) -> pd.DataFrame:
    """Sticky events, of which about 50 go on at a time. A few never end."""
    table = sticky_events(actors, events, seed)
    ends = table.time + np.random.default_rng([seed, 2]).exponential(50, events)
    return table.assign(end=ends.where(ends < table.time.max()))


def dense_problem(
    shape: tuple[int, int, int], seed: int = 1, dtype: Any = np.float64
) -> tuple[Floats, Floats]:
    """Time points by rows by statistics, and coefficients."""
    random = np.random.default_rng(seed)
    return random.standard_normal(shape, dtype), random.normal(0, 0.3, shape[2]).astype(dtype)


def dense_pass(xp: Any, x: Any, beta: Any) -> tuple[Any, Any]:
    """Value and score of an ordinal model whose observed row is always the first.

    `xp` is NumPy, or a library with the same functions.
    """
    eta = x @ beta
    top = eta.max(1, keepdims=True)
    weight = xp.exp(eta - top)
    total = weight.sum(1)
    mean = xp.einsum("md,mdk->mk", weight, x) / total[:, None]
    return (eta[:, 0] - top[:, 0] - xp.log(total)).sum(), (x[:, 0] - mean).sum(0)
