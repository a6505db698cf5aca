"""Times a whole fit of uniformly random events by phase: history, statistics, transfer and fit.

The backend is any that remflow takes. Warm-up, median, minimum and percentile are of one pass.
"""

from fitting import measure_fit
from reporting import parser_with_output, positive, report, run
from workloads import FOUR, formula, uniform_events


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--actors", type=positive, default=50)
    parser.add_argument("--events", type=positive, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--riskset", default="full", choices=["full", "active", "active_saturated"])
    parser.add_argument("--effects", default=formula(FOUR), metavar="FORMULA")
    parser.add_argument("--first", type=positive, default=2, help="the first time point to score")
    parser.add_argument("--repeats", type=positive, default=10, help="the passes to time")
    options = vars(parser.parse_args())
    if options["actors"] < 2:
        parser.error("a dyad needs two actors")
    output, seed = options.pop("output"), options.pop("seed")
    table = uniform_events(options["actors"], options.pop("events"), seed)
    report(output, fits=[measure_fit(table, **options) | {"seed": seed}])


if __name__ == "__main__":
    run(main)
