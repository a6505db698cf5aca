"""Writes the simulated data in examples/, from known coefficients and without remflow."""

from pathlib import Path

import numpy as np
import pandas as pd

ACTORS, EVENTS, TEAMS = 40, 2000, ["design", "sales", "support", "tools"]

# The log of the hourly rate of a dyad, and the effects on it.
BASELINE, INERTIA, RECIPROCITY, ANSWER, SAME_TEAM, SENIORITY = -7.5, 0.5, 0.3, 3.0, 1.0, 0.1


def main() -> None:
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
    folder = Path(__file__).parents[1] / "examples"
    events.to_csv(folder / "messages.csv", index=False)
    people = pd.DataFrame({"name": names, "team": teams, "seniority": seniority})
    people.to_csv(folder / "people.csv", index=False)


if __name__ == "__main__":
    main()
