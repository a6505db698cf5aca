//! Fits.

use numpy::{IntoPyArray, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use remflow_core::{Fit, FitOptions, Waic};

use crate::calls::{OrRaise, warnings};
use crate::likelihood::{Options, plan_fields};
use crate::statistics::PyStatistics;

/// `waic` is the number of draws and their seed.
#[pyfunction]
pub fn fit(
    py: Python<'_>,
    statistics: &PyStatistics,
    options: Options,
    waic: Option<(usize, u64)>,
    max_iterations: usize,
) -> PyResult<PyFit> {
    let mut settings = FitOptions::default();
    (settings.waic, settings.max_iterations) =
        (waic.map(|(draws, seed)| Waic::new(draws, seed)), max_iterations);
    let statistics = statistics.0.clone();
    let run = move |likelihood, control: &_| {
        settings.likelihood = likelihood;
        remflow_core::fit(&statistics, &settings, control)
    };
    options.run(py, run).map(PyFit)
}

#[pyclass(frozen, name = "Fit", module = "remflow._native")]
pub struct PyFit(pub Fit);

#[pymethods]
impl PyFit {
    fn warnings(&self) -> Vec<(&'static str, String)> {
        warnings(&self.0.warnings)
    }

    /// Everything that takes no argument, by the names that Python gives it.
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (fit, fields) = (&self.0, plan_fields(py, &self.0.plan)?);
        fields.set_item("names", &fit.names)?;
        fields.set_item("coef", fit.coefficients.to_pyarray(py))?;
        fields.set_item("se", fit.standard_errors().into_pyarray(py))?;
        fields.set_item("covariance", fit.covariance.to_pyarray(py))?;
        fields.set_item("gradient", fit.gradient.to_pyarray(py))?;
        fields.set_item("hessian", fit.information.to_pyarray(py))?;
        fields.set_item("log_likelihood", fit.log_likelihood)?;
        fields.set_item("null_deviance", fit.null_deviance)?;
        fields.set_item("residual_deviance", fit.residual_deviance())?;
        fields.set_item("model_deviance", fit.model_deviance())?;
        fields.set_item("model_p_value", fit.model_p_value())?;
        fields.set_item("AIC", fit.aic())?;
        fields.set_item("AICC", fit.aicc())?;
        fields.set_item("BIC", fit.bic())?;
        fields.set_item("WAIC", fit.waic)?;
        fields.set_item("n_observations", fit.time_points)?;
        fields.set_item("n_events", fit.events)?;
        fields.set_item("ties", fit.ties.map(|ties| ties.to_string()))?;
        fields.set_item("converged", fit.converged())?;
        fields.set_item("stop", format!("{:?}", fit.stop))?;
        fields.set_item("iterations", fit.iterations)?;
        fields.set_item("passes", fit.passes)?;
        Ok(fields)
    }

    /// For each term: estimate, standard error, z, p, the two limits, and Pr(=0).
    fn table(&self, conf_level: f64) -> PyResult<Vec<[f64; 7]>> {
        let rows = self.0.table(conf_level).or_raise()?.into_iter();
        Ok(rows
            .map(|r| {
                [
                    r.estimate,
                    r.std_error,
                    r.statistic,
                    r.p_value,
                    r.conf_low,
                    r.conf_high,
                    r.probability_of_zero,
                ]
            })
            .collect())
    }

    fn aicc_for(&self, n: f64) -> f64 {
        self.0.aicc_for(n)
    }

    fn bic_for(&self, n: f64) -> f64 {
        self.0.bic_for(n)
    }
}
