//! Models of an attribute of the events.

use pyo3::prelude::*;
use remflow_core::estimate::AttributeFit;

use crate::calls::{OrRaise, QUIET, from_json, interruptible, to_json, warnings};
use crate::fit::{CoefficientRow, row};
use crate::statistics::PyStatistics;

#[pyfunction]
pub fn fit_attribute(
    py: Python<'_>,
    parts: Vec<Bound<PyStatistics>>,
    values: Vec<f64>,
    kind: &str,
) -> PyResult<PyAttributeFit> {
    let (parts, kind) =
        (Vec::from_iter(parts.iter().map(|part| part.get().0.clone())), kind.parse().or_raise()?);
    let work =
        move |control: &_| remflow_core::estimate::fit_attribute(&parts, &values, kind, control);
    interruptible(py, Some(1), QUIET, work).map(PyAttributeFit)
}

#[pyclass(frozen, name = "AttributeFit", module = "remflow._native")]
pub struct PyAttributeFit(AttributeFit);

#[pymethods]
impl PyAttributeFit {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        from_json(json).map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((self.json()?,))
    }

    fn json(&self) -> PyResult<String> {
        to_json(&self.0)
    }

    fn warnings(&self) -> Vec<(&'static str, String)> {
        warnings(&self.0.warnings)
    }

    fn table(&self, conf_level: f64) -> PyResult<Vec<CoefficientRow>> {
        Ok(self.0.table(conf_level).or_raise()?.into_iter().map(row).collect())
    }

    /// AIC and BIC.
    fn criteria(&self) -> (f64, f64) {
        (self.0.aic(), self.0.bic())
    }
}
