//! Statistics and their views.

use std::time::Duration;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use remflow_core::design::{Part, Step};
use remflow_core::statistics::{Arrays, Sampling};
use remflow_core::{Formula, History, Memory, Statistics, StatisticsOptions};

use crate::calls::{OrRaise, QUIET, interruptible, interruptible_borrowing, warnings};
use crate::columns::PyCovariates;
use crate::formula::{Argument, Call, value};
use crate::history::{Floats, Integers, PyHistory, integers};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options<'py> {
    psi_start: f64,
    psi_end: f64,
    memory: String,
    memory_value: Option<Argument<'py>>,
    first: usize,
    last: Option<usize>,
    /// The rows to keep and the seed.
    sampling: Option<(usize, u64)>,
    attr_actors: Option<Bound<'py, PyCovariates>>,
    attr_dyads: Option<Bound<'py, PyCovariates>>,
    attr_events: Option<Bound<'py, PyCovariates>>,
    attr_clock: Option<Bound<'py, PyCovariates>>,
    display_progress: bool,
}

impl Options<'_> {
    pub fn convert(&self, history: Option<&History>) -> PyResult<StatisticsOptions> {
        let table =
            |given: &Option<Bound<PyCovariates>>| given.as_ref().map(|it| (*it.get().0).clone());
        let (mut options, length) = (StatisticsOptions::default(), value(&self.memory_value));
        options.memory = Memory::from_options(&self.memory, &length, history).or_raise()?;
        (options.first, options.last) = (self.first, self.last);
        options.sampling = self.sampling.map(|(rows, seed)| Sampling::new(rows, seed));
        (options.attr_actors, options.attr_dyads) =
            (table(&self.attr_actors), table(&self.attr_dyads));
        (options.attr_events, options.attr_clock) =
            (table(&self.attr_events), table(&self.attr_clock));
        (options.psi_start, options.psi_end) = (self.psi_start, self.psi_end);
        Ok(options)
    }
}

/// The factors of each term, and whether there is a baseline.
#[derive(FromPyObject)]
pub struct Terms<'py>(Vec<Vec<Call<'py>>>, bool);

impl Terms<'_> {
    pub fn convert(&self) -> Formula {
        let add = |formula: Formula, factors: &Vec<Call>| {
            formula.product(factors.iter().map(Call::convert))
        };
        self.0.iter().fold(Formula::default(), add).with_intercept(self.1)
    }
}

#[derive(FromPyObject)]
struct Matrices<'py> {
    part: String,
    names: Vec<String>,
    matrices: Vec<PyReadonlyArray2<'py, f64>>,
    observed: Vec<Vec<u64>>,
    events: Option<Vec<usize>>,
    points: Option<Vec<usize>>,
    weights: Option<Vec<PyReadonlyArray1<'py, f64>>>,
    ids: Option<Vec<Vec<u64>>>,
}

#[pyclass(frozen, name = "Statistics", module = "remflow._native")]
pub struct PyStatistics(pub Statistics);

#[pymethods]
impl PyStatistics {
    /// Only a duration model has a second formula, that of the ends.
    #[new]
    fn new(
        py: Python<'_>,
        history: &PyHistory,
        part: &str,
        formulas: [Option<Terms>; 2],
        options: Options,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let part: Part = part.parse().or_raise()?;
        let [formula, of_ends] = formulas.map(|terms| terms.as_ref().map(Terms::convert));
        let settings = options.convert(Some(&history.0))?;
        let quiet = if options.display_progress { Duration::ZERO } else { QUIET };
        let history = history.0.clone();
        interruptible(py, threads, quiet, move |control| match (part, &formula) {
            (Part::Tie, Some(formula)) => Statistics::new(&history, formula, &settings, control),
            (Part::Sender, Some(formula)) => {
                Statistics::of_senders(&history, formula, &settings, control)
            }
            (Part::Receiver, Some(formula)) => {
                Statistics::of_receivers(&history, formula, &settings, control)
            }
            _ => Statistics::of_durations(
                &history,
                formula.as_ref(),
                of_ends.as_ref(),
                &settings,
                control,
            ),
        })
        .map(Self)
    }

    #[staticmethod]
    fn from_arrays(
        history: &Bound<PyHistory>,
        given: Matrices,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let matrices = given.matrices.iter().map(|matrix| matrix.as_array()).collect();
        let mut arrays = Arrays::new(given.names, matrices, given.observed);
        (arrays.events, arrays.points, arrays.ids) = (given.events, given.points, given.ids);
        arrays.part = given.part.parse().or_raise()?;
        arrays.weights = given
            .weights
            .as_ref()
            .map(|weights| weights.iter().map(|row| row.as_array()).collect());
        let (py, history) = (history.py(), &history.get().0);
        interruptible_borrowing(py, threads, |control| {
            Statistics::from_arrays(history, &arrays, control)
        })
        .map(Self)
    }

    #[staticmethod]
    fn pick(
        py: Python<'_>,
        sources: Vec<Bound<Self>>,
        picks: Vec<(usize, usize)>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let sources: Vec<_> = sources.iter().map(|source| source.get().0.clone()).collect();
        interruptible(py, threads, QUIET, move |control| {
            Statistics::pick(&sources, &picks, control)
        })
        .map(Self)
    }

    /// With the names of the columns that were given twice.
    #[staticmethod]
    fn bind(
        py: Python<'_>,
        sources: Vec<Bound<Self>>,
        threads: Option<usize>,
    ) -> PyResult<(Self, Vec<String>)> {
        let sources: Vec<_> = sources.iter().map(|source| source.get().0.clone()).collect();
        let (bound, repeated) =
            interruptible(py, threads, QUIET, move |control| Statistics::bind(&sources, control))?;
        Ok((Self(bound), repeated))
    }

    fn is_defined_like(&self, column: usize, other: &Self, its_column: usize) -> Option<bool> {
        self.0.is_defined_like(column, &other.0, its_column)
    }

    fn event_variables(&self) -> Vec<String> {
        self.0.event_variables()
    }

    fn during(&self, py: Python<'_>, first: usize, end: usize) -> PyResult<Self> {
        let statistics = self.0.clone();
        interruptible(py, None, QUIET, move |control| statistics.during(first..end, control))
            .map(Self)
    }

    fn split(&self, py: Python<'_>) -> PyResult<Self> {
        let statistics = self.0.clone();
        interruptible(py, None, QUIET, move |control| statistics.split(control)).map(Self)
    }

    fn waiting_times<'py>(&self, py: Python<'py>) -> PyResult<Floats<'py>> {
        Ok(PyArray1::from_vec(py, self.per_step(|step| step.waiting_time)?))
    }

    fn remarks(&self) -> Vec<String> {
        self.0.remarks()
    }

    /// What events of length 0 add to `baseline.end`.
    fn end_gain(&self) -> f64 {
        self.0.instant_ends().map_or(0.0, |it| it.gain)
    }

    fn bytes(&self) -> u64 {
        self.0.bytes() as u64
    }

    fn is_like(&self, other: &Self) -> bool {
        self.0.is_like(&other.0)
    }

    fn part(&self) -> String {
        self.0.part().to_string()
    }

    fn is_ordinal(&self) -> bool {
        self.0.is_ordinal()
    }

    /// Whether the rows have stored positions, and whether they have weights.
    fn sampling(&self) -> PyResult<(bool, bool)> {
        let step = self.0.step(0).or_raise()?;
        Ok((step.positions.is_some(), step.weights.is_some()))
    }

    fn names(&self) -> &[String] {
        self.0.names()
    }

    fn warnings(&self) -> Vec<(&'static str, String)> {
        warnings(self.0.warnings())
    }

    fn __len__(&self) -> usize {
        self.0.steps()
    }

    /// For each step, its first event.
    fn first_events(&self) -> PyResult<Vec<usize>> {
        self.per_step(|step| self.0.history().event_range(step.point).start)
    }

    /// For each step, its time point.
    fn points<'py>(&self, py: Python<'py>) -> PyResult<Integers<'py>> {
        Ok(integers(py, self.per_step(|step| step.point as u64)?))
    }

    /// For each step, its number of rows.
    fn sizes(&self) -> PyResult<Vec<u64>> {
        self.per_step(|step| step.rows)
    }

    /// For each step, the rows of its events.
    fn observed(&self) -> PyResult<Vec<Vec<u64>>> {
        self.per_step(|step| step.observed.to_vec())
    }

    fn observed_ids<'py>(&self, py: Python<'py>) -> Integers<'py> {
        integers(py, self.0.observed_ids())
    }

    fn row_ids<'py>(&self, py: Python<'py>, step: usize) -> PyResult<Integers<'py>> {
        Ok(integers(py, self.0.row_ids(step).or_raise()?))
    }

    fn weights<'py>(&self, py: Python<'py>, step: usize) -> PyResult<Floats<'py>> {
        Ok(PyArray1::from_slice(py, self.0.step(step).or_raise()?.weights.unwrap_or_default()))
    }

    fn matrix<'py>(&self, py: Python<'py>, step: usize) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(self.view(py, step, move |it| it.matrix(step))?.into_pyarray(py))
    }

    fn trajectories<'py>(
        &self,
        py: Python<'py>,
        k: usize,
        ids: Vec<u64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let statistics = self.0.clone();
        Ok(interruptible(py, Some(1), QUIET, move |_| statistics.trajectories(k, &ids))?
            .into_pyarray(py))
    }

    fn predictors<'py>(
        &self,
        py: Python<'py>,
        step: usize,
        coefficients: Vec<f64>,
    ) -> PyResult<Floats<'py>> {
        Ok(self.view(py, step, move |it| it.predictors(step, &coefficients))?.into_pyarray(py))
    }

    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        step: usize,
        coefficients: Vec<f64>,
    ) -> PyResult<Floats<'py>> {
        Ok(self.view(py, step, move |it| it.probabilities(step, &coefficients))?.into_pyarray(py))
    }

    fn stacked<'py>(
        &self,
        py: Python<'py>,
        max_bytes: Option<u64>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let statistics = self.0.clone();
        Ok(interruptible(py, threads, QUIET, move |control| {
            statistics.stacked(max_bytes, control)
        })?
        .into_pyarray(py))
    }

    fn to_array<'py>(
        &self,
        py: Python<'py>,
        max_bytes: Option<u64>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let statistics = self.0.clone();
        Ok(interruptible(py, threads, QUIET, move |control| {
            statistics.to_array(max_bytes, control)
        })?
        .into_pyarray(py))
    }
}

/// Fewer rows than this are read before anyone could press Ctrl-C.
const BRIEF_ROWS: u64 = 1 << 20;

impl PyStatistics {
    fn view<T: Send + 'static>(
        &self,
        py: Python<'_>,
        step: usize,
        read: impl FnOnce(&Statistics) -> remflow_core::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        if self.0.step(step).or_raise()?.rows < BRIEF_ROWS {
            return py.detach(|| read(&self.0)).or_raise();
        }
        let statistics = self.0.clone();
        interruptible(py, Some(1), QUIET, move |_| read(&statistics))
    }

    fn per_step<T>(&self, read: impl Fn(Step) -> T) -> PyResult<Vec<T>> {
        (0..self.0.steps()).map(|step| self.0.step(step).map(&read).or_raise()).collect()
    }
}
