"""The record of a run: the machine, the versions and the rows, printed and saved."""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd
from measuring import UNIT_SECONDS, Row, measure_unit

import remflow
from remflow import _native

PACKAGES = ["numpy", "scipy", "jax", "cupy"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def parser_with_output(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--output", type=Path, help="where to save the figures as JSON")
    return parser


def parser_of_messages(description: str | None) -> argparse.ArgumentParser:
    """For a benchmark on CollegeMsg, or on simulated events like it."""
    parser = parser_with_output(description)
    parser.add_argument("--actors", type=positive, default=2000)
    parser.add_argument("--events", type=positive, default=30_000)
    parser.add_argument(
        "--collegemsg", type=Path, help="a CSV of CollegeMsg, in place of simulated events"
    )
    return parser


def run(main: Callable[[], None]) -> None:
    """What cannot run here, or is refused, is one line and status 2."""
    try:
        main()
    except remflow.RemflowError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def has_gpu() -> bool:
    return bool(remflow.available_backends()["cuda"]["available"])


def _driver_version() -> str | None:
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader", "--id=0"]
    return subprocess.run(query, capture_output=True, text=True, check=False).stdout.strip()


def machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    gpu = _native.gpus()[0] if has_gpu() else {}
    history = remflow.remify({"time": [1, 2], "sender": [1, 2], "receiver": [2, 1]})
    # CuPy's distributions are named after their CUDA.
    installed = metadata.packages_distributions()
    return {
        "cpu": models[0] if models else platform.processor(),
        "cores": len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count(),
        "simd": remflow.plan(remflow.remstats(history, "~ 1"), backend="cpu").simd,
        "gpu": gpu.get("name"),
        "gpu_memory_bytes": gpu.get("memory_bytes"),
        "is_emulated": gpu.get("name") == "stand-in",
        "system": platform.system(),
        "remflow": remflow.__version__,
        "commit": _native.COMMIT or None,
        "rustc": _native.RUSTC,
        "python": platform.python_version(),
        **{
            name: metadata.version(installed[name][0]) if name in installed else None
            for name in PACKAGES
        },
        "cuda": gpu.get("cuda"),
        "nvrtc": gpu.get("nvrtc"),
        "driver": _driver_version(),
    }


def _table(rows: list[Row], columns: list[str] | None) -> str:
    if len(rows) == 1 and columns is None:
        shown = {k: f"{v:.4g}" if isinstance(v, float) else v for k, v in rows[0].items()}
        return "\n".join(f"{key:<28}{'-' if v is None else v}" for key, v in shown.items())
    table = pd.DataFrame(rows, columns=columns).fillna(float("nan"))
    return table.to_string(index=False, na_rep="-", float_format="{:.4g}".format)


def report(
    output: Path | None,
    shown: Mapping[str, list[str]] | None = None,
    unit: float | None = None,
    **tables: list[Row],
) -> None:
    """Print the tables, or their `shown` columns, and save all with the machine's description."""
    about, unit = machine(), unit or measure_unit()
    print(", ".join(f"{key}: {value}" for key, value in about.items() if value))
    print(f"unit: {1000 * unit:.1f} ms, where the limits assume {1000 * UNIT_SECONDS:.0f} ms")
    if about["is_emulated"]:
        print("The GPU is emulated on the CPU. No time below says anything about a GPU.")
    for name, rows in tables.items():
        if rows:
            print(f"\n{name}\n{_table(rows, (shown or {}).get(name))}")
    if output:
        record = {"machine": about, "unit_seconds": unit, **tables}
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(json.dumps(record, indent=1, allow_nan=False) + "\n")
