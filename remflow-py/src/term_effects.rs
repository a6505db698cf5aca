//! What each term of a fit does to the rate.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use remflow_core::analysis::Interval;

use crate::fit::PyFit;
use crate::statistics::PyStatistics;

/// The estimate, its standard error and the two limits.
type IntervalRow = [f64; 4];

fn row(it: Interval) -> IntervalRow {
    [it.estimate, it.std_error, it.low, it.high]
}

#[pyfunction]
pub fn effect_names(
    py: Python<'_>,
    statistics: &PyStatistics,
    fit: &PyFit,
) -> PyResult<Vec<String>> {
    let fit = fit.0.clone();
    statistics.run(py, None, move |it, control| fit.effect_names(it, control))
}

/// The points, the values of the events, and the scale on which to draw those.
type CurveFields<'py> = (Vec<(f64, IntervalRow)>, Bound<'py, PyArray1<f64>>, &'static str);

#[pyfunction]
pub fn effect<'py>(
    py: Python<'py>,
    statistics: &PyStatistics,
    fit: &PyFit,
    term: String,
    at: Option<Vec<f64>>,
    conf_level: f64,
) -> PyResult<CurveFields<'py>> {
    let fit = fit.0.clone();
    let curve = statistics.run(py, None, move |it, control| {
        fit.effect(it, &term, at.as_deref(), conf_level, control)
    })?;
    let scale = match curve {
        _ if curve.is_cyclic => "cycle",
        _ if curve.is_of_time => "time",
        _ if curve.is_log => "log1p",
        _ => "linear",
    };
    let points = curve.points.into_iter().map(|(value, it)| (value, row(it)));
    Ok((points.collect(), curve.events.into_pyarray(py), scale))
}

/// The term, its quartiles, and the log ratios between those and for one standard deviation.
type SizeRow = (String, [f64; 2], [IntervalRow; 2]);

#[pyfunction]
pub fn effect_sizes(
    py: Python<'_>,
    statistics: &PyStatistics,
    fit: &PyFit,
    conf_level: f64,
) -> PyResult<Vec<SizeRow>> {
    let fit = fit.0.clone();
    let sizes =
        statistics.run(py, None, move |it, control| fit.effect_sizes(it, conf_level, control))?;
    Ok(sizes
        .into_iter()
        .map(|it| (it.term, it.quartiles, [it.between_quartiles, it.per_deviation].map(row)))
        .collect())
}
