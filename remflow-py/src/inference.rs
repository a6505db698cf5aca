//! Tests of fits, each as its statistic, its degrees of freedom and its p-value.

use pyo3::prelude::*;
use remflow_core::Test;

use crate::calls::{OrRaise, QUIET, interruptible};
use crate::fit::PyFit;
use crate::forecast::{Fitted, fitted};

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
    interruptible(py, Some(1), QUIET, move |_| remflow_core::lr_test(&small, &large)).map(found)
}

/// For each term with the position of its part, and for all together.
#[pyfunction]
pub fn test_constant_effects(py: Python<'_>, parts: Vec<Fitted>) -> PyResult<(Vec<OfTerm>, Found)> {
    let parts = fitted(&parts);
    let by_part: Vec<_> = interruptible(py, None, QUIET, move |control| {
        parts
            .iter()
            .map(|(statistics, fit)| remflow_core::test_constant_effects(statistics, fit, control))
            .collect()
    })?;
    let global = Test::joined(by_part.iter().map(|part| part.global));
    let terms = (0..).zip(by_part).flat_map(|(at, part)| {
        part.terms.into_iter().map(move |(term, test)| (at, term, found(test)))
    });
    Ok((terms.collect(), found(global)))
}

type OfTerm = (usize, String, Found);
