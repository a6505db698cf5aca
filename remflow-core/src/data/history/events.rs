//! Events and options as the caller gives them, before any check.

use serde::{Deserialize, Serialize};

use super::clock::{Epoch, Origin, Time, TimeUnit, Times, select};
use super::labels::Labels;
use super::period::Pauses;
use super::presence::{Absence, Presence};
use super::resolution::Resolution;
use super::riskset::RiskSetKind;
use super::{Event, Members};
use crate::support::{floats, option_enum};

option_enum! {
    /// What is modelled.
    pub enum Model for "model" {
        /// Which dyad has the next event.
        Tie = "tie",
        /// Who sends next, and whom that sender chooses.
        Actor = "actor",
        /// Which dyad starts an event next, and which event ends.
        Duration = "duration",
        /// Which two actors choose each other next (Stadtfeld, Hollway and Block 2017). It is ordinal.
        Coordination = "coordination",
        /// Which set of actors receives an event, or meets in it. An undirected one is ordinal.
        Hyper = "hyper",
    }
}

option_enum! {
    /// How time, ties and durations enter the likelihood.
    pub enum Convention for "convention" {
        /// Rates are integrated over time, and all tables and lengths are on the events' clock.
        Continuous = "continuous",
        /// As in R's remverse, to replicate published results. It holds each statistic at one
        /// value for a whole waiting time, which biases those that move between events.
        Remstats = "remstats",
    }
}

impl Convention {
    /// That of files which name none.
    fn of_version_2() -> Self {
        Self::Remstats
    }
}

/// When each event ended. A missing value means that it had not, when observation stopped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Ends {
    /// As the starts are given.
    Times(Times),
    /// How long it lasted, in units of the clock.
    Lengths(#[serde(with = "floats")] Vec<f64>),
}

impl Ends {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Times(times) => times.len(),
            Self::Lengths(lengths) => lengths.len(),
        }
    }
}

/// A table of events, in any order. Cells may be missing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Events {
    /// When each event happened.
    pub times: Times,
    /// Who sent it.
    pub senders: Labels,
    /// Who received it.
    pub receivers: Labels,
    /// Its type.
    pub types: Option<Labels>,
    /// Its weight in the statistics; NaN is missing. Left out, every weight is 1.
    #[serde(with = "floats")]
    pub weights: Option<Vec<f64>>,
    /// When it ended, for [`Model::Duration`].
    pub ends: Option<Ends>,
    /// The name of a column that splits the events into independent histories, and its values.
    /// Each has its own actors, clock, past and risk set, and the options apply to each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sequences: Option<(String, Labels)>,
    /// For [`Model::Hyper`], the name of a column that says which rows are one event, and its values.
    /// An undirected event has all actors of its rows as members, so both columns may be the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub groups: Option<(String, Labels)>,
    /// How messages refer to the table.
    pub source: Source,
    /// How messages refer to the columns of times, senders, receivers, types and weights.
    pub column_names: [String; 5],
}

impl Events {
    /// Events without types or weights.
    pub fn new(
        times: impl Into<Times>,
        senders: impl IntoIterator<Item = impl ToString>,
        receivers: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        Self::from_labels(times, senders.into_iter().collect(), receivers.into_iter().collect())
    }

    /// The same from columns that may have missing cells.
    pub fn from_labels(times: impl Into<Times>, senders: Labels, receivers: Labels) -> Self {
        Self {
            times: times.into(),
            senders,
            receivers,
            types: None,
            weights: None,
            ends: None,
            sequences: None,
            groups: None,
            source: Source::new("events"),
            column_names: ["time", "sender", "receiver", "type", "weight"].map(String::from),
        }
    }

    /// Gives each event a type.
    pub fn with_types(self, types: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { types: Some(types.into_iter().collect()), ..self }
    }

    /// Gives each event an end.
    pub fn with_ends(self, ends: impl Into<Times>) -> Self {
        Self { ends: Some(Ends::Times(ends.into())), ..self }
    }

    /// Gives each event the label of its independent history.
    pub fn with_sequences(self, labels: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { sequences: Some(("sequence".to_owned(), labels.into_iter().collect())), ..self }
    }

    /// Makes one event of the rows that have the same label.
    pub fn with_groups(self, labels: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { groups: Some(("event".to_owned(), labels.into_iter().collect())), ..self }
    }

    /// Some rows as one sequence. Messages still give their numbers in this table.
    pub(super) fn select(&self, rows: &[usize]) -> Self {
        Self {
            times: self.times.select(rows),
            senders: self.senders.select(rows),
            receivers: self.receivers.select(rows),
            types: self.types.as_ref().map(|types| types.select(rows)),
            weights: self.weights.as_ref().map(|weights| select(weights, rows)),
            ends: self.ends.as_ref().map(|ends| match ends {
                Ends::Times(times) => Ends::Times(times.select(rows)),
                Ends::Lengths(lengths) => Ends::Lengths(select(lengths, rows)),
            }),
            sequences: None,
            groups: self.groups.as_ref().map(|(name, labels)| (name.clone(), labels.select(rows))),
            source: self.source.select(rows),
            column_names: self.column_names.clone(),
        }
    }

    /// Gives each event a weight.
    pub fn with_weights(self, weights: impl Into<Vec<f64>>) -> Self {
        Self { weights: Some(weights.into()), ..self }
    }
}

/// Where a table comes from, for messages.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    name: String,
    #[serde(skip)]
    rows: Vec<u64>,
}

impl Source {
    /// A table whose rows count from 1.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), rows: Vec::new() }
    }

    /// Sets the number by which the user knows each row, such as its line in a file.
    pub fn with_row_numbers(self, rows: Vec<u64>) -> Self {
        Self { rows, ..self }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// "events.csv, row 12".
    pub(crate) fn row(&self, index: usize) -> String {
        format!("{}, row {}", self.name, self.number(index))
    }

    pub(super) fn select(&self, rows: &[usize]) -> Self {
        Self { name: self.name.clone(), rows: rows.iter().map(|&row| self.number(row)).collect() }
    }

    fn number(&self, index: usize) -> u64 {
        self.rows.get(index).map_or(index as u64 + 1, |&row| row)
    }
}

/// The dyads of a manual risk set.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ManualRiskSet {
    /// The first actor of each dyad.
    pub senders: Labels,
    /// The second actor.
    pub receivers: Labels,
    /// The type at risk, in a risk set extended by type. Left out, all types are.
    pub types: Option<Labels>,
    /// From when the dyad is at risk, as the times of the events are given. A missing time is open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enter: Option<Times>,
    /// Until when. Both bounds belong to its stay, and a dyad may have several rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<Times>,
    /// How messages refer to the table.
    pub source: Source,
}

impl ManualRiskSet {
    /// Dyads that are at risk for every type.
    pub fn new(senders: Labels, receivers: Labels) -> Self {
        Self {
            senders,
            receivers,
            types: None,
            enter: None,
            exit: None,
            source: Source::new("manual_riskset"),
        }
    }
}

/// How events become a [`History`](super::History).
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HistoryOptions {
    /// What is modelled.
    pub model: Model,
    /// Whether i → j differs from j → i. True by default.
    pub directed: bool,
    /// Use only the order of the times.
    pub ordinal: bool,
    /// Actors to put at risk even if they are in no event. Their order fixes the ids.
    pub actors: Option<Labels>,
    /// Which dyads are at risk.
    pub riskset: RiskSetKind,
    /// The dyads of [`RiskSetKind::Manual`].
    pub manual_riskset: Option<ManualRiskSet>,
    /// Make each type of each dyad a row of its own.
    pub extend_riskset_by_type: bool,
    /// When observation began: by default at 0, or at the first date-time. Under
    /// [`Convention::Remstats`] it is one mean gap before that date-time.
    pub origin: Option<Origin>,
    /// When observation ended. By default at the last time point.
    pub end: Option<Time>,
    /// When nobody was at risk.
    pub pauses: Option<Pauses>,
    /// The grid to which the times are rounded. By default it is found from their gaps.
    pub resolution: Option<Resolution>,
    /// The clock's unit, for date-times.
    pub time_unit: TimeUnit,
    /// Makes all times that are numbers date-times, in the events and in every table.
    pub epoch: Option<Epoch>,
    /// The time zone of the date-times, such as `Europe/Paris` or `+02:00`. Only cycles read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// Keep every k-th distinct time, and move each event up to the next one kept. 1 by default.
    pub aggregate_time: usize,
    /// In a duration model, whether i → j differs from j → i among the ends.
    pub directed_end: bool,
    /// In a duration model, whether an active event keeps its dyad from starting any type.
    pub type_exclusive: bool,
    /// In a duration model, whether a dyad with an active event is at risk of starting another.
    /// By default it is if any dyad does so.
    pub overlap: Option<bool>,
    /// Senders and receivers are separate sets, whose pairs are at risk. Senders get the first ids.
    #[serde(default)]
    pub two_mode: bool,
    /// What `actors` is to other histories, for the senders of a two-mode one.
    pub senders: Option<Labels>,
    /// The same for its receivers.
    pub receivers: Option<Labels>,
    /// When actors are at risk. By default always.
    pub presence: Option<Presence>,
    /// By default [`Convention::Continuous`].
    #[serde(default = "Convention::of_version_2")]
    pub convention: Convention,
    /// Whether a dyad stays at risk after its event. True by default.
    #[serde(default = "yes")]
    pub repeats: bool,
    /// When actors are not at risk, since a model reads an attribute that they lack.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) absences: Vec<Absence>,
}

fn yes() -> bool {
    true
}

impl Default for HistoryOptions {
    fn default() -> Self {
        Self {
            model: Model::Tie,
            directed: true,
            ordinal: false,
            actors: None,
            riskset: RiskSetKind::Full,
            manual_riskset: None,
            extend_riskset_by_type: false,
            origin: None,
            end: None,
            pauses: None,
            resolution: None,
            epoch: None,
            zone: None,
            overlap: None,
            time_unit: TimeUnit::Auto,
            aggregate_time: 1,
            directed_end: false,
            type_exclusive: false,
            two_mode: false,
            senders: None,
            receivers: None,
            presence: None,
            convention: Convention::Continuous,
            repeats: true,
            absences: Vec::new(),
        }
    }
}

/// The time points so far.
#[derive(Clone, Copy)]
pub(crate) struct PastEvents<'a> {
    pub readings: &'a [f64],
    /// The first event of each, and then the number of events.
    pub starts: &'a [usize],
    pub events: &'a [Event],
    /// For each event, or for none.
    pub members: &'a [Members],
}
