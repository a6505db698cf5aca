"""The benchmarks run at small sizes and record what they should. No time is judged here."""

import importlib
import json
import runpy
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
MODELS = ["clustered", "homophily", "conversation", "windows", "standardised"]


@pytest.fixture
def record(tmp_path, monkeypatch, capsys):
    """Runs a script in this process and with a small unit, which spares most of its time."""
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("measuring.UNIT_SHAPE", (10, 90, 4))

    def run(script, *arguments, output=("--output", "out.json"), saved="out.json"):
        module = importlib.import_module(script)
        monkeypatch.setattr(module, "isolated", lambda work, *a, **k: work(*a, **k), raising=False)
        monkeypatch.setattr("sys.argv", [script, *map(str, arguments), *output])
        with warnings.catch_warnings(action="ignore"):
            module.main()
        found = json.loads((tmp_path / saved).read_text())
        assert found["machine"]["rustc"].startswith("rustc 1.")
        assert found["machine"]["cpu"] in capsys.readouterr().out
        return found

    return run


def test_measuring_loads_without_the_modules_of_unix(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setitem(sys.modules, "resource", None)
    assert callable(runpy.run_path(str(BENCHMARKS / "measuring.py"))["peak_host_mib"])


def test_a_fit_by_phase(record):
    options = ["--backend", "numpy", "--riskset", "active", "--first", 5, "--effects", "~ otp()"]
    (row,) = record("benchmark_backend", "--actors", 9, "--events", 60, *options)["fits"]
    assert (row["selector"], row["backend"], row["statistics"]) == ("numpy", "cpu", 1)
    assert (row["checked_time_points"], row["converged"]) == (56, True)
    assert row["riskset_size"] < 72
    assert row["gradient_difference"] < 1e-12


@pytest.mark.parametrize(
    ("flags", "dtype", "bounds"),
    [([], "float32", (1e-12, 1e-5)), (["--float64"], "float64", (0, 1e-12))],
)
def test_the_kernel_alone(record, flags, dtype, bounds):
    sizes = ["--actors", 7, "--events", 30, "--effects", 3, "--repeats", 7]
    (row,) = record("benchmark_likelihood_backend", *sizes, *flags)["kernels"]
    assert (row["dtype"], row["riskset_size"], row["repeats"]) == (dtype, 42, 7)
    assert bounds[0] <= row["gradient_difference"] < bounds[1]


def test_risk_sets(record):
    rows = record("benchmark_riskset", "--rows", 3000, "--ncores", 3, "--repeats", 1)["risksets"]
    assert [row["threads"] for row in rows] == [1, 3] * 4
    assert min(row["riskset_size"] for row in rows) >= 3000


def test_the_study_runs_or_explains_each_selector(record):
    sizes = ["--repeats", 1, "--sweep-actors", 20, "--sweep-events", 300]
    found = record("run_gpu_study", *sizes, output=(), saved="benchmark-results/gpu/study.json")
    selectors = {row["selector"] for row in found["kernels"] + found["absent"]}
    assert selectors == {"cpu", "ndarray", "cuda", "numpy", "jax:cpu", "jax:gpu"}
    assert found["kernels"][0]["array_mib"] == pytest.approx(74.77, abs=0.01)
    assert {row["evaluator"] for row in found["fits"]} == {"sweep"}


def test_scaling(record, tmp_path):
    rows = record("benchmark_scaling", "--scale", 0.001)["fits"]
    assert {row["statistics"] for row in rows} == {1, 4, 12, 40}
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_the_other_estimators(record):
    rows = record("benchmark_estimators", "--actors", 5, "--events", 100)["targets"]
    assert len(rows) == 3
    assert rows[0]["converged"]


def test_published_models(record):
    rows = record("benchmark_models", "--actors", 30, "--events", 10_000, "--only", *MODELS)[
        "models"
    ]
    assert [row["work"] for row in rows] == MODELS
    assert all(row["planned"] > 0 for row in rows)


def test_networks(record):
    rows = record("benchmark_networks", "--actors", 20, "--events", 300)["costs"]
    assert {row["likelihood"] for row in rows} == {"exact", "ordinal"}
    assert all(row["at events"] > 0 and row["between events"] > 0 for row in rows)


def test_coverage(record):
    rows = record("study_coverage", "--histories", 4)["coverage"]
    assert len({row["fit"] for row in rows}) == 12
    assert all(abs(row["mean"] - row["truth"]) < 0.5 for row in rows)


def test_the_null_study(record):
    found = record("study_null", "--effects", "psABA", "--histories", 2, "--headline-histories", 2)
    assert [row["effect"] for row in found["effects"]] == ["psABA"]
    assert not all(row["remstats passes"] for row in found["headlines"])


def test_actor_effects_and_smooths(record):
    sizes = ["--actors", 30, "--events", 2000, "--large", 50, 500]
    assert len(record("benchmark_actor_effects", *sizes)["fits"]) == 7
    assert all(row["converged"] for row in record("study_smooths", "--histories", 1)["curves"])
    rows = record("study_actor_effects", "--histories", 1, "--size", 20, 1000)["actor_effects"]
    assert rows[0]["plain z"] > 3 > abs(rows[0]["fixed z"])


def test_hyperevents(record):
    rows = record("benchmark_hyperevents", "--actors", 60, "--events", 1000)["fits"]
    assert [row["events"] for row in rows] == [100, 100, 1000]
    assert rows[2]["sampled"] > 0
    found = record("study_hyperevents", "--histories", 1)
    assert all(max(map(abs, row["mean z"])) < 4 for row in found["coverage"])


def stored(name):
    records = [json.loads(path.read_text()) for path in BENCHMARKS.glob(f"results/*/{name}.json")]
    assert records
    return records


def test_the_published_intervals_cover():
    for found in stored("coverage"):
        assert all(row["histories"] >= 1000 for row in found["coverage"])
        assert all(0.93 <= row["coverage"] <= 0.97 for row in found["coverage"])


def test_the_published_guided_errors_are_near_those_of_the_full_fit():
    for found in stored("coverage"):
        errors = {(row["fit"], row["term"]): row["se"] for row in found["coverage"]}
        guided = [(fit, term) for fit, term in errors if fit.endswith("guided draws")]
        assert len(guided) == 7
        assert all(
            errors[fit, term] < 1.1 * errors[fit.split(",")[0], term] for fit, term in guided
        )


def test_the_published_bands_cover_and_random_intercepts_find_nothing():
    for found in stored("smooths"):
        assert 0.92 < sum(row["coverage"] for row in found["curves"]) / len(found["curves"]) < 0.98
        assert all(0.025 < row["rejected"] < 0.075 for row in found["score_tests"])
    for found in stored("actor_effects"):
        assert all(abs(row["random z"]) < 0.35 for row in found["actor_effects"])


def test_the_published_intervals_of_hyperevents_cover():
    for found in stored("hyper_study"):
        assert all(0.93 <= row["coverage"] <= 0.97 for row in found["coverage"])
        assert all(0.8 < row["root mean square"] < 1.25 for row in found["against_lists"])


def test_the_published_null_study_passes():
    for found in stored("null"):
        assert all(row["passing"] == row["groups"] for row in found["summary"])


def test_reading(record):
    _, *rows = record("benchmark_input", "--actors", 20, "--events", 50)["targets"]
    assert [row["work"].split()[0] for row in rows] == ["50", "500"] * 2


def test_forecasts_from_the_command_line():
    sizes = ["--actors", "20", "--events", "300"]
    command = [sys.executable, BENCHMARKS / "benchmark_forecasts.py", *sizes]
    assert "300 events among 20 actors" in subprocess.check_output(command, text=True)


def test_large_fits(record):
    found = record("benchmark_large", "--scale", 0.001)
    assert [row["work"].split()[0] for row in found["targets"]] == ["100", "100", "1,000"]
    assert found["dask"][0]["passes"] == found["dask"][1]["passes"]


@pytest.mark.skipif(sys.platform != "linux", reason="its programs read their memory in /proc")
def test_peers(record):
    rows = record("benchmark_peers", "--actors", 8)["peers"]
    assert [len(row["estimates"]) for row in rows] == [6, 6]


def test_each_effect(record):
    rows = record("benchmark_effects", "--actors", 60, "--events", 300)["effects"]
    assert {"otp", "fourCycle", "psABA"} <= {row["effect"].partition("(")[0] for row in rows}
