"""Times whole fits against actors, events, statistics and threads, and plots them.

Each goes from a tenth of the usual size to ten times it, while the others stay as usual. With a
GPU, it also finds the size at which that overtakes the CPU.
"""

import sys
from pathlib import Path

import pandas as pd
from fitting import measure_fit
from measuring import Row, isolated
from reporting import has_gpu, parser_with_output, report, run
from workloads import FOUR, LOG1P, sticky_events

# The sweep's work grows with the square of the events, so its usual size is smaller.
USUAL = {
    "incremental": {"actors": 2000, "events": 60_000, "statistics": 4, "threads": 2},
    "sweep": {"actors": 200, "events": 6000, "statistics": 4, "threads": 2},
}
LEAST = {"actors": 10, "events": 300, "statistics": 1, "threads": 1}
FACTORS = [0.1, 0.3, 1, 3, 10]
CROSSOVER_FACTORS = [0.3, 1, 2, 4, 7, 10, 20]

SHOWN = [
    *("model", "varied", "backend", "evaluator", "actors", "events", "statistics", "threads"),
    *("total_seconds", "median_seconds", "peak_host_mib"),
]


def effects(model: str, count: int, events: int) -> str:
    """The four effects, then the same under ever shorter memories."""

    def term(index: int) -> str:
        turn, effect = index // len(FOUR), FOUR[index % len(FOUR)]
        # Half-lives that lie close together would give collinear statistics.
        kind, divisor = ("decay", 2**turn) if model == "sweep" else ("window", 1 + turn)
        memory = f", memory='{kind}', memory_value={events / 4 / divisor}"
        return f"{effect}({LOG1P}, name='x{index}'{memory if turn or model == 'sweep' else ''})"

    return "~ " + " + ".join(map(term, range(count)))


def measure(model: str, backend: str, size: dict[str, int], ncores: int | None) -> Row:
    print(model, backend, size, file=sys.stderr)
    table = sticky_events(size["actors"], size["events"])
    formula = effects(model, size["statistics"], size["events"])
    row = isolated(measure_fit, table, size["actors"], formula, backend, repeats=3, ncores=ncores)
    return {"model": model, **row}


def series(model: str, backend: str, varied: str, scale: float) -> list[Row]:
    usual = USUAL[model] | {
        name: round(scale * USUAL[model][name]) for name in ("actors", "events")
    }
    usual = {name: max(value, LEAST[name]) for name, value in usual.items()}
    values = sorted({max(round(factor * usual[varied]), LEAST[varied]) for factor in FACTORS})
    sizes = [usual | {varied: value} for value in values]
    return [measure(model, backend, size, size["threads"]) | {"varied": varied} for size in sizes]


def crossover(scale: float) -> tuple[list[Row], list[Row]]:
    """Actors and events grow together, and the CPU has all its cores."""
    pairs = []
    for factor in CROSSOVER_FACTORS:
        grown = {
            name: max(round(scale * factor * USUAL["sweep"][name]), LEAST[name])
            for name in ("actors", "events")
        }
        size = USUAL["sweep"] | grown
        pairs.append([measure("sweep", backend, size, None) for backend in ("cpu", "cuda")])

    def first_win(work: str, figure: str) -> Row:
        winner = next((gpu for cpu, gpu in pairs if gpu[figure] < cpu[figure]), {})
        return {"work": work, **{name: winner.get(name) for name in ("actors", "events", "cells")}}

    wins = [first_win("a pass", "median_seconds"), first_win("a cold fit", "total_seconds")]
    return [row | {"varied": "both"} for pair in pairs for row in pair], wins


def plot(rows: list[Row], path: Path) -> None:
    # Each measured process imports this file, and should not pay for matplotlib.
    import matplotlib.pyplot as plt

    table, gauges = pd.DataFrame(rows), {"total_seconds": "seconds", "peak_host_mib": "peak MiB"}
    figure, axes = plt.subplots(
        len(gauges), len(LEAST), figsize=(11, 5), sharex="col", sharey="row", layout="constrained"
    )
    for column, varied in zip(axes.T, LEAST, strict=True):
        for (model, backend), line in table[table["varied"] == varied].groupby(
            ["model", "backend"]
        ):
            for axis, gauge in zip(column, gauges, strict=True):
                style = {"color": f"C{list(USUAL).index(str(model)) + (backend == 'cuda')}"}
                axis.loglog(line[varied], line[gauge], "o-", label=f"{model}, {backend}", **style)
                axis.grid(alpha=0.3)
        column[-1].set_xlabel(varied)
    for axis, label in zip(axes[:, 0], gauges.values(), strict=True):
        axis.set_ylabel(label)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.set_defaults(output=Path("benchmark-results/scaling.json"))
    parser.add_argument("--scale", type=float, default=1, help="times the usual actors and events")
    args = parser.parse_args()
    runs = [(model, "cpu", varied) for model in USUAL for varied in LEAST]
    runs += [("sweep", "cuda", varied) for varied in LEAST if varied != "threads" and has_gpu()]
    rows = [row for each in runs for row in series(*each, args.scale)]
    compared, wins = crossover(args.scale) if has_gpu() else ([], [])
    report(args.output, {"fits": SHOWN}, fits=rows + compared, gpu_overtakes=wins)
    plot(rows, args.output.with_suffix(".png"))


if __name__ == "__main__":
    run(main)
