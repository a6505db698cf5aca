//! Likelihoods and plans.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use remflow_core::estimate::Cluster;
use remflow_core::likelihood::backend::{Float32, Plan, Remote};
use remflow_core::likelihood::{Likelihood, LogLikelihood};
use remflow_core::{Control, LikelihoodOptions, Result};

use crate::calls::{OrRaise, POLL, QUIET, control, interruptible, watched};
use crate::history::Floats;
use crate::remote::Carrier;
use crate::statistics::PyStatistics;

type DerivativeArrays<'py> = (f64, Floats<'py>, Bound<'py, PyArray2<f64>>);

fn derivatives(py: Python<'_>, there: LogLikelihood) -> DerivativeArrays<'_> {
    (there.value, there.gradient.into_pyarray(py), there.information.into_pyarray(py))
}

#[derive(FromPyObject)]
pub struct LikelihoodArguments {
    backend: String,
    evaluator: String,
    ties: String,
    threads: Option<usize>,
    riskset_chunk_size: Option<usize>,

    workers: Option<Carrier>,
}

impl LikelihoodArguments {
    fn convert(self) -> Result<LikelihoodOptions> {
        let mut options = LikelihoodOptions::default();
        (options.evaluator, options.ties) = (self.evaluator.parse()?, self.ties.parse()?);
        options.riskset_chunk_size = self.riskset_chunk_size;
        options.backend = match self.workers {
            Some(workers) => Arc::new(Remote::new(Arc::new(workers))),
            None => remflow_gpu::select_backend(&self.backend)?,
        };
        Ok(options)
    }

    pub fn run<T: Send + 'static>(
        self,
        py: Python<'_>,
        work: impl FnOnce(LikelihoodOptions, &Control) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        interruptible(py, self.threads, QUIET, move |control| work(self.convert()?, control))
    }
}

#[pyfunction]
pub fn log_likelihood<'py>(
    py: Python<'py>,
    statistics: &PyStatistics,
    coefficients: Vec<f64>,
    options: LikelihoodArguments,
) -> PyResult<DerivativeArrays<'py>> {
    let statistics = statistics.0.clone();
    let there = options.run(py, move |options, control| {
        remflow_core::likelihood::log_likelihood(&statistics, &coefficients, &options, control)
    })?;
    Ok(derivatives(py, there))
}

#[pyfunction]
pub fn plan<'py>(
    py: Python<'py>,
    statistics: &PyStatistics,
    options: LikelihoodArguments,
    cluster: Option<&str>,
) -> PyResult<Bound<'py, PyDict>> {
    let statistics = statistics.0.clone();
    let cluster = cluster.map(str::parse::<Cluster>).transpose().or_raise()?;
    let work = move |options, control: &_| match cluster {
        Some(cluster) => cluster.plan(&statistics, &options, control),
        None => remflow_core::likelihood::plan(&statistics, &options, control),
    };
    plan_fields(py, &options.run(py, work)?)
}

pub fn plan_fields<'py>(py: Python<'py>, plan: &Plan) -> PyResult<Bound<'py, PyDict>> {
    let fields: Bound<PyDict> = pythonize::pythonize(py, plan)?.cast_into()?;
    for (name, text) in
        [("advice", &plan.advice), ("costliest", &plan.costliest), ("cheaper", &plan.cheaper)]
    {
        fields.set_item(name, text)?;
    }
    Ok(fields)
}

#[pyclass(frozen, name = "Likelihood", module = "remflow._native")]
pub struct PyLikelihood {
    likelihood: Arc<Mutex<Likelihood>>,
    plan: Plan,
    /// Keeps the threads between passes.
    control: Control,
}

#[pymethods]
impl PyLikelihood {
    #[new]
    fn new(
        py: Python<'_>,
        statistics: &PyStatistics,
        options: LikelihoodArguments,
    ) -> PyResult<Self> {
        Self::prepare(py, statistics, options.threads, || options.convert())
    }

    /// The benchmarks' entry: the dense kernel in float32, on the CPU or on the first GPU.
    #[staticmethod]
    fn float32(
        py: Python<'_>,
        statistics: &PyStatistics,
        options: LikelihoodArguments,
    ) -> PyResult<Self> {
        Self::prepare(py, statistics, options.threads, || {
            let mut options = options.convert()?;
            options.backend = match options.backend.name() {
                "cuda" => Arc::new(remflow_gpu::Cuda::new(0)?.in_float32()),
                _ => Float32::on_each_instruction_set().pop().expect("the scalar one always runs"),
            };
            Ok(options)
        })
    }

    fn plan<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        plan_fields(py, &self.plan)
    }

    fn usage<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize::pythonize(py, &py.detach(|| lock(&self.likelihood).usage()))?)
    }

    fn at_each<'py>(
        &self,
        py: Python<'py>,
        vectors: Vec<Vec<f64>>,
    ) -> PyResult<Vec<DerivativeArrays<'py>>> {
        // Starting a thread to watch for Ctrl-C would take longer than a pass on a GPU.
        let is_brief = self.plan.seconds_per_pass * (vectors.len() as f64) < POLL.as_secs_f64();
        let (control, likelihood) = (self.control.renewed(), self.likelihood.clone());
        let work = move |control: &Control| {
            lock(&likelihood).at_each(&Vec::from_iter(vectors.iter().map(Vec::as_slice)), control)
        };
        let results = match is_brief {
            true => py.detach(|| work(&control)).or_raise(),
            false => watched(py, &control, QUIET, work),
        };
        Ok(results?.into_iter().map(|there| derivatives(py, there)).collect())
    }
}

/// Each pass starts afresh, so one that broke off leaves nothing behind.
fn lock(likelihood: &Mutex<Likelihood>) -> MutexGuard<'_, Likelihood> {
    likelihood.lock().unwrap_or_else(PoisonError::into_inner)
}

impl PyLikelihood {
    fn prepare(
        py: Python<'_>,
        statistics: &PyStatistics,
        threads: Option<usize>,
        options: impl FnOnce() -> Result<LikelihoodOptions> + Send + 'static,
    ) -> PyResult<Self> {
        let (control, statistics) = (control(threads), statistics.0.clone());
        let likelihood =
            watched(py, &control, QUIET, move |it| Likelihood::new(&statistics, &options()?, it))?;
        Ok(Self {
            plan: likelihood.plan().clone(),
            likelihood: Arc::new(likelihood.into()),
            control,
        })
    }
}
