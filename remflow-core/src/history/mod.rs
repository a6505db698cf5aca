//! A checked, sorted event history with its risk set.

mod actors;
mod audit;
mod clock;
mod durations;
mod events;
mod labels;
mod prepare;
mod presence;
mod reach;
mod riskset;
mod selection;
mod sequences;

use std::ops::Range;
use std::sync::Arc;

pub use audit::Audit;
pub(crate) use clock::{Clock, Moment};
pub use clock::{Origin, Time, TimeUnit, Times};
pub(crate) use durations::Process;
pub use events::{Convention, Ends, Events, HistoryOptions, ManualRiskSet, Model, Source};
pub use labels::Labels;
pub(crate) use labels::{Dictionary, lookalikes};
pub use presence::{Presence, Stays};
pub(crate) use riskset::Side;
pub use riskset::{Dyad, RiskSet, RiskSetKind, Row};
pub(crate) use sequences::{Membership, gathered};

use crate::control::Control;
use crate::error::{Result, Warning, refuse};

/// One event of a [`History`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// The actors; the smaller id comes first in an undirected history.
    pub dyad: Dyad,
    /// The type's id, or 0 in an untyped history.
    pub kind: u32,
    /// The weight in the statistics.
    pub weight: f64,
}

impl Event {
    pub(crate) fn actors(&self) -> [u32; 2] {
        [self.dyad.sender, self.dyad.receiver]
    }
}

/// Events in time order, their actors and the rows at risk. Cloning is cheap.
///
/// Events that share a time form one *time point*. Two histories are equal when their events,
/// times, actors and risk sets are.
#[derive(Debug, Clone)]
pub struct History(Arc<Prepared>);

#[derive(Debug, Clone)]
struct Prepared {
    content: Content,
    /// What it was made from, which is what is saved.
    given: Arc<(Events, HistoryOptions)>,
    /// For each event, its row in the caller's table.
    input_rows: Vec<usize>,
    /// For each time point, its reading before ordinal time made it a rank.
    unranked: Vec<f64>,
    clock: Clock,
    repairs: audit::Repairs,
    membership: Option<sequences::Membership>,
    warnings: Vec<Warning>,
}

#[derive(Debug, Clone, PartialEq)]
struct Content {
    events: Vec<Event>,
    /// The first event of each time point, then the number of events.
    starts: Vec<usize>,
    readings: Vec<f64>,
    offset: f64,
    actors: Dictionary,
    types: Dictionary,
    riskset: RiskSet,
    directed: bool,
    ordinal: bool,
    model: Model,
    ending: Option<durations::Ending>,
    attendance: Option<Arc<presence::Attendance>>,
    sequences: Vec<History>,
}

impl PartialEq for History {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.content == other.0.content
    }
}

impl History {
    /// Checks and sorts `events` and builds the risk set.
    pub fn new(events: &Events, options: &HistoryOptions, control: &Control) -> Result<Self> {
        if let Some(sequences) = &events.sequences {
            return control.install(|| Self::of_sequences(events, sequences, options, control));
        }
        let history = Self(Arc::new(control.install(|| prepare::prepare(events, options, None))?));
        history.refuse_absent_actors()?;
        Ok(history)
    }

    /// The actors and the risk set of `options`, before any event. Its clock counts numbers.
    pub(crate) fn blank(options: &HistoryOptions, types: &[String]) -> Result<Self> {
        let mut none = Events::from_labels(Vec::new(), Labels::default(), Labels::default());
        none.ends = (options.model == Model::Duration).then_some(Ends::Lengths(Vec::new()));
        prepare::prepare(&none, options, Some(types)).map(Arc::new).map(Self)
    }

    /// The events in time order.
    pub fn events(&self) -> &[Event] {
        &self.0.content.events
    }

    /// For each event, the index of its row in the caller's table.
    pub fn input_rows(&self) -> &[usize] {
        &self.0.input_rows
    }

    /// What is modelled.
    pub fn model(&self) -> Model {
        self.0.content.model
    }

    /// How time, ties and durations enter its likelihoods.
    pub fn convention(&self) -> Convention {
        self.options().convention
    }

    /// The table that it was made from.
    pub fn table(&self) -> &Events {
        &self.0.given.0
    }

    /// The options that it was made with.
    pub fn options(&self) -> &HistoryOptions {
        &self.0.given.1
    }

    /// The number of distinct times; in a duration model, of starts and ends together.
    pub fn time_points(&self) -> usize {
        self.readings().len()
    }

    /// The time of a time point, counted from the origin; its rank in an ordinal history.
    ///
    /// # Panics
    /// If `point` is not below [`time_points`](Self::time_points).
    pub fn time(&self, point: usize) -> f64 {
        self.readings()[point] + self.0.content.offset
    }

    /// The indices of the events of a time point.
    ///
    /// # Panics
    /// If `point` is not below [`time_points`](Self::time_points).
    pub fn event_range(&self, point: usize) -> Range<usize> {
        self.0.content.starts[point]..self.0.content.starts[point + 1]
    }

    /// The actors' labels, by id.
    pub fn actors(&self) -> &[String] {
        self.0.content.actors.names()
    }

    /// The types' labels, by id. Empty unless there are at least two.
    pub fn types(&self) -> &[String] {
        self.0.content.types.names()
    }

    /// The rows at risk. With [`sequences`](Self::sequences), each has its own, and this only
    /// numbers the pairs of all their actors.
    pub fn riskset(&self) -> &RiskSet {
        &self.0.content.riskset
    }

    /// The row of the risk set that `event` realises.
    pub fn row_of(&self, event: &Event) -> Row {
        Row { dyad: event.dyad, layer: if self.riskset().layers() > 1 { event.kind } else { 0 } }
    }

    /// The dyad and type that an id of [`Statistics::row_ids`](crate::Statistics::row_ids) stands
    /// for in a tie-oriented or a duration model.
    pub fn row_with_id(&self, id: u64) -> Option<Row> {
        let Some(end) = id.checked_sub(self.riskset().size()) else {
            return Some(self.riskset().row(id));
        };
        let ends = self.end_riskset()?.unrestricted();
        (end < ends.size()).then(|| ends.row(end))
    }

    /// Whether i → j differs from j → i.
    pub fn is_directed(&self) -> bool {
        self.0.content.directed
    }

    /// Whether only the order of the times is used.
    pub fn is_ordinal(&self) -> bool {
        self.0.content.ordinal
    }

    /// What was dropped, reordered or added on the way from the caller's table.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    /// Times up to a common offset, for ages and other differences.
    pub(crate) fn readings(&self) -> &[f64] {
        &self.0.content.readings
    }

    /// The time since the time point before, or since the origin.
    ///
    /// # Panics
    /// If `point` is not below [`time_points`](Self::time_points).
    pub fn waiting_time(&self, point: usize) -> f64 {
        if let Some(own) = self.sequence_at(point) {
            return own.waiting_time(point - own.member().first_point);
        }
        match point {
            0 if self.time(0) > 0.0 => self.time(0),
            0 => 1.0,
            _ => self.readings()[point] - self.readings()[point - 1],
        }
    }

    /// The median time between two time points; 1 if there are none.
    pub(crate) fn median_gap(&self) -> f64 {
        let gaps = self.runs().iter().flat_map(|own| own.readings().windows(2));
        let gaps = Vec::from_iter(gaps.map(|pair| pair[1] - pair[0]));
        if gaps.is_empty() {
            1.0
        } else {
            statrs::statistics::OrderStatistics::median(&mut statrs::statistics::Data::new(gaps))
        }
    }

    /// From the first time point to the last, in the longest sequence.
    pub(crate) fn span(&self) -> f64 {
        self.runs()
            .iter()
            .map(|own| own.time(own.time_points() - 1) - own.time(0))
            .fold(0.0, f64::max)
    }

    /// The reading at which that waiting time begins.
    pub(crate) fn start_of_wait(&self, point: usize) -> f64 {
        point.checked_sub(1).map_or_else(
            || self.readings()[0] - self.waiting_time(0),
            |before| self.readings()[before],
        )
    }

    pub(crate) fn moment(&self, point: usize) -> Moment {
        Moment {
            reading: self.readings()[point],
            time: self.time(point),
            date: self.0.unranked[point],
        }
    }

    /// The dates of later times. Beside date-times, numbers are times on the history's clock.
    pub(crate) fn dates_of(&self, times: &Times) -> Option<Vec<f64>> {
        let on_clock = |time: f64| time - self.offset();
        match (self.clock().read(times), times) {
            (None, _) if self.is_ordinal() => None,
            (None, Times::Numbers(times)) => Some(times.iter().copied().map(on_clock).collect()),
            (None, Times::Integers(times)) => {
                Some(times.iter().map(|&time| on_clock(time as f64)).collect())
            }
            (read, _) => read,
        }
    }

    /// The time of a simulated *reading*: on the scale of the caller's numbers; on the history's
    /// clock if it has date-times; or a rank in ordinal time.
    pub fn shown_time(&self, reading: f64) -> f64 {
        match self.clock().calendar {
            None if !self.is_ordinal() => reading + self.clock().base as f64,
            _ => reading + self.offset(),
        }
    }

    /// The same as a date-time, in nanoseconds since 1970, if the history counts those in exact time.
    pub fn shown_instant(&self, reading: f64) -> Option<i64> {
        self.clock().calendar.filter(|_| !self.is_ordinal())?.instant(reading)
    }

    /// What a reading lacks of its time.
    pub(crate) fn offset(&self) -> f64 {
        self.0.content.offset
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub(crate) fn log(&self) -> crate::past::Log<'_> {
        crate::past::Log {
            readings: self.readings(),
            starts: &self.0.content.starts,
            events: self.events(),
        }
    }

    pub(crate) fn events_at(&self, point: usize) -> &[Event] {
        &self.events()[self.event_range(point)]
    }

    pub(crate) fn type_ids(&self) -> &Dictionary {
        &self.0.content.types
    }

    pub(crate) fn point_of_event(&self, event: usize) -> usize {
        self.0.content.starts.partition_point(|&start| start <= event) - 1
    }

    pub(crate) fn actor_ids(&self) -> &Dictionary {
        &self.0.content.actors
    }

    pub(crate) fn input_length(&self) -> usize {
        self.table().times.len()
    }

    pub(crate) fn has_origin(&self) -> bool {
        self.options().origin.is_some()
    }

    /// Whether the caller chose the order of the actors.
    pub(crate) fn has_given_order(&self) -> bool {
        let options = self.options();
        options.actors.is_some() || (options.senders.is_some() && options.receivers.is_some())
    }

    /// The length of the clock's unit, if the clock counts real time.
    pub(crate) fn unit_seconds(&self) -> Option<f64> {
        self.clock().calendar.filter(|_| !self.is_ordinal()).map(|calendar| calendar.unit_seconds)
    }

    /// The times of a covariate table as numbers that can be compared with each other, each with
    /// the first time point at or after it. NaN marks a missing time.
    pub(crate) fn locate(&self, times: &Times) -> Result<Vec<(f64, usize)>> {
        let (readings, offset) = (self.readings(), self.0.content.offset);
        let on_clock = |time: f64| (time, readings.partition_point(|&t| t + offset < time));
        Ok(match (times, self.clock().calendar) {
            (Times::Numbers(times), _) => times.iter().map(|&time| on_clock(time)).collect(),
            (Times::Integers(times), _) => {
                times.iter().map(|&time| on_clock(time as f64)).collect()
            }
            (Times::Instants(times), Some(calendar)) => calendar
                .readings(times)
                .into_iter()
                .map(|time| (time, self.0.unranked.partition_point(|&t| t < time)))
                .collect(),
            (Times::Instants(_), None) => {
                refuse!("a covariate table has date-times, but the times of the events are numbers")
            }
        })
    }
}
