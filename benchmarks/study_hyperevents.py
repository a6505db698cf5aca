"""Whether intervals of hyperevent models hold the truth, and samples agree with lists."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from measuring import Row
from reporting import parser_with_output, positive, report, run
from workloads import LOG1P

import remflow

EVENTS, SIZES = 400, [1, 2, 2, 3, 4]
ADDITIVE = {f"inertia({LOG1P})": 0.5, f"reciprocity({LOG1P})": 0.3, "same('team')": 0.6}
OF_MESSAGES = {
    f"inertia({LOG1P})": 0.3,
    "same('team')": 0.6,
    f"unorderedRepetition({LOG1P})": 0.8,
    f"subsetRepetition(2, {LOG1P})": 0.4,
}
OF_MEETINGS = {
    "receive('rank')": 0.3,
    "spread('team')": -0.8,
    f"exactRepetition({LOG1P})": 0.5,
    f"subsetRepetition(2, {LOG1P})": 0.4,
    f"closure({LOG1P})": -0.3,
}

# The terms, whether events are directed, the number of actors, and the options of the fit.
SETTINGS: dict[str, tuple[dict[str, float], bool, int, dict[str, Any]]] = {
    "Messages, polynomial": (ADDITIVE, True, 30, {}),
    "Messages, listed": (OF_MESSAGES, True, 14, {}),
    "Meetings, listed": (OF_MEETINGS, False, 14, {}),
    "Messages, 100 draws": (OF_MESSAGES, True, 30, {"sampling": True}),
    "Meetings, 100 draws": (OF_MEETINGS, False, 30, {"sampling": True}),
    "Meetings, 10 draws": (OF_MEETINGS, False, 30, {"sampling": True, "samp_num": 10}),
}


def fits(
    terms: dict[str, float], directed: bool, actors: int, seed: int, *ways: dict[str, Any]
) -> list[Any]:
    """One simulated history, fitted in some ways."""
    people = pd.DataFrame({"name": range(actors), "rank": np.arange(actors) % 2})
    people["team"] = np.array(["a", "b", "c"])[people.name % 3]
    effects = "~ " + " + ".join(terms)
    shared: dict[str, Any] = {"actors": people.name, "attr_actors": people, "directed": directed}
    events = remflow.simulate(
        effects, list(terms.values()), sizes=SIZES, n_events=EVENTS, seed=seed, **shared
    )
    return [
        remflow.fit_rem(events, effects, model="hyper", seed=seed, **shared, **way) for way in ways
    ]


def coverage(setting: str, histories: int) -> Row:
    terms, directed, actors, way = SETTINGS[setting]
    found = [fits(terms, directed, actors, seed, way)[0] for seed in range(histories)]
    z = np.array([(it.coef - list(terms.values())) / it.se for it in found])
    covered = (np.abs(z) < 1.959964).mean(axis=0)
    return {
        "setting": setting,
        "fits": histories,
        "coverage": covered.mean(),
        "range": [covered.min(), covered.max()],
        "mean z": [z.mean(axis=0).min(), z.mean(axis=0).max()],
    }


def against_lists(setting: str, draws: int, histories: int) -> Row:
    """The distance between the two fits, in units of the stated Monte Carlo error."""
    sampled = {"sampling": True, "samp_num": draws}
    pairs = [fits(*SETTINGS[setting][:3], seed, {}, sampled) for seed in range(histories)]
    gaps = np.array([(own.coef - listed.coef) / own.sampling_se for listed, own in pairs])
    return {
        "setting": setting.removesuffix(", listed"),
        "draws": draws,
        "root mean square": np.sqrt(np.mean(gaps**2)),
        "within two": np.mean(np.abs(gaps) < 2),
        "standard errors": np.mean([own.se / listed.se for listed, own in pairs]),
    }


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--histories", type=positive, default=400, help="for each setting")
    args = parser.parse_args()
    warnings.simplefilter("ignore", remflow.RemflowWarning)
    listed = [(it, draws) for it in SETTINGS if "listed" in it for draws in (20, 100)]
    report(
        args.output,
        None,
        None,
        coverage=[coverage(it, args.histories) for it in SETTINGS],
        against_lists=[against_lists(*it, -(-args.histories // 4)) for it in listed],
    )


if __name__ == "__main__":
    run(main)
