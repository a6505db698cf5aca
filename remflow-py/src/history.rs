//! Histories.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use remflow_core::{Event, Events, History, HistoryOptions, ManualRiskSet, Origin, Row};

use crate::calls::{OrRaise, QUIET, interruptible, warnings};
use crate::columns::{LabelColumn, TableSource, TimeColumn};

pub type Integers<'py> = Bound<'py, PyArray1<i64>>;
pub type Floats<'py> = Bound<'py, PyArray1<f64>>;

/// Senders, receivers, types and where they come from.
#[derive(FromPyObject)]
struct Dyads<'py>(LabelColumn<'py>, LabelColumn<'py>, Option<LabelColumn<'py>>, TableSource<'py>);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options<'py> {
    directed: bool,
    ordinal: bool,
    actors: Option<LabelColumn<'py>>,
    riskset: String,
    manual_riskset: Option<Dyads<'py>>,
    extend_riskset_by_type: bool,
    /// An integer is an instant in nanoseconds.
    origin: Option<StartOfClock>,
    time_units: String,
    aggregate_time: usize,
}

#[derive(FromPyObject)]
enum StartOfClock {
    Instant(i64),
    Number(f64),
}

impl Options<'_> {
    fn convert(&self) -> PyResult<HistoryOptions> {
        let mut options = HistoryOptions::default();
        (options.directed, options.ordinal) = (self.directed, self.ordinal);
        options.actors = self.actors.as_ref().map(LabelColumn::convert).transpose()?;
        options.riskset = self.riskset.parse().or_raise()?;
        if let Some(Dyads(senders, receivers, types, source)) = &self.manual_riskset {
            let manual = options
                .manual_riskset
                .insert(ManualRiskSet::new(senders.convert()?, receivers.convert()?));
            (manual.types, manual.source) =
                (types.as_ref().map(LabelColumn::convert).transpose()?, source.convert());
        }
        options.extend_riskset_by_type = self.extend_riskset_by_type;
        options.origin = self.origin.as_ref().map(|origin| match *origin {
            StartOfClock::Instant(instant) => Origin::Instant(instant),
            StartOfClock::Number(number) => Origin::Number(number),
        });
        options.time_unit = self.time_units.parse().or_raise()?;
        options.aggregate_time = self.aggregate_time;
        Ok(options)
    }
}

#[pyclass(frozen, eq, name = "History", module = "remflow._native")]
#[derive(PartialEq)]
pub struct PyHistory(pub History);

#[pymethods]
impl PyHistory {
    #[new]
    fn new(
        py: Python<'_>,
        times: TimeColumn,
        dyads: Dyads,
        weights: Option<PyReadonlyArray1<f64>>,
        column_names: [String; 5],
        options: Options,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let Dyads(senders, receivers, types, source) = dyads;
        let mut events =
            Events::from_labels(times.convert(), senders.convert()?, receivers.convert()?);
        events.types = types.as_ref().map(LabelColumn::convert).transpose()?;
        events.weights = weights.map(|weights| weights.as_array().to_vec());
        (events.source, events.column_names) = (source.convert(), column_names);
        let options = options.convert()?;
        interruptible(py, threads, QUIET, |control| History::new(&events, &options, control))
            .map(Self)
    }

    fn actors(&self) -> &[String] {
        self.0.actors()
    }

    fn types(&self) -> &[String] {
        self.0.types()
    }

    fn warnings(&self) -> Vec<(&'static str, String)> {
        warnings(self.0.warnings())
    }

    /// The numbers of events, time points, actors, types with rows of their own, and rows.
    fn sizes(&self) -> (usize, usize, usize, usize, u64) {
        let (history, riskset) = (&self.0, self.0.riskset());
        (
            history.events().len(),
            history.time_points(),
            history.actors().len(),
            riskset.layers(),
            riskset.size(),
        )
    }

    /// For each event, its time and its weight.
    fn times_and_weights<'py>(&self, py: Python<'py>) -> [Floats<'py>; 2] {
        let history = &self.0;
        let times = (0..history.time_points())
            .flat_map(|point| history.event_range(point).map(move |_| history.time(point)));
        [
            PyArray1::from_iter(py, times),
            PyArray1::from_iter(py, history.events().iter().map(|event| event.weight)),
        ]
    }

    /// For each event, from 0: sender, receiver, type, and its row in the full risk set.
    fn event_ids<'py>(&self, py: Python<'py>) -> [Integers<'py>; 4] {
        let id = |event: &Event| self.0.riskset().id(self.0.row_of(event)) as i64;
        let columns: [&dyn Fn(&Event) -> i64; 4] =
            [&|e| e.dyad.sender.into(), &|e| e.dyad.receiver.into(), &|e| e.kind.into(), &id];
        columns.map(|column| PyArray1::from_iter(py, self.0.events().iter().map(column)))
    }

    /// The same for each row of the risk set.
    fn riskset_ids<'py>(
        &self,
        py: Python<'py>,
        threads: Option<usize>,
    ) -> PyResult<[Integers<'py>; 4]> {
        let rows = interruptible(py, threads, QUIET, |control| self.0.riskset().to_rows(control))?;
        let id = |row: &Row| self.0.riskset().id(*row) as i64;
        let columns: [&dyn Fn(&Row) -> i64; 4] =
            [&|r| r.dyad.sender.into(), &|r| r.dyad.receiver.into(), &|r| r.layer.into(), &id];
        Ok(columns.map(|column| PyArray1::from_iter(py, rows.iter().map(column))))
    }

    fn input_rows<'py>(&self, py: Python<'py>) -> Integers<'py> {
        PyArray1::from_iter(py, self.0.input_rows().iter().map(|&row| row as i64))
    }

    /// The position of an event's row in the risk set, if there is such an event.
    fn position(&self, event: usize) -> Option<u64> {
        self.0.riskset().position(self.0.row_of(self.0.events().get(event)?))
    }
}
