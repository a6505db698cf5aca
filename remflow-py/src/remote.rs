//! The core's remote backend, with its messages carried by Python objects (`_dask.py`).

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use remflow_core::likelihood::backend::{Shard, Shards, Workers};
use remflow_core::{Control, Error, Result};

use crate::calls::{BackendUnavailable, InputError, OrRaise, UnsupportedError, control};
use crate::history::PyHistory;
use crate::statistics::PyStatistics;

/// An object with the methods of [`Workers`], or with those of [`Shards`].
#[derive(Debug, FromPyObject)]
#[pyo3(transparent)]
pub struct Carrier(Py<PyAny>);

impl Carrier {
    fn call<T>(&self, method: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T> {
        let call = |py: Python| {
            method(self.0.bind(py)).map_err(|error| match error.value(py).to_string() {
                message if error.is_instance_of::<UnsupportedError>(py) => {
                    Error::Unsupported(message)
                }
                message if error.is_instance_of::<InputError>(py) => Error::Input(message),
                message if error.is_instance_of::<BackendUnavailable>(py) => {
                    Error::BackendUnavailable(message)
                }
                _ => Error::BackendUnavailable(format!("the Dask cluster failed: {error}")),
            })
        };
        Python::try_attach(call).unwrap_or(Err(Error::Interrupted))
    }
}

impl Workers for Carrier {
    fn size(&self) -> Result<usize> {
        self.call(|workers| workers.call_method0("size")?.extract())
    }

    fn assign(&self, portions: Vec<[String; 2]>) -> Result<Arc<dyn Shards>> {
        let shards =
            self.call(|workers| Ok(workers.call_method1("assign", (portions,))?.unbind()))?;
        Ok(Arc::new(Self(shards)))
    }
}

impl Shards for Carrier {
    fn plans(&self) -> Result<Vec<String>> {
        self.call(|shards| shards.call_method0("plans")?.extract())
    }

    fn answers(&self, request: &[f64]) -> Result<Vec<Vec<f64>>> {
        self.call(|shards| shards.call_method1("answers", (request,))?.extract())
    }
}

/// One portion of a likelihood on a worker, where there is no Ctrl-C to watch for.
#[pyclass(frozen, name = "Shard", module = "remflow._native")]
pub struct PyShard {
    shard: Mutex<Shard>,
    plan: String,
    control: Control,
}

#[pymethods]
impl PyShard {
    #[staticmethod]
    fn statistics(
        py: Python<'_>,
        history: &PyHistory,
        design: &str,
        threads: usize,
    ) -> PyResult<PyStatistics> {
        let build = || Shard::statistics(&history.0, design, &control(Some(threads)));
        py.detach(build).or_raise().map(PyStatistics)
    }

    #[new]
    fn new(
        py: Python<'_>,
        statistics: &PyStatistics,
        rules: &str,
        backend: &str,
        threads: usize,
    ) -> PyResult<Self> {
        let control = control(Some(threads));
        let open =
            || Shard::new(&statistics.0, rules, remflow_gpu::select_backend(backend)?, &control);
        let shard = py.detach(open).or_raise()?;
        Ok(Self { plan: shard.plan(), shard: shard.into(), control })
    }

    /// As JSON.
    fn plan(&self) -> &str {
        &self.plan
    }

    fn answer(&self, py: Python<'_>, request: Vec<f64>) -> PyResult<Vec<f64>> {
        let shard = || self.shard.lock().unwrap_or_else(PoisonError::into_inner);
        py.detach(|| shard().answer(&request, &self.control)).or_raise()
    }
}
