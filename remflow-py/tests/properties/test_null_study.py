"""No effect of the past is found in pure noise: the null study, on one history for each cell."""

import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import remflow

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"


@pytest.fixture(scope="module")
def study():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARKS)
        yield importlib.import_module("study_null")


def failing(study, table):
    rows = (row for columns in study.GROUPINGS.values() for row in study.verdicts(table, columns))
    return [row for row in rows if not row["passes"]]


def test_no_effect_is_found_in_noise(study):
    cells = study.all_cells()
    # A model that refused every effect would otherwise drop out unseen.
    assert {cell.model for cell in cells} == set(importlib.import_module("null_cells").MODELS)
    assert failing(study, study.z_table(cells, histories=1)) == []


def test_one_history_shows_the_bias_of_remstats(study):
    table = study.z_table(study.HEADLINES, histories=1, convention="remstats")
    assert table.z.notna().all()
    caught = {row["effect"] for row in failing(study, table) if "effect" in row}
    assert caught >= {"recencySendSender", "activeTie", "inertia"}


def test_an_effect_that_no_model_can_fit_fails_the_study(study):
    with pytest.raises(remflow.UnsupportedError, match=r"can fit.*same"):
        study.all_cells(["same"])


@pytest.mark.parametrize(
    ("mean", "sd", "missing", "passes"),
    [
        (0, 1, 0, True),
        (0.15, 1, 0, False),
        (0, 1.2, 0, False),
        (0, 0.8, 0, False),
        (0, 1, 1, False),
    ],
)
def test_the_verdict_sees_a_shift_a_wrong_spread_and_a_failed_fit(study, mean, sd, missing, passes):
    z = np.random.default_rng(1).normal(mean, sd, 2000)
    z[:missing] = np.nan
    (row,) = study.verdicts(pd.DataFrame({"effect": "any", "z": z}), ["effect"])
    assert row["passes"] == passes


@pytest.mark.filterwarnings("ignore::remflow.RemflowWarning")
@pytest.mark.parametrize("missing", ["mean", "absent"])
def test_missing_attributes_and_a_true_offset_find_nothing_in_noise(study, missing):
    people = pd.DataFrame({"name": range(12), "x": [np.nan, np.nan, *range(10)]})
    people["pace"] = 1 + people.name % 3
    true = "offset(log(send('pace')))"
    options = {"actors": people.name, "attr_actors": people}
    rows = []
    for seed in range(100):
        events = remflow.simulate(true, [-5], n_events=400, seed=seed, **options)
        effects = f"receive('x') + partnersReceiver('x') + recencySendSender + {true}"
        fit = remflow.fit_rem(events, effects, ordinal=False, missing=missing, **options)
        rows += zip(fit.names[1:], fit.coef[1:] / fit.se[1:], strict=True)
    verdicts = study.verdicts(pd.DataFrame(rows, columns=["effect", "z"]), ["effect"])
    assert [row["passes"] for row in verdicts] == [True] * 3
