"""Fits effects of the past to actors who differ in their rates, and in nothing else."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from measuring import Row
from reporting import parser_with_output, positive, report, run

import remflow

# The standard deviation of the senders' and of the receivers' log rates.
DEVIATION = 0.7
SIZES = [(40, 2000), (200, 2000)]
EFFECTS = [
    "inertia(transform='log1p')",
    "reciprocity(transform='log1p')",
    "otp(transform='log1p')",
    "psABAY()",
    "outdegreeSender(transform='log1p')",
    "outdegreeSender(transform='log1p', memory='window', memory_value=20)",
]
FITS: dict[str, dict[str, Any]] = {
    "plain": {},
    "fixed": {"fixed": "sender + receiver"},
    "random": {"random": "~ (1 | sender) + (1 | receiver)"},
}


def noise(actors: int, events: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng([seed, actors])
    rates = np.outer(*np.exp(random.normal(0, DEVIATION, (2, actors)))) * (1 - np.eye(actors))
    dyads = random.choice(rates.size, events, p=(rates / rates.sum()).ravel())
    times = random.exponential(size=events).cumsum()
    return pd.DataFrame({"time": times, "sender": dyads // actors, "receiver": dyads % actors})


def z_values(actors: int, events: int, seed: int) -> list[Row]:
    history, rows = remflow.remify(noise(actors, events, seed), actors=range(actors)), []
    for effect in EFFECTS:
        stats: Any = remflow.remstats(history, f"~ {effect}")
        # A fixed effect refuses the degree that it biases.
        for name in (it for it in FITS if (it, effect) != ("fixed", EFFECTS[4])):
            fit = remflow.remstimate(history, stats, **FITS[name])
            z = fit.coef[-1] / fit.se[-1] if fit.converged else np.nan
            rows.append({"actors": actors, "events": events, "effect": effect, "fit": name, "z": z})
    return rows


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--histories", type=positive, default=100)
    parser.add_argument("--size", type=positive, nargs=2, metavar=("ACTORS", "EVENTS"))
    args = parser.parse_args()
    with warnings.catch_warnings(action="ignore", category=remflow.RemflowWarning):
        sizes, seeds = [args.size] if args.size else SIZES, range(args.histories)
        found = pd.DataFrame(
            [it for a, e in sizes for seed in seeds for it in z_values(a, e, seed)]
        )
    rows = []
    for (actors, events, effect), own in found.groupby(["actors", "events", "effect"], sort=False):
        row: Row = {"actors": actors, "events": events, "effect": effect}
        for name, z in own.groupby("fit").z:
            row |= {f"{name} z": z.mean(), f"{name} rejected": (z.abs() > 1.96).mean()}
        rows.append(row | {"histories": args.histories, "failed": int(own.z.isna().sum())})
    report(args.output, actor_effects=rows)


if __name__ == "__main__":
    run(main)
