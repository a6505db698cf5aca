//! A checked, sorted event history with its risk set.

mod actors;
mod audit;
mod clock;
mod closures;
mod coordination;
mod durations;
mod events;
mod hyperevents;
mod labels;
mod period;
mod prepare;
mod presence;
mod quiet;
mod reach;
mod resolution;
mod riskset;
mod selection;
mod sequences;
mod times;

use std::ops::Range;
use std::sync::Arc;

use crate::support::{Control, Result, Warning};
use clock::Clock;
use labels::Dictionary;

pub use audit::Audit;
pub use clock::{Epoch, Origin, Time, TimeUnit, Times};
pub(crate) use clock::{Moment, Rounding, When};
pub(crate) use closures::Closures;
pub use durations::Process;
pub(crate) use events::PastEvents;
pub use events::{Convention, Ends, Events, HistoryOptions, ManualRiskSet, Model, Source};
pub use hyperevents::Members;
pub(crate) use hyperevents::{first_dyad, pairs_of};
pub use labels::Labels;
pub(crate) use labels::lookalikes;
pub use period::Pauses;
pub(crate) use presence::Absence;
pub use presence::{Presence, Stays};
pub use resolution::Resolution;
pub(crate) use riskset::Side;
pub use riskset::{Dyad, RiskSet, RiskSetKind, Row};
pub(crate) use sequences::{Membership, gathered};

/// One event of a [`History`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// The actors; the smaller id comes first in an undirected history. Of an event with
    /// [`members`](History::members), it has the first two, or the only one twice.
    pub dyad: Dyad,
    /// The type's id, or 0 in an untyped history.
    pub kind: u32,
    /// The weight in the statistics.
    pub weight: f64,
}

/// Events in time order, their actors and the rows at risk. Cloning is cheap.
///
/// Events that share a time form one *time point*. Two histories are equal when their events,
/// times, actors and risk sets are.
#[derive(Debug, Clone)]
pub struct History(Arc<Prepared>);

#[derive(Debug, Clone)]
struct Prepared {
    content: HistoryContent,
    /// What it was made from, which is what is saved.
    given: Arc<(Events, HistoryOptions)>,
    /// For each event, its row in the caller's table.
    input_rows: Vec<usize>,
    /// For each time point, its [`Moment::date`].
    unranked: Vec<f64>,
    clock: Clock,
    repairs: audit::Repairs,
    membership: Option<sequences::Membership>,
    warnings: Vec<Warning>,
}

#[derive(Debug, Clone, PartialEq)]
struct HistoryContent {
    events: Vec<Event>,
    /// For each event, or for none.
    members: Vec<Members>,
    /// The first event of each time point, then the number of events.
    starts: Vec<usize>,
    readings: Vec<f64>,
    offset: f64,
    /// In an ordinal history, the rank of each time point.
    ranks: Vec<f64>,
    rounding: Rounding,
    period: period::Period,
    convention: Convention,
    actors: Dictionary,
    types: Dictionary,
    riskset: RiskSet,
    directed: bool,
    ordinal: bool,
    model: Model,
    ending: Option<durations::Ending>,
    presence: Option<Arc<presence::PresenceIntervals>>,
    closures: Option<Arc<Closures>>,
    sequences: Vec<History>,
}

impl HistoryContent {
    fn log(&self) -> PastEvents<'_> {
        let Self { readings, starts, events, members, .. } = self;
        PastEvents { readings, starts, events, members }
    }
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
        let mut prepared = control.install(|| prepare::prepare(events, options, None))?;
        prepare::settle(std::slice::from_mut(&mut prepared))?;
        let history = Self(Arc::new(prepared));
        history.refuse_events_not_at_risk()?;
        Ok(history)
    }

    fn refuse_events_not_at_risk(&self) -> Result<()> {
        self.refuse_absent_actors()?;
        self.refuse_closed_rows()?;
        self.refuse_events_in_pauses()
    }

    /// The actors and the risk set of `options`, before any event. Its clock counts numbers.
    pub(crate) fn blank(options: &HistoryOptions, types: &[String]) -> Result<Self> {
        let mut none = Events::from_labels(Vec::new(), Labels::default(), Labels::default());
        none.ends = (options.model == Model::Duration).then_some(Ends::Lengths(Vec::new()));
        let mut prepared = prepare::prepare(&none, options, Some(types))?;
        prepare::settle(std::slice::from_mut(&mut prepared))?;
        Ok(Self(prepared.into()))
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
        self.0.content.convention
    }

    pub(crate) fn is_continuous(&self) -> bool {
        self.convention() == Convention::Continuous
    }

    /// The table that it was made from.
    pub fn table(&self) -> &Events {
        &self.0.given.0
    }

    /// The options that it was made with.
    pub fn options(&self) -> &HistoryOptions {
        &self.0.given.1
    }

    /// The same with what was found from the data, so that a file means the same in any release.
    pub(crate) fn settled_options(&self) -> HistoryOptions {
        let resolution = self.is_continuous().then(|| Resolution::Units(self.resolution()));
        HistoryOptions { resolution, ..self.options().clone() }
    }

    /// The number of distinct times; in a duration model, of starts and ends together.
    pub fn time_points(&self) -> usize {
        self.readings().len()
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
        Row { dyad: event.dyad, block: if self.riskset().blocks() > 1 { event.kind } else { 0 } }
    }

    /// The dyad and type that an id of [`Statistics::row_ids`](crate::statistics::Statistics::row_ids) stands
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

    pub(crate) fn log(&self) -> PastEvents<'_> {
        self.0.content.log()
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
}
