"""Fits of simulated histories against R. Each case in fits.json names the package and its version.

All statistics there are those of remstats, so a fit that agrees checks them too.
"""

import json
from pathlib import Path

import pytest

import remflow

HERE = Path(__file__).parent
CASES = json.loads((HERE / "fits.json").read_text())


@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore:tie\\(\\) is deprecated")
def test_a_fit_has_the_values_of_r(name):
    case = CASES[name]
    files = {argument: HERE / file for argument, file in case["files"].items()}
    history = remflow.remify(files.pop("events"), convention="remstats", **case["remify"])
    stats = remflow.remstats(history, **case["remstats"], **files)
    fit = getattr(remflow, case["call"])(history, stats, **case["options"])

    # glmnet stops earlier than the others do, and gives no standard errors.
    is_glmnet = case["source"].startswith("glmnet")
    coefficients = dict(zip(fit.names, fit.coef, strict=True))
    assert coefficients == pytest.approx(case["coef"], abs=2e-5 if is_glmnet else 2e-6)
    assert fit.log_likelihood == pytest.approx(
        case["log_likelihood"], abs=1e-3 if is_glmnet else 1e-6
    )
    if not is_glmnet:
        assert dict(zip(fit.names, fit.se, strict=True)) == pytest.approx(case["se"], rel=1e-4)
