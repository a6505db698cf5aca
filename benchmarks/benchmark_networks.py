"""What an effect costs on a second network, and whole fits of two published studies."""

import itertools
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measuring import Row, isolated, time_and_peak, timed
from reporting import parser_with_output, positive, report, run
from workloads import FOUR, LOG1P, formula, sticky_events

import remflow

EFFECTS = [
    f"inertia({LOG1P})",
    f"reciprocity({LOG1P}, memory='window', memory_value=500)",
    f"indegreeReceiver({LOG1P}, unique=TRUE)",
    f"outdegreeSender({LOG1P}, memory='decay', memory_value=500)",
    f"otp({LOG1P})",
    "rrankReceive()",
    "recencyContinue()",
]

# Effects of the events, none of which is among those above.
OTHERS = formula(FOUR, "transform='sqrt'") + " + "

# The ages in seconds that Perry and Wolfe (2013) tell apart.
BREAKS = [0, *(1800 * 4**power for power in range(6)), np.inf]


def converged(events: pd.DataFrame, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        fit = remflow.fit_rem(events, backend="cpu", **options)
    if not fit.converged:
        raise RuntimeError("a fit did not converge")
    return fit


def against_the_events(effect: str, events: pd.DataFrame, *, ordinal: bool) -> Row:
    """The network has the events' dyads, at their times or halfway to the next event."""
    later = events.assign(time=events.time - events.time.diff(-1).fillna(0) / 2)

    def fit(table: pd.DataFrame | None, others: str) -> Any:
        options: dict[str, Any] = {"effects": others + effect}
        if table is not None:
            on_network = effect.replace("(", "(network='other', ", 1).replace(", )", ")")
            options = {"effects": others + on_network, "networks": {"other": table}}
        return converged(events, ordinal=ordinal, **options)

    # The fits take turns, so that all meet the same noise.
    cases = [(None, ""), (events, ""), (later, ""), (None, OTHERS), (later, OTHERS)]
    rounds = [[timed(partial(fit, *it))[1] for it in cases] for _ in range(7)]
    own, at_events, between, with_others, beside = np.min(rounds, axis=0).tolist()
    row = {"effect": effect, "likelihood": "ordinal" if ordinal else "exact", "seconds": own}
    row |= {"at events": at_events / own, "between events": between / own}
    return row | {"beside others": beside / with_others}


def enron(folder: Path) -> Row:
    """Messages with at most five receivers, and a triad for each pair of intervals."""
    events, people = pd.read_csv(folder / "events.csv.gz"), pd.read_csv(folder / "actors.csv")
    events = events[events.groupby("message").time.transform("size") <= 5]
    traits = {
        "legal": people.department == "Legal",
        "trading": people.department == "Trading",
        "junior": people.seniority == "Junior",
        "female": people.gender == "Female",
    }
    networks = {
        f"i{at}": remflow.network(memory="interval", memory_value=ages)
        for at, ages in enumerate(itertools.pairwise(BREAKS))
    }
    terms = [f"send('{a}'):receive('{b}')" for a, b in itertools.product(traits, repeat=2)]
    for effect in ("inertia", "reciprocity"):
        terms += [f"{effect}(transform='binary')"]
        terms += [f"{effect}(network='{it}')" for it in networks]
    for effect in ("otp", "itp", "osp", "isp"):
        terms += [f"{effect}(transform='binary')"]
        pairs = itertools.product(networks, repeat=2)
        terms += [f"{effect}(network=c{it}, combine='product')" for it in pairs]
    options = {"model": "actor", "actors": people.name, "first": 1, "networks": networks}
    options |= {"receiver_effects": "+".join(terms), "attr_actors": people.assign(**traits)}
    return _measured("Enron", 1, events, options)


def fisheries(folder: Path) -> Row:
    effects = (
        "inertia(network='treaties') + indegreeReceiver(unique=TRUE, network='treaties') + "
        "otp(unique=TRUE, network='treaties') + dyad('border') + "
        "receive('regime') + difference('regime') + receive('gdp') + difference('gdp')"
    )
    stays = pd.read_csv(folder / "presence.csv")
    options = {
        "effects": effects,
        "model": "coordination",
        "directed": False,
        "actors": stays.name.unique(),
        "presence": stays,
        "first": 1,
        "attr_actors": folder / "states.csv",
        "attr_dyads": folder / "borders.csv",
        "networks": {"treaties": remflow.network(folder / "treaties.csv", with_events=True)},
    }
    return _measured("Fisheries", 3, pd.read_csv(folder / "events.csv"), options)


def _measured(work: str, repeats: int, events: pd.DataFrame, options: dict[str, Any]) -> Row:
    fits = []
    found = time_and_peak(repeats, lambda: fits.append(converged(events, **options)))
    return {"work": work, "events": len(events), "terms": len(fits[0].coef)} | found


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--actors", type=positive, default=1000)
    parser.add_argument("--events", type=positive, default=30_000)
    parser.add_argument("--enron", type=Path, help="a folder with events.csv.gz and actors.csv")
    parser.add_argument("--fisheries", type=Path, help="a folder with the study's five tables")
    args = parser.parse_args()
    events = sticky_events(args.actors, args.events)
    costs = [
        against_the_events(effect, events, ordinal=ordinal)
        for ordinal, effect in itertools.product((True, False), EFFECTS)
    ]
    given = ((enron, args.enron), (fisheries, args.fisheries))
    report(args.output, costs=costs, studies=[isolated(*it) for it in given if it[1]])


if __name__ == "__main__":
    run(main)
