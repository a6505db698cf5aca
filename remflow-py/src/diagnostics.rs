//! Diagnostics.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use remflow_core::analysis;
use remflow_core::sums::Standing;

use crate::history::Floats;
use crate::statistics::PyStatistics;

#[pyfunction]
pub fn diagnose<'py>(
    py: Python<'py>,
    statistics: &PyStatistics,
    coefficients: Vec<f64>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyDict>> {
    let found = statistics
        .run(py, threads, move |it, control| analysis::diagnose(it, &coefficients, control))?;
    let fields = PyDict::new(py);
    fields.set_item("standings", columns(py, &found.standings)?)?;
    fields.set_item("within_process", columns(py, &found.within_process)?)?;
    fields.set_item("within_type", columns(py, &found.within_type)?)?;
    fields.set_item("within_both", columns(py, &found.within_both)?)?;
    fields.set_item("observed", found.observed.into_pyarray(py))?;
    fields.set_item("expected", found.expected.into_pyarray(py))?;
    let predicted = found.predicted.iter().map(|row| row.map_or(-1, |row| row as i64));
    fields.set_item("predicted", PyArray1::from_iter(py, predicted))?;
    fields.set_item("waiting_residuals", found.waiting_residuals.into_pyarray(py))?;
    Ok(fields)
}

fn columns<'py>(py: Python<'py>, standings: &[Standing]) -> PyResult<Bound<'py, PyDict>> {
    let column = |read: fn(&Standing) -> f64| PyArray1::from_iter(py, standings.iter().map(read));
    let fields = PyDict::new(py);
    fields.set_item("log_probability", column(|it| it.log_probability))?;
    fields.set_item("rank", column(|it| it.rank))?;
    fields.set_item("rel_rank", column(Standing::relative_rank))?;
    fields.set_item("cum_prob", column(|it| it.cumulative))?;
    fields.set_item("rows", column(|it| it.rows))?;
    Ok(fields)
}

/// For the rows of all steps: expected counts, Pearson residuals and deviance residuals.
#[pyfunction]
pub fn row_residuals<'py>(
    py: Python<'py>,
    statistics: &PyStatistics,
    coefficients: Vec<f64>,
) -> PyResult<[Floats<'py>; 3]> {
    let found = statistics
        .run(py, Some(1), move |it, control| analysis::row_residuals(it, &coefficients, control))?;
    Ok([found.expected, found.pearson, found.deviance].map(|values| values.into_pyarray(py)))
}
