//! Histories.

use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use remflow_core::data::{
    Ends, Epoch, Event, ManualRiskSet, Pauses, Presence, Resolution, Row, Stays, Time,
};
use remflow_core::{Events, History, HistoryOptions};

use crate::calls::{InputError, OrRaise, QUIET, interruptible, warnings};
use crate::columns::{LabelColumn, TableSource, TimeColumn};
use crate::statistics::{StatisticsArguments, Terms};

pub type Integers<'py> = Bound<'py, PyArray1<i64>>;
pub type Floats<'py> = Bound<'py, PyArray1<f64>>;

pub fn integers(py: Python<'_>, values: impl IntoIterator<Item = impl Into<u64>>) -> Integers<'_> {
    PyArray1::from_iter(py, values.into_iter().map(|value| value.into() as i64))
}

/// The members of one set after another, and the size of each.
pub fn sets<'a>(py: Python<'_>, all: impl Iterator<Item = &'a [u32]> + Clone) -> [Integers<'_>; 2] {
    [integers(py, all.clone().flatten().copied()), integers(py, all.map(|it| it.len() as u64))]
}

/// Senders, receivers, types and where they come from.
#[derive(FromPyObject)]
struct DyadColumns<'py>(
    LabelColumn<'py>,
    LabelColumn<'py>,
    Option<LabelColumn<'py>>,
    TableSource<'py>,
);

#[derive(FromPyObject)]
pub struct HistoryArguments<'py> {
    model: String,
    directed: bool,
    ordinal: bool,
    actors: Option<LabelColumn<'py>>,
    riskset: String,
    /// With the entries and the exits.
    manual_riskset: Option<(DyadColumns<'py>, [Option<TimeColumn<'py>>; 2])>,
    repeats: bool,
    extend_riskset_by_type: bool,
    origin: Option<OneTime>,
    time_units: String,
    aggregate_time: usize,
    dur_directed_end: bool,
    dur_type_exclusive: bool,
    two_mode: bool,
    senders: Option<LabelColumn<'py>>,
    receivers: Option<LabelColumn<'py>>,
    enters_by_event: bool,
    stays: Option<StayColumns<'py>>,
    convention: String,
    end: Option<OneTime>,
    /// Starts, ends and where they come from.
    pauses: Option<(TimeColumn<'py>, TimeColumn<'py>, TableSource<'py>)>,
    resolution: Option<Length>,
    epoch: Option<String>,
    zone: Option<String>,
    overlap: Option<bool>,
}

#[derive(FromPyObject)]
enum Length {
    Units(f64),
    Text(String),
}

/// `times` as nanoseconds since 1970, with NumPy's NaT where missing; or else the first row that
/// is out of range.
#[pyfunction]
pub fn epoch_instants<'py>(
    py: Python<'py>,
    times: TimeColumn,
    format: &str,
) -> PyResult<(Integers<'py>, Option<usize>)> {
    let found = format.parse::<Epoch>().or_raise()?.instants(&times.convert());
    let instants = found.iter().flatten().map(|instant| instant.unwrap_or(i64::MIN));
    Ok((PyArray1::from_iter(py, instants), found.err()))
}

/// Names, entries, exits and where they come from.
#[derive(FromPyObject)]
struct StayColumns<'py>(
    LabelColumn<'py>,
    Option<TimeColumn<'py>>,
    Option<TimeColumn<'py>>,
    TableSource<'py>,
);

/// An integer is an instant in nanoseconds.
#[derive(FromPyObject)]
pub enum OneTime {
    Instant(i64),
    Number(f64),
}

impl OneTime {
    pub fn convert(&self) -> Time {
        match *self {
            Self::Instant(instant) => Time::Instant(instant),
            Self::Number(number) => Time::Number(number),
        }
    }
}

impl HistoryArguments<'_> {
    pub fn convert(&self) -> PyResult<HistoryOptions> {
        let mut options = HistoryOptions::default();
        (options.directed, options.ordinal) = (self.directed, self.ordinal);
        options.actors = self.actors.as_ref().map(LabelColumn::convert).transpose()?;
        options.riskset = self.riskset.parse().or_raise()?;
        options.repeats = self.repeats;
        if let Some((DyadColumns(senders, receivers, types, source), stays)) = &self.manual_riskset
        {
            let manual = options
                .manual_riskset
                .insert(ManualRiskSet::new(senders.convert()?, receivers.convert()?));
            [manual.enter, manual.exit] =
                stays.each_ref().map(|it| it.as_ref().map(TimeColumn::convert));
            (manual.types, manual.source) =
                (types.as_ref().map(LabelColumn::convert).transpose()?, source.convert());
        }
        options.extend_riskset_by_type = self.extend_riskset_by_type;
        options.origin = self.origin.as_ref().map(OneTime::convert);
        (options.end, options.overlap) = (self.end.as_ref().map(OneTime::convert), self.overlap);
        if let Some((starts, ends, source)) = &self.pauses {
            options.pauses.insert(Pauses::new(starts.convert(), ends.convert())).source =
                source.convert();
        }
        options.resolution = match &self.resolution {
            None => None,
            Some(Length::Units(step)) => Some(Resolution::Units(*step)),
            Some(Length::Text(text)) => Some(text.parse().or_raise()?),
        };
        options.zone.clone_from(&self.zone);
        options.epoch = self.epoch.as_deref().map(str::parse).transpose().or_raise()?;
        options.two_mode = self.two_mode;
        options.senders = self.senders.as_ref().map(LabelColumn::convert).transpose()?;
        options.receivers = self.receivers.as_ref().map(LabelColumn::convert).transpose()?;
        options.presence = self.enters_by_event.then_some(Presence::FirstEvent);
        if let Some(StayColumns(names, enter, exit, source)) = &self.stays {
            let mut stays = Stays::new(names.convert()?);
            [stays.enter, stays.exit] =
                [enter, exit].map(|it| it.as_ref().map(TimeColumn::convert));
            stays.source = source.convert();
            options.presence = Some(Presence::Stays(stays));
        }
        options.time_unit = self.time_units.parse().or_raise()?;
        options.convention = self.convention.parse().or_raise()?;
        options.aggregate_time = self.aggregate_time;
        options.model = self.model.parse().or_raise()?;
        (options.directed_end, options.type_exclusive) =
            (self.dur_directed_end, self.dur_type_exclusive);
        Ok(options)
    }
}

#[pyclass(frozen, name = "Events", module = "remflow._native")]
pub struct PyEvents(pub Arc<Events>);

#[pymethods]
impl PyEvents {
    /// `ends` are times or lengths.
    #[new]
    fn new(
        times: TimeColumn,
        dyads: DyadColumns,
        weights: Option<PyReadonlyArray1<f64>>,
        ends: (Option<TimeColumn>, Option<PyReadonlyArray1<f64>>),
        column_names: [String; 5],
        sequences: Option<(String, LabelColumn)>,
        groups: Option<(String, LabelColumn)>,
    ) -> PyResult<Self> {
        let DyadColumns(senders, receivers, types, source) = dyads;
        let mut events =
            Events::from_labels(times.convert(), senders.convert()?, receivers.convert()?);
        events.types = types.as_ref().map(LabelColumn::convert).transpose()?;
        events.weights = weights.map(|weights| weights.as_array().to_vec());
        (events.source, events.column_names) = (source.convert(), column_names);
        let lengths = ends.1.map(|it| Ends::Lengths(it.as_array().to_vec()));
        events.ends = ends.0.map(|ends| Ends::Times(ends.convert())).or(lengths);
        let convert =
            |(column, labels): (String, LabelColumn)| labels.convert().map(|it| (column, it));
        (events.sequences, events.groups) =
            (sequences.map(convert).transpose()?, groups.map(convert).transpose()?);
        Ok(Self(events.into()))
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
        events: &PyEvents,
        options: HistoryArguments,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (events, options) = (events.0.clone(), options.convert()?);
        interruptible(py, threads, QUIET, move |control| History::new(&events, &options, control))
            .map(Self)
    }

    fn actors(&self) -> &[String] {
        self.0.actors()
    }

    fn sequences(&self) -> Vec<Self> {
        self.0.sequences().iter().cloned().map(Self).collect()
    }

    fn sequence_label(&self) -> Option<&str> {
        self.0.sequence_label()
    }

    fn unit(&self) -> &'static str {
        self.0.unit()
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
            riskset.blocks(),
            riskset.size(),
        )
    }

    fn settings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (options, settings) = (self.0.options(), PyDict::new(py));
        settings.set_item("model", options.model.to_string())?;
        settings.set_item("convention", options.convention.to_string())?;
        settings.set_item("resolution", self.0.resolution())?;
        settings.set_item("unit", self.0.unit())?;
        settings.set_item("zone", &options.zone)?;
        settings.set_item("overlap", self.0.allows_overlap())?;
        settings.set_item("has_end", options.end.is_some())?;
        settings.set_item("pauses", options.pauses.as_ref().map_or(0, |it| it.starts.len()))?;
        settings.set_item("directed", options.directed)?;
        settings.set_item("ordinal", self.0.is_ordinal())?;
        let has_stays = options
            .manual_riskset
            .as_ref()
            .is_some_and(|it| it.enter.is_some() || it.exit.is_some());
        settings.set_item("has_closures", has_stays || !options.repeats)?;
        settings.set_item("riskset", options.riskset.to_string())?;
        settings.set_item("dur_directed_end", options.directed_end)?;
        settings.set_item("dur_type_exclusive", options.type_exclusive)?;
        settings.set_item("two_mode", options.two_mode)?;
        settings.set_item("sequence", self.0.table().sequences.as_ref().map(|it| &it.0))?;
        let riskset = self.0.riskset();
        settings.set_item(
            "first_mode",
            riskset.is_two_mode().then(|| riskset.unrestricted().senders().len()),
        )?;
        let rule = |presence: &Presence| {
            if matches!(presence, Presence::FirstEvent) { "first_event" } else { "table" }
        };
        let of_missing = self.0.has_absences().then_some("missing");
        settings.set_item("presence", options.presence.as_ref().map(rule).or(of_missing))?;
        settings.set_item("weighted", self.0.table().weights.is_some())?;
        settings.set_item("input_length", self.0.table().times.len())?;
        settings.set_item("end_rows", self.0.end_riskset().map_or(0, |ends| ends.size()))?;
        Ok(settings)
    }

    /// For each time point, its time and its waiting time.
    fn clock<'py>(&self, py: Python<'py>) -> [Floats<'py>; 2] {
        [History::time, History::waiting_time].map(|read| {
            PyArray1::from_iter(py, (0..self.0.time_points()).map(|point| read(&self.0, point)))
        })
    }

    /// The time points, or some `times` from the origin, as the events' times were given: as numbers,
    /// and in nanoseconds since 1970 if they were date-times.
    fn shown_times<'py>(
        &self,
        py: Python<'py>,
        times: Option<Vec<f64>>,
    ) -> (Floats<'py>, Option<Integers<'py>>) {
        let readings = match times {
            Some(times) => Vec::from_iter(times.into_iter().map(|it| self.0.reading_at(it))),
            None => (0..self.0.time_points()).map(|point| self.0.reading(point)).collect(),
        };
        let instants: Option<Vec<_>> =
            readings.iter().map(|&it| self.0.shown_instant(it)).collect();
        (
            PyArray1::from_iter(py, readings.iter().map(|&it| self.0.shown_time(it))),
            instants.map(|it| PyArray1::from_vec(py, it)),
        )
    }

    /// For each event, the time point of its start.
    fn points<'py>(&self, py: Python<'py>) -> Integers<'py> {
        let of_point = |point| self.0.event_range(point).map(move |_| point as i64);
        PyArray1::from_iter(py, (0..self.0.time_points()).flat_map(of_point))
    }

    /// The same for its end, or −1 if it has none.
    fn end_points<'py>(&self, py: Python<'py>) -> Integers<'py> {
        let points = self.0.end_points().unwrap_or_default().iter();
        PyArray1::from_iter(py, points.map(|point| point.map_or(-1, |point| point as i64)))
    }

    fn weights<'py>(&self, py: Python<'py>) -> Floats<'py> {
        PyArray1::from_iter(py, self.0.events().iter().map(|event| event.weight))
    }

    /// For each event, from 0: sender, receiver, type, and its row in the full risk set, or −1 for a set.
    fn event_ids<'py>(&self, py: Python<'py>) -> [Integers<'py>; 4] {
        let is_dyadic = self.0.members().is_empty();
        let id = |event: &Event| {
            if is_dyadic { self.0.riskset().id(self.0.row_of(event)) as i64 } else { -1 }
        };
        let columns: [&dyn Fn(&Event) -> i64; 4] =
            [&|e| e.dyad.sender.into(), &|e| e.dyad.receiver.into(), &|e| e.kind.into(), &id];
        columns.map(|column| PyArray1::from_iter(py, self.0.events().iter().map(column)))
    }

    fn members<'py>(&self, py: Python<'py>) -> [Integers<'py>; 2] {
        sets(py, self.0.members().iter().map(|it| &**it))
    }

    /// The same for each row of the risk set.
    fn riskset_ids<'py>(
        &self,
        py: Python<'py>,
        threads: Option<usize>,
    ) -> PyResult<[Integers<'py>; 4]> {
        let riskset = self.0.riskset().clone();
        let columns = interruptible(py, threads, QUIET, move |control| {
            let rows = riskset.to_rows(control)?;
            Ok([
                Vec::from_iter(rows.iter().map(|row| i64::from(row.dyad.sender))),
                Vec::from_iter(rows.iter().map(|row| i64::from(row.dyad.receiver))),
                Vec::from_iter(rows.iter().map(|row| i64::from(row.block))),
                Vec::from_iter(rows.iter().map(|&row| riskset.id(row) as i64)),
            ])
        })?;
        Ok(columns.map(|column| PyArray1::from_vec(py, column)))
    }

    /// The sender, the receiver and the type of the rows with some ids.
    fn rows_with_ids<'py>(
        &self,
        py: Python<'py>,
        ids: PyReadonlyArray1<i64>,
    ) -> PyResult<[Integers<'py>; 3]> {
        let (history, ids) = (self.0.clone(), ids.as_array().to_vec());
        let columns = interruptible(py, Some(1), QUIET, move |_| {
            let rows: Option<Vec<_>> =
                ids.iter().map(|&id| history.row_with_id(id as u64)).collect();
            let columns: [fn(&Row) -> u32; 3] =
                [|r| r.dyad.sender, |r| r.dyad.receiver, |r| r.block];
            Ok(rows.map(|rows| {
                columns.map(|of| Vec::from_iter(rows.iter().map(|row| i64::from(of(row)))))
            }))
        })?;
        let lacks = || InputError::new_err("the statistics have rows that the risk set lacks");
        Ok(columns.ok_or_else(lacks)?.map(|column| PyArray1::from_vec(py, column)))
    }

    fn senders<'py>(&self, py: Python<'py>) -> Integers<'py> {
        let senders = self.runs().flat_map(|(first, own)| {
            own.riskset().senders().into_iter().map(move |sender| first + sender)
        });
        integers(py, senders)
    }

    fn receivers<'py>(&self, py: Python<'py>, sender: u32) -> Integers<'py> {
        let run = self.runs().take_while(|run| run.0 <= sender).last();
        let (first, own) = run.expect("the first run begins at 0");
        integers(py, own.riskset().receivers(sender - first).into_iter().map(|id| first + id))
    }

    /// For each actor, how many others it reaches on any paths, and on those forward in time.
    fn reach(&self, py: Python<'_>, threads: Option<usize>) -> PyResult<[Vec<u64>; 2]> {
        let history = self.0.clone();
        interruptible(py, threads, QUIET, move |control| {
            Ok([history.reach(control)?, history.temporal_reach(control)?])
        })
    }

    fn audit<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let history = self.0.clone();
        let audit = interruptible(py, Some(1), QUIET, move |_| Ok(history.audit()))?;
        Ok(pythonize::pythonize(py, &audit)?)
    }

    /// The same events under the tie-oriented model.
    fn of_ties(&self, py: Python<'_>) -> PyResult<Self> {
        let (history, mut options) = (self.0.clone(), self.0.options().clone());
        options.model = remflow_core::Model::Tie;
        interruptible(py, None, QUIET, move |control| {
            let whole = History::new(history.table(), &options, control)?;
            let is_own = |own: &&History| own.sequence_label() == history.sequence_label();
            Ok(whole.sequences().iter().find(is_own).unwrap_or(&whole).clone())
        })
        .map(Self)
    }

    /// Whether it is `other`, but for actors who are left out for missing attributes.
    fn comes_from(&self, py: Python<'_>, other: &Self) -> PyResult<bool> {
        let (own, other) = (self.0.clone(), other.0.clone());
        Ok(own == other
            || interruptible(py, None, QUIET, move |control| own.comes_from(&other, control))?)
    }

    /// The history on which a model with these formulas is fitted.
    fn modelled(
        &self,
        py: Python<'_>,
        formulas: [Option<Terms>; 2],
        options: StatisticsArguments,
    ) -> PyResult<Self> {
        let formulas = formulas.map(|terms| terms.as_ref().map(Terms::convert));
        let (history, options) = (self.0.clone(), options.convert(Some(&self.0))?);
        interruptible(py, None, QUIET, move |control| {
            options.modelled_history(&history, formulas.each_ref().map(Option::as_ref), control)
        })
        .map(Self)
    }

    /// The events whose actors are present.
    fn scorable<'py>(&self, py: Python<'py>) -> Integers<'py> {
        integers(
            py,
            (0..self.0.time_points()).flat_map(|point| self.0.scorable(point)).map(|it| it as u64),
        )
    }

    fn input_rows<'py>(&self, py: Python<'py>) -> Integers<'py> {
        PyArray1::from_iter(py, self.0.input_rows().iter().map(|&row| row as i64))
    }

    /// The position of an event's row in the risk set, if there is such an event.
    fn position(&self, event: usize) -> Option<u64> {
        self.0.riskset().position(self.0.row_of(self.0.events().get(event)?))
    }
}

impl PyHistory {
    /// Its sequences, or else itself, each with the id of its first actor.
    fn runs(&self) -> impl Iterator<Item = (u32, &History)> {
        let runs = match self.0.sequences() {
            [] => std::slice::from_ref(&self.0),
            sequences => sequences,
        };
        runs.iter().scan(0, |next, own| {
            Some((std::mem::replace(next, *next + own.actors().len() as u32), own))
        })
    }
}
