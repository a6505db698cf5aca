"""Writes the simulated data in examples/, from known coefficients and without remflow."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

ACTORS, EVENTS, TEAMS = 40, 2000, ["design", "sales", "support", "tools"]

# The log of the hourly rate of a dyad, and the effects on it.
BASELINE, INERTIA, RECIPROCITY, ANSWER, SAME_TEAM, SENIORITY = -7.5, 0.5, 0.3, 3.0, 1.0, 0.1

# The logs of the hourly rates at which a call starts on a dyad and ends, and the effects on them.
CALLERS, CALLS = 12, 600
START, START_INERTIA, START_BUSY, END, END_INERTIA = -4.0, 0.4, -1.0, 1.0, -0.3

# The effects on which set of receivers an e-mail has.
WRITERS, MAILS = 24, 1500
MAIL_INERTIA, MAIL_TEAM, MAIL_GROUP, MAIL_PAIRS = 0.4, 0.8, 1.0, 0.5

FOLDER = Path(__file__).parents[1] / "examples"


def write_calls() -> None:
    """Busy callers start fewer calls, and pairs who have often talked talk for longer."""
    random, hours = np.random.default_rng(8), 0.0
    ended = np.zeros((CALLERS, CALLERS))
    calls: list[list[float]] = []
    active: dict[tuple[int, int], int] = {}
    while len(calls) < CALLS:
        is_active = np.zeros((CALLERS, CALLERS), dtype=bool)
        for dyad in active:
            is_active[dyad] = True
        busy = (is_active.sum(axis=0) + is_active.sum(axis=1))[:, None]
        starts = np.exp(START + START_INERTIA * np.log1p(ended) + START_BUSY * busy)
        # Ends are undirected, so a pair has one call at a time. Answers during a call are rare.
        starts[is_active | is_active.T | np.eye(CALLERS, dtype=bool)] = 0
        ends = np.exp(END + END_INERTIA * np.log1p(ended + ended.T)) * is_active
        rates = np.stack([starts, ends]).ravel()
        hours += random.exponential(1 / rates.sum())
        chosen = random.choice(rates.size, p=rates / rates.sum())
        is_end, caller, callee = map(int, np.unravel_index(chosen, (2, CALLERS, CALLERS)))
        if is_end:
            calls[active.pop((caller, callee))][3] = hours
            ended[caller, callee] += 1
        else:
            active[caller, callee] = len(calls)
            calls.append([hours, caller, callee, np.nan])
    table = pd.DataFrame(calls, columns=["time", "sender", "receiver", "end"])
    for side in ("sender", "receiver"):
        table[side] = [f"p{number + 1:02}" for number in table[side]]
    table.to_csv(FOLDER / "calls.csv", index=False, float_format="%.5f")


def write_messages() -> None:
    random = np.random.default_rng(7)
    names = np.array([f"p{number:02}" for number in range(1, ACTORS + 1)])
    teams, seniority = random.choice(TEAMS, ACTORS), random.integers(0, 10, ACTORS)
    fixed = BASELINE + SAME_TEAM * (teams[:, None] == teams) + SENIORITY * seniority[:, None]
    np.fill_diagonal(fixed, -np.inf)

    counts, answer = np.zeros((ACTORS, ACTORS)), np.zeros((ACTORS, ACTORS))
    hours, rows = 0.0, []
    for _ in range(EVENTS):
        past = INERTIA * np.log1p(counts) + RECIPROCITY * np.log1p(counts.T) + ANSWER * answer
        rates = np.exp(fixed + past).ravel()
        hours += random.exponential(1 / rates.sum())
        sender, receiver = divmod(random.choice(rates.size, p=rates / rates.sum()), ACTORS)
        rows.append((hours, names[sender], names[receiver]))
        counts[sender, receiver] += 1
        answer[:] = 0
        answer[receiver, sender] = 1

    events = pd.DataFrame(rows, columns=["time", "sender", "receiver"])
    elapsed = pd.to_timedelta(events["time"], unit="h").dt.round("s")
    events["time"] = pd.Timestamp("2025-01-06") + elapsed
    events.to_csv(FOLDER / "messages.csv", index=False)
    people = pd.DataFrame({"name": names, "team": teams, "seniority": seniority})
    people.to_csv(FOLDER / "people.csv", index=False)


def write_mailbox() -> None:
    """Groups recur, whoever writes. Each mail is drawn from all sets of its size."""
    random, people = np.random.default_rng(9), pd.read_csv(FOLDER / "people.csv")[:WRITERS]
    people.to_csv(FOLDER / "writers.csv", index=False)
    is_same = people.team.to_numpy()[:, None] == people.team.to_numpy()
    sent, together = np.zeros((2, WRITERS, WRITERS))
    of_size = {size: np.array(list(combinations(range(WRITERS), size))) for size in range(1, 6)}
    groups: dict[int, int] = {}
    rows = []
    for hours in random.exponential(1.5, MAILS).cumsum():
        sender, size = (
            random.integers(WRITERS),
            random.choice(5, p=[0.45, 0.25, 0.15, 0.1, 0.05]) + 1,
        )
        sets = of_size[size][(of_size[size] != sender).all(axis=1)]
        # A group is known by one bit for each of its people.
        keys = pd.Series((1 << sets).sum(axis=1) + (1 << sender))
        pairs = [together[sets[:, a], sets[:, b]] for a, b in combinations(range(size), 2)]
        weights = np.exp(
            (MAIL_INERTIA * np.log1p(sent[sender]) + MAIL_TEAM * is_same[sender])[sets].sum(axis=1)
            + MAIL_GROUP * np.log1p(keys.map(groups).fillna(0).to_numpy())
            + MAIL_PAIRS * np.log1p(np.mean(pairs, axis=0) if pairs else 0)
        )
        chosen = random.choice(len(sets), p=weights / weights.sum())
        sent[sender, sets[chosen]] += 1
        together[np.ix_(sets[chosen], sets[chosen])] += 1
        groups[keys[chosen]] = groups.get(keys[chosen], 0) + 1
        time = pd.Timestamp("2025-01-06") + pd.to_timedelta(hours, unit="h").round("s")
        rows.append((time, people.name[sender], "; ".join(people.name[sets[chosen]])))
    pd.DataFrame(rows, columns=["time", "from", "to"]).to_csv(FOLDER / "mailbox.csv", index=False)


if __name__ == "__main__":
    write_messages()
    write_calls()
    write_mailbox()
