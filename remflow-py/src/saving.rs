//! Saved histories, statistics and fits.

use pyo3::prelude::*;
use remflow_core::Saved;

use crate::calls::{OrRaise, QUIET, interruptible};
use crate::fit::PyFit;
use crate::history::PyHistory;
use crate::statistics::PyStatistics;

#[pyfunction]
pub fn to_json(
    py: Python<'_>,
    history: &PyHistory,
    statistics: Vec<Bound<PyStatistics>>,
    fits: Vec<Bound<PyFit>>,
    notes: String,
) -> PyResult<String> {
    let mut saved = Saved::new(&history.0);
    saved.statistics = statistics.iter().map(|each| each.get().0.clone()).collect();
    saved.fits = fits.iter().map(|each| each.get().0.clone()).collect();
    saved.notes = notes;
    interruptible(py, None, QUIET, move |control| saved.to_json(control))
}

#[pyfunction]
pub fn schema_version(text: &str) -> PyResult<u64> {
    Saved::version_of(text).or_raise()
}

#[pyfunction]
pub fn from_json(
    py: Python<'_>,
    text: String,
    threads: Option<usize>,
) -> PyResult<(PyHistory, Vec<PyStatistics>, Vec<PyFit>, String)> {
    let Saved { history, statistics, fits, notes, .. } =
        interruptible(py, threads, QUIET, move |control| Saved::from_json(&text, control))?;
    let statistics = statistics.into_iter().map(PyStatistics).collect();
    Ok((PyHistory(history), statistics, fits.into_iter().map(PyFit).collect(), notes))
}
