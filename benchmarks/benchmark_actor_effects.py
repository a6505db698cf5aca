"""Times whole fits with an intercept for each actor, and with smooth terms."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from measuring import Row, isolated, peak_host_mib, timed
from reporting import parser_of_messages, positive, report, run
from workloads import FOUR, LOG1P, formula, published_events, published_history, sticky_events

import remflow

# A fixed effect refuses the degree of its own role.
OTHER_ROLES = ["indegreeSender", "outdegreeReceiver", "inertia", "reciprocity"]
CROSSED = formula(OTHER_ROLES, LOG1P)
DECAYED = formula(OTHER_ROLES, f"{LOG1P}, memory='decay', memory_value=1440")
BOTH_RANDOM = {"random": "~ (1 | sender) + (1 | receiver)"}
SMOOTHS = "~ " + " + ".join(f"s({it}())" for it in FOUR) + " + tv(1, period=1440)"
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "fixed effects": (CROSSED, {"fixed": "sender + receiver"}),
    "random intercepts": (formula(FOUR, LOG1P), BOTH_RANDOM),
    "four smooths and a daily cycle": (SMOOTHS, {}),
    "decay, with errors clustered by dyad": (DECAYED, {"cluster": "dyad"}),
    "decay, with fixed effects": (DECAYED, {"fixed": "sender + receiver"}),
    "decay, with random intercepts": (DECAYED, BOTH_RANDOM),
}


def whole_fit(work: str, history: remflow.EventHistory) -> Row:
    effects, options = MODELS[work]

    def fit() -> Any:
        return remflow.remstimate(history, remflow.remstats(history, effects), **options)

    found, seconds = timed(fit)
    if not found.converged:
        raise RuntimeError(f"the fit of {work} did not converge")
    sizes = {"actors": history.N, "events": found.metadata["n_events"]}
    return {"work": work, **sizes, "seconds": seconds, "MiB": peak_host_mib()}


def of_messages(work: str, source: Path | pd.DataFrame) -> Row:
    warnings.simplefilter("ignore", remflow.RemflowWarning)
    return whole_fit(work, published_history("four effects", source))


def of_many_actors(actors: int, events: int) -> Row:
    return whole_fit("fixed effects", remflow.remify(sticky_events(actors, events), ordinal=True))


def main() -> None:
    parser = parser_of_messages(__doc__)
    parser.add_argument("--large", type=positive, nargs=2, default=[100_000, 1_000_000])
    args = parser.parse_args()
    source = args.collegemsg or published_events(args.actors, args.events)
    rows = [isolated(of_messages, work, source) for work in MODELS]
    report(args.output, fits=[*rows, isolated(of_many_actors, *args.large)])


if __name__ == "__main__":
    run(main)
