"""Event tables for tests that need no brute-force twin."""

import numpy as np
import pandas as pd

HUB_ACTORS = 30


def table_of(dyads, times=None, **columns):
    """`table_of("AB BA")` holds the events A -> B at time 1 and B -> A at time 2."""
    senders, receivers = zip(*dyads.split(), strict=True)
    times = range(1, len(senders) + 1) if times is None else times
    return pd.DataFrame({"time": times, "sender": senders, "receiver": receivers, **columns})


def uniform_events(actors, events, seed=0):
    """Events at distinct times, on dyads that are all equally likely."""
    rng = np.random.default_rng(seed)
    senders = rng.integers(actors, size=events)
    return pd.DataFrame(
        {
            "time": np.cumsum(rng.integers(1, 8, size=events)) / 4,
            "sender": senders,
            "receiver": (senders + rng.integers(1, actors, size=events)) % actors,
        }
    )


def hub_events():
    """One actor is in 90% of the first 1,000 of 1,500 events."""
    rng, events = np.random.default_rng(0), uniform_events(HUB_ACTORS, 1500)
    pairs = events[["sender", "receiver"]].to_numpy(copy=True)
    for pair in pairs[:1000]:
        if rng.random() < 0.9 and 0 not in pair:
            pair[rng.integers(2)] = 0
    events[["sender", "receiver"]] = pairs
    return events


def conversation_events(actors, events, seed=0):
    """Actors differ in activity, and half of the events repeat or answer a recent one."""
    rng, share = np.random.default_rng(seed), 1 / np.sqrt(np.arange(1, actors + 1))
    dyads = []
    for _ in range(events):
        if dyads and rng.random() < 0.5:
            dyads.append(dyads[-min(rng.geometric(0.2), len(dyads))][:: rng.choice([1, -1])])
        else:
            dyads.append(rng.choice(actors, 2, replace=False, p=share / share.sum()))
    return pd.DataFrame(dyads, columns=["sender", "receiver"]).assign(time=np.arange(1, events + 1))
