//! Statistics and their views.

use std::collections::BTreeMap;
use std::time::Duration;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use remflow_core::data::Process;
use remflow_core::design::{ColumnInfo, ColumnKind, Part, Step};
use remflow_core::effects::NetworkWeight;
use remflow_core::formula::Value;
use remflow_core::statistics::{Arrays, Sampling};
use remflow_core::{
    Control, Covariates, Formula, History, Memory, Network, Statistics, StatisticsOptions,
};

use crate::calls::{OrRaise, QUIET, interruptible, interruptible_borrowing, warnings};
use crate::columns::PyCovariates;
use crate::formula::{Argument, TermArguments, value};
use crate::history::{Floats, Integers, PyHistory, integers, sets};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct StatisticsArguments<'py> {
    psi_start: f64,
    psi_end: f64,
    memory: String,
    memory_value: Option<Argument<'py>>,
    first: usize,
    last: Option<usize>,
    /// Whether it is guided, its size and its seed.
    sampling: Option<(bool, usize, u64)>,
    /// The draws and the seed for sets, if the defaults are not wanted.
    set_sampling: Option<(usize, u64)>,
    attr_actors: Option<Bound<'py, PyCovariates>>,
    attr_dyads: Option<Bound<'py, PyCovariates>>,
    attr_events: Option<Bound<'py, PyCovariates>>,
    attr_clock: Option<Bound<'py, PyCovariates>>,
    networks: BTreeMap<String, NetworkArguments<'py>>,
    missing: String,
    display_progress: bool,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct NetworkArguments<'py> {
    table: Option<Bound<'py, PyCovariates>>,
    with_events: bool,
    event_types: Vec<String>,
    weight: Option<Argument<'py>>,
    directed: Option<bool>,
    memory: Option<String>,
    memory_value: Option<Argument<'py>>,
}

impl NetworkArguments<'_> {
    fn convert(&self, history: Option<&History>) -> PyResult<Network> {
        let mut network = Network::default();
        if let Some(Covariates::Table(table)) = self.table.as_ref().map(|it| &*it.get().0) {
            network.table = Some(table.clone());
        }
        (network.with_events, network.directed) = (self.with_events, self.directed);
        network.event_types.clone_from(&self.event_types);
        network.weight = match value(&self.weight) {
            Value::Number(weight) => Some(NetworkWeight::Constant(weight)),
            Value::Text(column) => Some(NetworkWeight::Column(column)),
            _ => None,
        };
        if let Some(memory) = &self.memory {
            network.memories =
                Memory::all_from_options(memory, &value(&self.memory_value), history).or_raise()?;
        }
        Ok(network)
    }
}

impl StatisticsArguments<'_> {
    pub fn convert(&self, history: Option<&History>) -> PyResult<StatisticsOptions> {
        let table =
            |given: &Option<Bound<PyCovariates>>| given.as_ref().map(|it| (*it.get().0).clone());
        let (mut options, length) = (StatisticsOptions::default(), value(&self.memory_value));
        options.later_intervals =
            Memory::all_from_options(&self.memory, &length, history).or_raise()?;
        options.memory = options.later_intervals.remove(0);
        options.missing = self.missing.parse().or_raise()?;
        for (name, network) in &self.networks {
            options.networks.insert(name.clone(), network.convert(history)?);
        }
        (options.first, options.last) = (self.first, self.last);
        options.sampling = self.sampling.map(|(is_guided, rows, seed)| {
            if is_guided { Sampling::guided(rows, seed) } else { Sampling::new(rows, seed) }
        });
        if let Some((draws, seed)) = self.set_sampling {
            options.set_sampling = Sampling::guided(draws, seed);
        }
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
pub struct Terms<'py>(Vec<Vec<TermArguments<'py>>>, bool);

impl Terms<'_> {
    pub fn convert(&self) -> Formula {
        let add = |formula: Formula, factors: &Vec<TermArguments>| {
            formula.product(factors.iter().map(TermArguments::convert))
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

/// The values; the steps, time points, ids and events; the offsets and weights.
type LongFormArrays<'py> = (Bound<'py, PyArray2<f64>>, [Integers<'py>; 4], [Floats<'py>; 2]);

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
        options: StatisticsArguments,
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
            (Part::Set, Some(formula)) => {
                Statistics::of_sets(&history, formula, &settings, control)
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

    fn with_formulas(&self, py: Python<'_>, formulas: [Option<Terms>; 2]) -> PyResult<Self> {
        let formulas = formulas.map(|it| it.as_ref().map(Terms::convert));
        self.run(py, None, move |it, control| {
            it.with_formulas(formulas.each_ref().map(Option::as_ref), control)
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
        self.run(py, None, move |it, control| it.during(first..end, control)).map(Self)
    }

    fn long_form<'py>(
        &self,
        py: Python<'py>,
        max_bytes: Option<u64>,
        threads: Option<usize>,
    ) -> PyResult<LongFormArrays<'py>> {
        let form = self.run(py, threads, move |it, control| it.long_form(max_bytes, control))?;
        let whole = [form.steps, form.points, form.ids, form.events].map(|it| integers(py, it));
        Ok((
            form.values.into_pyarray(py),
            whole,
            [form.offsets, form.weights].map(|it| it.into_pyarray(py)),
        ))
    }

    /// For each column, whether it is a baseline and whether it is of the ends.
    fn kinds(&self) -> Vec<(bool, bool)> {
        let kind =
            |it: &ColumnInfo| (it.kind == ColumnKind::Baseline, it.process == Some(Process::End));
        self.0.columns().iter().map(kind).collect()
    }

    fn remarks(&self) -> Vec<String> {
        self.0.remarks()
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

    fn is_weighted(&self) -> bool {
        self.0.is_weighted()
    }

    /// Whether the rows have stored positions, and whether they are a sample with weights.
    fn sampling(&self) -> PyResult<(bool, bool)> {
        let step = self.0.step(0).or_raise()?;
        let has_weights = self.0.set_counts().map_or(step.weights.is_some(), |it| it.sampled > 0);
        Ok((step.positions.is_some(), has_weights))
    }

    /// The events that are summed by the polynomial, listed and sampled.
    fn set_counts(&self) -> Option<[usize; 3]> {
        self.0.set_counts().map(|it| [it.polynomial, it.listed, it.sampled])
    }

    fn members<'py>(&self, py: Python<'py>, step: usize) -> PyResult<[Integers<'py>; 2]> {
        Ok(sets(py, self.0.members(step).or_raise()?.iter().map(Vec::as_slice)))
    }

    fn observed_values<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        self.0.observed_values().to_owned().into_pyarray(py)
    }

    fn names(&self) -> &[String] {
        self.0.names()
    }

    fn coefficient_names(&self) -> &[String] {
        self.0.coefficient_names()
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
        Ok(self.run(py, Some(1), move |it, _| it.trajectories(k, &ids))?.into_pyarray(py))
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

    fn to_array<'py>(
        &self,
        py: Python<'py>,
        max_bytes: Option<u64>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        Ok(self
            .run(py, threads, move |it, control| it.to_array(max_bytes, control))?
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
        self.run(py, Some(1), move |it, _| read(it))
    }

    /// Runs `work` on them without the interpreter, until it ends or Ctrl-C is pressed.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        threads: Option<usize>,
        work: impl FnOnce(&Statistics, &Control) -> remflow_core::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let statistics = self.0.clone();
        interruptible(py, threads, QUIET, move |control| work(&statistics, control))
    }

    fn per_step<T>(&self, read: impl Fn(Step) -> T) -> PyResult<Vec<T>> {
        (0..self.0.steps()).map(|step| self.0.step(step).map(&read).or_raise()).collect()
    }
}
