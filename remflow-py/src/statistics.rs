//! Statistics and their views.

use std::time::Duration;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use remflow_core::{Arrays, Formula, Memory, Sampling, Statistics, StatisticsOptions, Step};

use crate::calls::{OrRaise, QUIET, interruptible, warnings};
use crate::columns::PyCovariates;
use crate::formula::{Argument, Call, value};
use crate::history::{Floats, Integers, PyHistory};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options<'py> {
    intercept: Option<bool>,
    memory: String,
    memory_value: Option<Argument<'py>>,
    first: usize,
    last: Option<usize>,
    /// The rows to keep and the seed.
    sampling: Option<(usize, u64)>,
    attr_actors: Option<Bound<'py, PyCovariates>>,
    attr_dyads: Option<Bound<'py, PyCovariates>>,
    attr_events: Option<Bound<'py, PyCovariates>>,
    display_progress: bool,
}

#[pyclass(frozen, name = "Statistics", module = "remflow._native")]
pub struct PyStatistics(pub Statistics);

#[pymethods]
impl PyStatistics {
    #[new]
    fn new(
        py: Python<'_>,
        history: &PyHistory,
        products: Vec<Vec<Call>>,
        options: Options,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let formula = products.iter().fold(Formula::default(), |formula, factors| {
            formula.product(factors.iter().map(Call::convert))
        });
        let formula = formula.with_intercept(options.intercept.unwrap_or(true));
        let table =
            |given: Option<Bound<PyCovariates>>| given.map(|table| (*table.get().0).clone());
        let mut settings = StatisticsOptions::default();
        settings.memory =
            Memory::from_options(&options.memory, &value(&options.memory_value), &history.0)
                .or_raise()?;
        (settings.first, settings.last) = (options.first, options.last);
        settings.sampling = options.sampling.map(|(rows, seed)| Sampling::new(rows, seed));
        settings.attr_actors = table(options.attr_actors);
        settings.attr_dyads = table(options.attr_dyads);
        settings.attr_events = table(options.attr_events);
        let quiet = if options.display_progress { Duration::ZERO } else { QUIET };
        interruptible(py, threads, quiet, |control| {
            Statistics::new(&history.0, &formula, &settings, control)
        })
        .map(Self)
    }

    #[staticmethod]
    fn from_arrays(
        history: &Bound<PyHistory>,
        names: Vec<String>,
        matrices: Vec<PyReadonlyArray2<f64>>,
        observed: Vec<Vec<u64>>,
        events: Option<Vec<usize>>,
        weights: Option<Vec<PyReadonlyArray1<f64>>>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let mut arrays =
            Arrays::new(names, matrices.iter().map(|matrix| matrix.as_array()).collect(), observed);
        arrays.events = events;
        arrays.weights =
            weights.as_ref().map(|weights| weights.iter().map(|row| row.as_array()).collect());
        let (py, history) = (history.py(), &history.get().0);
        interruptible(py, threads, QUIET, |control| {
            Statistics::from_arrays(history, &arrays, control)
        })
        .map(Self)
    }

    fn names(&self) -> &[String] {
        self.0.names()
    }

    fn warnings(&self) -> Vec<(&'static str, String)> {
        warnings(self.0.warnings())
    }

    fn __len__(&self) -> usize {
        self.0.time_points()
    }

    /// For each step, its first event.
    fn first_events(&self) -> PyResult<Vec<usize>> {
        self.per_step(|step| self.0.history().event_range(step.point).start)
    }

    /// For each step, its number of rows.
    fn sizes(&self) -> PyResult<Vec<u64>> {
        self.per_step(|step| step.rows)
    }

    /// For each step, the rows of its events.
    fn observed(&self) -> PyResult<Vec<Vec<u64>>> {
        self.per_step(|step| step.observed.to_vec())
    }

    fn positions<'py>(&self, py: Python<'py>, step: usize) -> PyResult<Integers<'py>> {
        let positions = self.0.step(step).or_raise()?.positions.unwrap_or_default();
        Ok(PyArray1::from_iter(py, positions.iter().map(|&position| position as i64)))
    }

    fn weights<'py>(&self, py: Python<'py>, step: usize) -> PyResult<Floats<'py>> {
        Ok(PyArray1::from_slice(py, self.0.step(step).or_raise()?.weights.unwrap_or_default()))
    }

    fn matrix<'py>(&self, py: Python<'py>, step: usize) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(py.detach(|| self.0.matrix(step)).or_raise()?.into_pyarray(py))
    }

    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        step: usize,
        coefficients: Vec<f64>,
    ) -> PyResult<Floats<'py>> {
        Ok(py.detach(|| self.0.probabilities(step, &coefficients)).or_raise()?.into_pyarray(py))
    }

    fn to_array<'py>(
        &self,
        py: Python<'py>,
        max_bytes: Option<u64>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        Ok(interruptible(py, threads, QUIET, |control| self.0.to_array(max_bytes, control))?
            .into_pyarray(py))
    }
}

impl PyStatistics {
    fn per_step<T>(&self, read: impl Fn(Step) -> T) -> PyResult<Vec<T>> {
        (0..self.0.time_points()).map(|step| self.0.step(step).map(&read).or_raise()).collect()
    }
}
