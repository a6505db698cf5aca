//! Fits.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use remflow_core::estimate::{Coefficient, Details, Estimator, JoinedFit, Waic};
use remflow_core::{Fit, FitOptions};

use crate::calls::{OrRaise, extracted, to_json, warnings};
use crate::history::PyHistory;
use crate::likelihood::{LikelihoodArguments, plan_fields};
use crate::statistics::PyStatistics;

#[derive(FromPyObject)]
pub struct Settings<'py> {
    estimator: Bound<'py, PyAny>,
    concomitant: Option<Bound<'py, PyStatistics>>,
    /// The number of draws and their seed.
    waic: Option<(usize, u64)>,
    max_iterations: usize,
    cluster: Option<String>,
}

impl Settings<'_> {
    pub fn convert(self) -> PyResult<FitOptions> {
        let mut options = FitOptions::default();
        options.estimator = extracted(&self.estimator)?;
        if let Estimator::Mixture(mixture) = &mut options.estimator {
            mixture.concomitant = self.concomitant.map(|given| given.get().0.clone());
        }
        options.waic = self.waic.map(|(draws, seed)| Waic::new(draws, seed));
        options.max_iterations = self.max_iterations;
        options.cluster = self.cluster.map(|it| it.parse()).transpose().or_raise()?;
        Ok(options)
    }
}

#[pyfunction]
pub fn fit(
    py: Python<'_>,
    statistics: &PyStatistics,
    options: LikelihoodArguments,
    settings: Settings,
) -> PyResult<PyFit> {
    let (statistics, mut settings) = (statistics.0.clone(), settings.convert()?);
    let run = move |likelihood, control: &_| {
        settings.likelihood = likelihood;
        remflow_core::fit(&statistics, &settings, control)
    };
    options.run(py, run).map(PyFit)
}

/// The two actors of each level of the group `dyad`; `None` for an id that is no level.
#[pyfunction]
pub fn dyads_of_levels(history: &PyHistory, ids: Vec<u64>) -> Vec<Option<[u32; 2]>> {
    ids.iter().map(|&id| history.0.dyad_of_level(id).map(|it| [it.sender, it.receiver])).collect()
}

/// What the parts of one model have together.
#[pyfunction]
pub fn joined_fields<'py>(
    py: Python<'py>,
    parts: Vec<Bound<PyFit>>,
) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    set_estimates(&fields, JoinedFit(&Vec::from_iter(parts.iter().map(|fit| &fit.get().0))))?;
    Ok(fields)
}

fn set_estimates(fields: &Bound<PyDict>, fit: JoinedFit) -> PyResult<()> {
    let (py, test) = (fields.py(), fit.model_test());
    fields.set_item("coef", fit.vector(|it| it.coefficients.clone()).into_pyarray(py))?;
    fields.set_item("se", fit.vector(Fit::standard_errors).into_pyarray(py))?;
    let noise =
        |it: &Fit| it.sampling_errors.clone().unwrap_or_else(|| f64::NAN * &it.coefficients);
    let is_known = fit.0.iter().all(|it| it.sampling_errors.is_some());
    fields.set_item("sampling_se", is_known.then(|| fit.vector(noise).into_pyarray(py)))?;
    fields.set_item("gradient", fit.vector(|it| it.gradient.clone()).into_pyarray(py))?;
    fields.set_item("covariance", fit.matrix(|it| &it.covariance).into_pyarray(py))?;
    fields.set_item("hessian", fit.matrix(|it| &it.information).into_pyarray(py))?;
    fields.set_item("log_likelihood", fit.sum(|it| it.log_likelihood))?;
    fields.set_item("null_deviance", fit.sum(|it| it.null_deviance))?;
    fields.set_item("residual_deviance", fit.sum(Fit::residual_deviance))?;
    fields.set_item("model_deviance", fit.sum(Fit::model_deviance))?;
    fields.set_item("AIC", fit.sum(Fit::aic))?;
    fields.set_item("AICC", fit.sum(Fit::aicc))?;
    fields.set_item("BIC", fit.sum(Fit::bic))?;
    fields.set_item("model_test", (test.statistic, test.df, test.p_value))
}

/// The term, and then: estimate, standard error, z, p, the two limits, and Pr(=0).
pub type CoefficientRow = (String, [f64; 7]);

pub fn row(it: Coefficient) -> CoefficientRow {
    let Coefficient { term, estimate, std_error, statistic, p_value, conf_low, conf_high, .. } = it;
    (term, [estimate, std_error, statistic, p_value, conf_low, conf_high, it.probability_of_zero])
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
        let estimator = match fit.details {
            None => "likelihood",
            Some(Details::Posterior(_)) => "posterior",
            Some(Details::ElasticNet(_)) => "elastic_net",
            Some(Details::Shrinkage(_)) => "shrinkage",
            Some(Details::Fixed(_)) => "fixed",
            Some(Details::Random(_)) => "random",
            Some(_) => "mixture",
        };
        fields.set_item("estimator", estimator)?;
        fields.set_item("parameters", fit.parameters())?;
        fields.set_item("names", &fit.names)?;
        set_estimates(&fields, JoinedFit(&[fit]))?;
        fields.set_item("WAIC", fit.waic)?;
        fields.set_item("n_observations", fit.time_points)?;
        fields.set_item("n_events", fit.events)?;
        fields.set_item("n_unscored", fit.unscored)?;
        fields.set_item("cluster", fit.clusters.map(|it| it.kind.to_string()))?;
        fields.set_item("n_clusters", fit.clusters.map(|it| it.count))?;
        let half_lives = fit
            .half_lives
            .iter()
            .map(|it| (&it.term, it.estimate, it.interval().0, it.interval().1));
        fields.set_item("half_lives", Vec::from_iter(half_lives))?;
        let smooths = fit
            .smooths
            .iter()
            .map(|it| (&it.term, it.df, it.weight, it.statistic, it.test_df, it.test().p_value));
        fields.set_item("smooths", Vec::from_iter(smooths))?;
        fields.set_item("ties", fit.ties.map(|ties| ties.to_string()))?;
        fields.set_item("converged", fit.converged())?;
        fields.set_item("stop", format!("{:?}", fit.stop))?;
        fields.set_item("iterations", fit.iterations)?;
        fields.set_item("passes", fit.passes)?;
        Ok(fields)
    }

    fn table(&self, conf_level: f64) -> PyResult<Vec<CoefficientRow>> {
        Ok(self.0.table(conf_level).or_raise()?.into_iter().map(row).collect())
    }

    fn coefficient_table(&self, conf_level: f64) -> PyResult<Vec<CoefficientRow>> {
        Ok(self.0.coefficient_table(conf_level).or_raise()?.into_iter().map(row).collect())
    }

    fn remarks(&self) -> &[String] {
        &self.0.remarks
    }

    /// As JSON.
    fn details(&self) -> PyResult<String> {
        to_json(&self.0.details)
    }

    fn predictor(
        &self,
        py: Python<'_>,
        statistics: &PyStatistics,
    ) -> PyResult<(PyStatistics, Vec<f64>)> {
        let fit = self.0.clone();
        let (statistics, coefficients) =
            statistics.run(py, None, move |it, control| fit.predictor(it, control))?;
        Ok((PyStatistics(statistics), coefficients))
    }

    /// Empty unless it is a mixture.
    fn classes_of_events(&self, statistics: &PyStatistics) -> PyResult<Vec<usize>> {
        let Some(Details::Mixture(classes)) = &self.0.details else { return Ok(Vec::new()) };
        classes.of_events(&statistics.0).or_raise()
    }

    fn aicc_for(&self, n: f64) -> f64 {
        self.0.aicc_for(n)
    }

    fn bic_for(&self, n: f64) -> f64 {
        self.0.bic_for(n)
    }
}
