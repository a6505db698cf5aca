//! Tests of fits, each as its statistic, its degrees of freedom and its p-value.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use remflow_core::analysis;
use remflow_core::math::Test;

use crate::calls::{OrRaise, QUIET, interruptible};
use crate::fit::PyFit;
use crate::forecast::{Fitted, fitted};
use crate::statistics::PyStatistics;

type TestTuple = (f64, usize, f64);

fn found(test: Test) -> TestTuple {
    (test.statistic, test.df, test.p_value)
}

#[pyfunction]
pub fn wald_test(parts: Vec<(Bound<PyFit>, Vec<String>)>) -> PyResult<TestTuple> {
    let tests = parts.iter().map(|(fit, terms)| fit.get().0.wald_test(terms).or_raise());
    Ok(found(Test::joined(tests.collect::<PyResult<Vec<_>>>()?)))
}

#[pyfunction]
pub fn lr_test(py: Python<'_>, small: Vec<Fitted>, large: Vec<Fitted>) -> PyResult<TestTuple> {
    let (small, large) = (fitted(&small), fitted(&large));
    let test = move |control: &_| analysis::lr_test(&small, &large, control);
    interruptible(py, None, QUIET, test).map(found)
}

#[pyfunction]
pub fn score_test(
    py: Python<'_>,
    statistics: &PyStatistics,
    fit: &PyFit,
    candidates: &PyStatistics,
) -> PyResult<Vec<(String, TestTuple)>> {
    let (fit, candidates) = (fit.0.clone(), candidates.0.clone());
    let tests = statistics
        .run(py, None, move |it, control| analysis::score_test(it, &fit, &candidates, control))?;
    Ok(tests.into_iter().map(|(term, test)| (term, found(test))).collect())
}

#[pyfunction]
pub fn likelihood_difference(
    py: Python<'_>,
    one: Vec<Fitted>,
    other: Vec<Fitted>,
) -> PyResult<Option<&'static str>> {
    let (one, other) = (fitted(&one), fitted(&other));
    interruptible(py, Some(1), QUIET, move |_| Ok(analysis::likelihood_difference(&one, &other)))
}

#[pyfunction]
pub fn effects_over_time<'py>(
    py: Python<'py>,
    statistics: &PyStatistics,
    coefficients: Vec<f64>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyDict>> {
    let found = statistics.run(py, threads, move |it, control| {
        analysis::effects_over_time(it, &coefficients, control)
    })?;
    let fields = PyDict::new(py);
    fields.set_item("shares", found.shares.into_pyarray(py))?;
    fields.set_item("estimates", found.estimates.into_pyarray(py))?;
    fields.set_item("errors", found.errors.into_pyarray(py))?;
    fields.set_item("event_shares", found.event_shares.into_pyarray(py))?;
    fields.set_item("scaled_residuals", found.scaled_residuals.into_pyarray(py))?;
    fields.set_item("weights", found.weights.into_pyarray(py))?;
    Ok(fields)
}

/// For each term with the position of its part, and for all together.
#[pyfunction]
pub fn test_constant_effects(
    py: Python<'_>,
    parts: Vec<Fitted>,
) -> PyResult<(Vec<OfTerm>, TestTuple)> {
    let parts = fitted(&parts);
    let by_part: Vec<_> = interruptible(py, None, QUIET, move |control| {
        parts
            .iter()
            .map(|(statistics, fit)| analysis::test_constant_effects(statistics, fit, control))
            .collect()
    })?;
    let global = Test::joined(by_part.iter().map(|part| part.global));
    let terms = (0..).zip(by_part).flat_map(|(at, part)| {
        part.terms.into_iter().map(move |(term, test)| (at, term, found(test)))
    });
    Ok((terms.collect(), found(global)))
}

type OfTerm = (usize, String, TestTuple);
