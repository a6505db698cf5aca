//! Tests of fits, each as its statistic, its degrees of freedom and its p-value.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use remflow_core::math::Test;

use crate::calls::{OrRaise, QUIET, interruptible};
use crate::fit::PyFit;
use crate::forecast::{Fitted, fitted};
use crate::statistics::PyStatistics;

type Found = (f64, usize, f64);

fn found(test: Test) -> Found {
    (test.statistic, test.df, test.p_value)
}

#[pyfunction]
pub fn wald_test(parts: Vec<(Bound<PyFit>, Vec<String>)>) -> PyResult<Found> {
    let tests = parts.iter().map(|(fit, terms)| fit.get().0.wald_test(terms).or_raise());
    Ok(found(Test::joined(tests.collect::<PyResult<Vec<_>>>()?)))
}

#[pyfunction]
pub fn lr_test(py: Python<'_>, small: Vec<Fitted>, large: Vec<Fitted>) -> PyResult<Found> {
    let (small, large) = (fitted(&small), fitted(&large));
    let test = move |control: &_| remflow_core::analysis::lr_test(&small, &large, control);
    interruptible(py, None, QUIET, test).map(found)
}

/// Against the baselines alone, for all parts together.
#[pyfunction]
pub fn model_test(parts: Vec<Bound<PyFit>>) -> Found {
    found(Test::joined(parts.iter().map(|fit| fit.get().0.model_test())))
}

#[pyfunction]
pub fn likelihood_difference(
    py: Python<'_>,
    one: Vec<Fitted>,
    other: Vec<Fitted>,
) -> PyResult<Option<&'static str>> {
    let (one, other) = (fitted(&one), fitted(&other));
    interruptible(py, Some(1), QUIET, move |_| {
        Ok(remflow_core::analysis::likelihood_difference(&one, &other))
    })
}

#[pyfunction]
pub fn effects_over_time<'py>(
    py: Python<'py>,
    statistics: &PyStatistics,
    coefficients: Vec<f64>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyDict>> {
    let statistics = statistics.0.clone();
    let work = move |control: &_| {
        remflow_core::analysis::effects_over_time(&statistics, &coefficients, control)
    };
    let (found, fields) = (interruptible(py, threads, QUIET, work)?, PyDict::new(py));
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
pub fn test_constant_effects(py: Python<'_>, parts: Vec<Fitted>) -> PyResult<(Vec<OfTerm>, Found)> {
    let parts = fitted(&parts);
    let by_part: Vec<_> = interruptible(py, None, QUIET, move |control| {
        parts
            .iter()
            .map(|(statistics, fit)| {
                remflow_core::analysis::test_constant_effects(statistics, fit, control)
            })
            .collect()
    })?;
    let global = Test::joined(by_part.iter().map(|part| part.global));
    let terms = (0..).zip(by_part).flat_map(|(at, part)| {
        part.terms.into_iter().map(move |(term, test)| (at, term, found(test)))
    });
    Ok((terms.collect(), found(global)))
}

type OfTerm = (usize, String, Found);
