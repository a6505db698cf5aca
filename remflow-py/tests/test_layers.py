"""The check of the core's layers, and the paths under which classes are pickled."""

import pickle
import runpy
from pathlib import Path

import pytest

import remflow

faults = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "check_layers.py"))["faults"]


@pytest.mark.parametrize(
    ("path", "text", "is_allowed"),
    [
        ("sums/dense.rs", "use crate::design::Design;", True),
        ("sums/dense.rs", "/// See [`crate::fit`].", True),
        ("sums/sweep/rows.rs", "use super::super::Moments;", True),
        ("sums/dense.rs", "use crate::statistics::Statistics;", False),
        ("sums/dense.rs", "use crate::{design, estimate};", False),
        ("sums/dense.rs", "let fit = crate::fit(x);", False),
        ("sums/dense.rs", "use super::super::estimate::Fit;", False),
        ("sums/mod.rs", "use super::estimate::Fit;", False),
        ("loose.rs", "", False),
    ],
)
def test_an_import_from_a_higher_layer_is_found(path, text, is_allowed):
    assert (not list(faults(Path(path), text))) == is_allowed


def test_public_classes_are_pickled_by_their_public_path():
    assert b"._" not in pickle.dumps(remflow.formula("~ inertia() * otp()"))
