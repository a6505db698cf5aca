//! Fits on moving windows.

use pyo3::prelude::*;
use remflow_core::estimate::WindowFits;

use crate::calls::{OrRaise, extracted, from_json, to_json, warnings};
use crate::fit::{CoefficientRow, PyFit, Settings, row};
use crate::likelihood::LikelihoodArguments;
use crate::statistics::PyStatistics;

/// There are `settings` for each part.
#[pyfunction]
pub fn fit_windows(
    py: Python<'_>,
    parts: Vec<Bound<PyStatistics>>,
    windows: &Bound<PyAny>,
    options: LikelihoodArguments,
    settings: Vec<Settings>,
) -> PyResult<PyWindowFits> {
    let settings = settings.into_iter().map(Settings::convert).collect::<PyResult<Vec<_>>>()?;
    let mut parts = Vec::from_iter(parts.iter().map(|part| part.get().0.clone()).zip(settings));
    let windows = extracted(windows)?;
    let run = move |likelihood, control: &_| {
        parts.iter_mut().for_each(|(_, own)| own.likelihood.clone_from(&likelihood));
        remflow_core::estimate::fit_windows(&parts, &windows, control)
    };
    options.run(py, run).map(PyWindowFits)
}

/// Its first time point and that after its last, their times, and whether it converged.
type Bounds = (usize, usize, f64, f64, bool);

#[pyclass(frozen, name = "WindowFits", module = "remflow._native")]
pub struct PyWindowFits(WindowFits);

#[pymethods]
impl PyWindowFits {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        from_json(json).map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((to_json(&self.0)?,))
    }

    fn warnings(&self) -> Vec<(&'static str, String)> {
        warnings(&self.0.warnings)
    }

    fn bounds(&self) -> Vec<Bounds> {
        let windows = self.0.windows.iter();
        windows
            .map(|it| (it.points.start, it.points.end, it.start_time, it.end_time, it.converged()))
            .collect()
    }

    /// For each window, the fit of each part, or else none and the reason.
    fn fits(&self) -> Vec<(Vec<PyFit>, String)> {
        let of_window = |window: &remflow_core::estimate::Window| match window.fits.clone() {
            Ok(fits) => (fits.into_iter().map(PyFit).collect(), String::new()),
            Err(reason) => (Vec::new(), reason),
        };
        self.0.windows.iter().map(of_window).collect()
    }

    /// Window after window, each statistic's row and whether it is separated.
    fn table(
        &self,
        part: usize,
        conf_level: f64,
        factor: f64,
    ) -> PyResult<Vec<Option<(CoefficientRow, bool)>>> {
        let table = self.0.table(part, conf_level, factor).or_raise()?;
        Ok(table
            .into_iter()
            .map(|cell| cell.map(|(own, is_separated)| (row(own), is_separated)))
            .collect())
    }

    fn predictor(
        &self,
        py: Python<'_>,
        part: usize,
        statistics: &PyStatistics,
        factor: f64,
    ) -> PyResult<(PyStatistics, Vec<f64>)> {
        let fits = self.0.clone();
        let found = statistics
            .run(py, None, move |it, control| fits.predictor(part, it, factor, control))?;
        Ok((PyStatistics(found.0), found.1))
    }
}
