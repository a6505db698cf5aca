"""The committed results of the benchmarks, as tables in Markdown."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import mode
from typing import Any

Row = dict[str, Any]


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def ratio(value: float) -> str:
    return f"{value:.3g}" if value < 999.5 else f"{value:,.0f}"


# For each table: its file, its rows there, and each column's heading, field and format.
Column = tuple[str, str, Callable[[Any], str]]
COUNT, MIB, CODE = "{:,}".format, "{:,.0f} MiB".format, "`{}`".format
RATIO, TINY = ratio, "{:.0e}".format
SHARE, Z = "{:.1%}".format, "{:.2f}".format
SHARES, ZS = "{0[0]:.1%} to {0[1]:.1%}".format, "{0[0]:.2f} to {0[1]:.2f}".format
YES = {True: "yes", False: "**no**"}.__getitem__
TIMES: list[Column] = [
    ("Work", "work", str),
    ("Time", "seconds", duration),
    ("Peak memory", "MiB", MIB),
]
AGAINST_LIMITS: list[Column] = [
    ("Work", "work", str),
    ("Time", "seconds", duration),
    ("Limit, scaled", "limit", duration),
    ("Peak memory", "MiB", MIB),
]
OF_TIME: list[Column] = [("Likelihood", "likelihood", str), ("Times", "times", str)]
VERDICT: list[Column] = [
    ("Fits", "fits", COUNT),
    ("Rejected", "rejected", SHARE),
    ("Its limits", "rejected limits", SHARES),
    ("Mean z", "mean z", Z),
    ("Its limit", "mean z limit", "±{:.2f}".format),
    ("Sd of z", "sd z", Z),
    ("Passes", "passes", YES),
]
TABLES: dict[str, tuple[str, str, list[Column]]] = {
    "targets": ("targets", "targets", AGAINST_LIMITS),
    "models": (
        "models",
        "models",
        [
            ("Model", "work", str),
            ("Time", "seconds", duration),
            ("Planned", "planned", duration),
            ("Peak memory", "MiB", MIB),
            ("Diagnostics", "diagnostics", duration),
            ("Simulation", "simulation", duration),
        ],
    ),
    "actor_fits": (
        "actor_fits",
        "fits",
        [
            ("Model", "work", str),
            ("Actors", "actors", COUNT),
            ("Events", "events", COUNT),
            ("Time", "seconds", duration),
            ("Peak memory", "MiB", MIB),
        ],
    ),
    "smooth_curves": (
        "smooths",
        "curves",
        [
            ("Likelihood", "likelihood", str),
            ("True curve", "shape", str),
            ("Coverage", "coverage", SHARE),
            ("Mean df", "df", Z),
            ("Median df", "median_df", Z),
            ("Rejected", "rejected", SHARE),
        ],
    ),
    "score_tests": (
        "smooths",
        "score_tests",
        [
            ("Likelihood", "likelihood", str),
            ("Candidate", "term", CODE),
            ("df", "df", RATIO),
            ("Rejected", "rejected", SHARE),
        ],
    ),
    "actor_effects": (
        "actor_effects",
        "actor_effects",
        [
            ("Actors", "actors", COUNT),
            ("Events", "events", COUNT),
            ("Effect", "effect", CODE),
            *(
                (f"{heading}, {fit}", f"{fit} {field}", show)
                for fit in ("plain", "fixed", "random")
                for heading, field, show in (("Mean z", "z", Z), ("Rejected", "rejected", SHARE))
            ),
        ],
    ),
    "network_costs": (
        "networks",
        "costs",
        [
            ("Effect", "effect", CODE),
            ("Likelihood", "likelihood", str),
            ("On the events", "seconds", duration),
            ("Ratio, rows at the events", "at events", "{:.2f}".format),
            ("Ratio, rows between them", "between events", "{:.2f}".format),
            ("The same beside four effects", "beside others", "{:.2f}".format),
        ],
    ),
    "network_studies": (
        "networks",
        "studies",
        [
            ("Study", "work", str),
            ("Events", "events", COUNT),
            ("Terms", "terms", COUNT),
            ("Time", "seconds", duration),
            ("Peak memory", "MiB", MIB),
        ],
    ),
    "hyper_fits": (
        "hyperevents",
        "fits",
        [
            ("Model", "work", str),
            ("Actors", "actors", COUNT),
            ("Events", "events", COUNT),
            ("Terms", "terms", COUNT),
            ("Events sampled", "sampled", COUNT),
            ("Time", "seconds", duration),
            ("Peak memory", "MiB", MIB),
        ],
    ),
    "hyper_distances": (
        "hyperevents",
        "distances",
        [
            ("Model", "work", str),
            ("100 draws against", "against", str),
            ("Median distance", "median", Z),
            ("Largest distance", "largest", Z),
            ("Median stated error", "stated", Z),
        ],
    ),
    "hyper_coverage": (
        "hyper_study",
        "coverage",
        [
            ("Setting", "setting", str),
            ("Fits", "fits", COUNT),
            ("Coverage", "coverage", SHARE),
            ("By term", "range", SHARES),
            ("Mean z, by term", "mean z", ZS),
        ],
    ),
    "hyper_samples": (
        "hyper_study",
        "against_lists",
        [
            ("Events", "setting", str),
            ("Draws", "draws", COUNT),
            ("Root mean square of the distance", "root mean square", Z),
            ("Within two", "within two", SHARE),
            ("Ratio of the standard errors", "standard errors", Z),
        ],
    ),
    "estimators": ("estimators", "targets", TIMES),
    "forecasts": ("forecasts", "targets", TIMES),
    "large": ("large", "targets", TIMES),
    "dask": (
        "large",
        "dask",
        [
            ("Place", "place", str),
            ("Whole fit", "seconds", duration),
            ("Ratio", "ratio", RATIO),
            ("Pass", "pass_seconds", duration),
            ("Of that, messages", "overhead_seconds", duration),
            ("Bytes for a pass", "pass_bytes", COUNT),
            ("Bytes of the history", "history_bytes", COUNT),
            ("Peak memory of a worker", "worker_mib", MIB),
        ],
    ),
    "peers": (
        "peers",
        "peers",
        [
            ("Work", "work", str),
            ("Program", "program", str),
            ("Time", "seconds", duration),
            ("Times as long", "ratio", "{:,.0f}".format),
            ("Peak memory", "MiB", MIB),
            ("Largest difference of an estimate", "gap", TINY),
        ],
    ),
    "collegemsg": (
        "collegemsg",
        "scores",
        [
            ("Model", "model", str),
            ("Events", "events", COUNT),
            ("Log score", "log_score", "{:.2f}".format),
            ("MRR", "mrr", "{:.3f}".format),
            *((f"Recall at {k}", f"recall_at_{k}", "{:.1%}".format) for k in (1, 10, 100)),
        ],
    ),
    "coverage": (
        "coverage",
        "coverage",
        [
            ("Fit", "fit", str),
            ("Term", "term", CODE),
            ("Truth", "truth", RATIO),
            ("Mean estimate", "mean", "{:.3f}".format),
            ("Mean se", "se", "{:.4f}".format),
            ("Mean se over sd", "se over sd", "{:.2f}".format),
            ("Coverage", "coverage", "{:.1%}".format),
        ],
    ),
    "null_summary": (
        "null",
        "summary",
        [
            ("Grouped by", "grouping", str),
            ("Groups", "groups", COUNT),
            ("Groups that pass", "passing", COUNT),
            ("Fits", "fits", COUNT),
            ("Rejected, lowest to highest", "rejected range", SHARES),
            ("Mean z, lowest to highest", "mean z range", ZS),
        ],
    ),
    "null_settings": ("null", "settings", [("Model", "model", str), *OF_TIME, *VERDICT]),
    "null_effects": ("null", "effects", [("Effect", "effect", CODE), *VERDICT]),
    "null_headlines": (
        "null",
        "headlines",
        [
            ("Effect", "effect", CODE),
            ("Model", "model", str),
            ("Memory", "memory", str),
            *OF_TIME,
            ("Rejected", "rejected", SHARE),
            ("Mean z", "mean z", Z),
            ("Rejected, remstats", "remstats rejected", SHARE),
            ("Mean z, remstats", "remstats mean z", Z),
        ],
    ),
    "gpu_fits": (
        "gpu_models",
        "models",
        [
            ("Model", "work", str),
            ("CPU", "cpu_fit", duration),
            ("GPU, first fit", "gpu_fit", duration),
            ("GPU, second fit", "second_gpu_fit", duration),
            ('`"auto"` takes', "auto", CODE),
        ],
    ),
    "gpu_passes": (
        "gpu_models",
        "models",
        [
            ("Model", "work", str),
            ("CPU", "cpu_pass", duration),
            ("Its threads", "cpu_threads", str),
            ("GPU", "gpu_pass", duration),
            ("Times as fast", "times_cpu", RATIO),
            ("Planned", "gpu_planned", duration),
            ("GPU memory", "peak_device_mib", MIB),
            ("Gradient against the CPU", "gradient_difference", TINY),
        ],
    ),
    "input": ("input", "targets", AGAINST_LIMITS),
    "kernels": (
        "study",
        "kernels",
        [
            ("Size", "size", str),
            ("Backend", "selector", CODE),
            ("Median", "median_seconds", duration),
            ("95th percentile", "p95_seconds", duration),
            ("GB/s", "gb_per_second", RATIO),
            ("Times the read", "times_the_read", RATIO),
            ("Speed over NumPy", "times_numpy", RATIO),
            ("Cold start", "cold_start_seconds", duration),
            ("GPU memory", "peak_device_mib", MIB),
            ("Gradient against NumPy", "gradient_difference", TINY),
        ],
    ),
    "sweeps": (
        "study",
        "fits",
        [
            ("Backend", "selector", CODE),
            ("Threads", "threads", str),
            ("Cells", "cells", COUNT),
            ("Whole fit", "total_seconds", duration),
            ("Pass", "median_seconds", duration),
            ("Speed over one core", "times_one_core", RATIO),
            ("Peak memory", "peak_host_mib", MIB),
            ("GPU memory", "peak_device_mib", MIB),
        ],
    ),
    "phases": (
        "backend",
        "fits",
        [
            ("Backend", "selector", CODE),
            ("History", "history_seconds", duration),
            ("Statistics", "statistics_seconds", duration),
            ("Transfer", "transfer_seconds", duration),
            ("Fit", "fit_seconds", duration),
            ("Total", "total_seconds", duration),
        ],
    ),
    "risksets": (
        "riskset",
        "risksets",
        [
            ("Risk set", "riskset", CODE),
            ("Rows", "riskset_size", COUNT),
            ("Threads", "threads", str),
            ("Median", "median_seconds", duration),
            ("Speed over one thread", "speedup", RATIO),
        ],
    ),
    "crossover": (
        "scaling",
        "gpu_overtakes",
        [
            ("Faster on the GPU", "work", str),
            ("Actors", "actors", COUNT),
            ("Events", "events", COUNT),
        ],
    ),
    "effects": (
        "effects",
        "effects",
        [
            ("Added to `inertia`", "effect", CODE),
            ("Evaluator", "evaluator", str),
            ("Cells", "cells", COUNT),
            ("Share of rows", "share of rows", "{:.1%}".format),
            ("Design", "design seconds", duration),
            ("Pass", "pass seconds", duration),
        ],
    ),
}


def _caption(record: Row) -> str:
    about = record["machine"]
    if about["is_emulated"]:
        raise ValueError("an emulated run is no result")
    parts = [about["cpu"], f"{about['cores']} cores", about["simd"], about["gpu"], about["system"]]
    parts += [f"CUDA {about['cuda']}"] * bool(about["cuda"])
    return f"Machine: {', '.join(filter(None, parts))}."


def _rows(rows: list[Row], columns: list[Column]) -> str:
    """Columns without any value are left out, and so are rows that have only their name."""
    filled = [column for column in columns if any(row.get(column[1]) for row in rows)]
    cells = (
        ["" if row.get(field) is None else show(row[field]) for _, field, show in filled]
        for row in rows
        if any(row.get(field) is not None for _, field, _ in columns[1:])
    )
    return table([heading for heading, *_ in filled], cells)


def measured(results: Path) -> dict[str, str]:
    """Each table, for every machine that has a folder in `results`, and the usual machine.

    A table names its machines unless it is of the usual one alone.
    """
    parts = {}
    for name, (file, key, columns) in TABLES.items():
        records = [json.loads(path.read_text()) for path in sorted(results.glob(f"*/{file}.json"))]
        if not records:
            raise FileNotFoundError(f"no folder in {results} has {file}.json")
        parts[name] = [(_caption(it), _rows(it[key], columns)) for it in records if it[key]]
    parts["scaling"] = [
        (
            _caption(json.loads(plot.with_suffix(".json").read_text())),
            f"![Time and memory](../../benchmarks/results/{plot.parent.name}/{plot.name})",
        )
        for plot in sorted(results.glob("*/scaling.png"))
    ]
    usual = mode(machine for own in parts.values() for machine, _ in own)

    def joined(own: list[tuple[str, str]]) -> str:
        is_usual = all(machine == usual for machine, _ in own)
        return "\n\n".join(text if is_usual else f"{machine}\n\n{text}" for machine, text in own)

    return {"machine": usual} | {name: joined(own) for name, own in parts.items()}
