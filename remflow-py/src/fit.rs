//! Likelihoods, plans and fits.

use numpy::{IntoPyArray, PyArray2, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use remflow_core::{BACKEND_NAMES, Fit, FitOptions, LikelihoodOptions, Plan, Waic, select_backend};

use crate::calls::{OrRaise, QUIET, interruptible, warnings};
use crate::history::Floats;
use crate::statistics::PyStatistics;

type Matrix<'py> = Bound<'py, PyArray2<f64>>;

/// The backend, the evaluator, the rule for ties and the number of threads.
#[derive(FromPyObject)]
pub struct Options(String, String, String, Option<usize>);

impl Options {
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(LikelihoodOptions, &remflow_core::Control) -> remflow_core::Result<T> + Send,
    ) -> PyResult<T> {
        let mut options = LikelihoodOptions::default();
        options.backend = select_backend(&self.0).or_raise()?;
        options.evaluator = self.1.parse().or_raise()?;
        options.ties = self.2.parse().or_raise()?;
        interruptible(py, self.3, QUIET, |control| work(options, control))
    }
}

#[pyfunction]
pub fn backend_names() -> &'static [&'static str] {
    BACKEND_NAMES
}

/// The name and the device of the backend that `selector` stands for.
#[pyfunction]
pub fn describe_backend(selector: &str) -> PyResult<(&'static str, String)> {
    select_backend(selector).map(|backend| (backend.name(), backend.device())).or_raise()
}

#[pyfunction]
pub fn log_likelihood<'py>(
    py: Python<'py>,
    statistics: &PyStatistics,
    coefficients: Vec<f64>,
    options: Options,
) -> PyResult<(f64, Floats<'py>, Matrix<'py>)> {
    let there = options.run(py, |options, control| {
        remflow_core::log_likelihood(&statistics.0, &coefficients, &options, control)
    })?;
    Ok((there.value, there.gradient.into_pyarray(py), there.information.into_pyarray(py)))
}

#[pyfunction]
pub fn plan<'py>(
    py: Python<'py>,
    statistics: &PyStatistics,
    options: Options,
) -> PyResult<Bound<'py, PyDict>> {
    plan_fields(
        py,
        &options
            .run(py, |options, control| remflow_core::plan(&statistics.0, &options, control))?,
    )
}

fn plan_fields<'py>(py: Python<'py>, plan: &Plan) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("backend", &plan.backend)?;
    fields.set_item("device", &plan.device)?;
    fields.set_item("simd", &plan.simd)?;
    fields.set_item("threads", plan.threads)?;
    fields.set_item("evaluator", plan.evaluator.to_string())?;
    fields.set_item("rows", plan.rows)?;
    fields.set_item("cells", plan.cells)?;
    fields.set_item("memory_bytes", plan.memory_bytes)?;
    fields.set_item("seconds_per_pass", plan.seconds_per_pass)?;
    Ok(fields)
}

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
    let run = |likelihood, control: &_| {
        settings.likelihood = likelihood;
        remflow_core::fit(&statistics.0, &settings, control)
    };
    options.run(py, run).map(PyFit)
}

#[pyclass(frozen, name = "Fit", module = "remflow._native")]
pub struct PyFit(Fit);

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
