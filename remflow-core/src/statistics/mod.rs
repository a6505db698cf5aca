//! The statistics of a model: a lazy array of time points by rows by columns.

mod arrays;
mod build;
mod during;
mod instant_ends;
mod meaning;
mod names;
mod nodes;
mod offset;
mod pick;
mod provenance;
mod remarks;
mod sample;
mod sequences;
mod specification;
mod standardise;
mod trim;
mod view;

use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use crate::data::covariates::Covariates;
use crate::data::history::{History, Process};
use crate::design::{Observed, RowBlock, RowKind, StoredRows, TapeColumns};
use crate::formula::Memory;
use crate::support::error::{Result, Warning};
use crate::support::option_enum::option_enum;
use sequences::Sequences;

pub use arrays::Arrays;
pub use instant_ends::InstantEnds;
pub(crate) use meaning::ColumnTerms;
pub(crate) use names::are_alike;
pub(crate) use offset::Shift;
pub(crate) use provenance::Provenance;
pub use sample::Sampling;
pub(crate) use specification::{BuiltColumns, ModelSpec};
pub(crate) use standardise::scale;
pub use view::Step;

/// The name of the column of ones.
pub(crate) const BASELINE: &str = "baseline";

option_enum! {
    /// Which likelihood some statistics belong to.
    pub enum Part for "part" {
        /// A tie-oriented model. The rows are dyads.
        Tie = "tie",
        /// The first step of an actor model. The rows are the actors who may send.
        Sender = "sender",
        /// Its second step. Each event is a step, whose rows are its sender's receivers.
        Receiver = "receiver",
        /// The dyads that can start an event, and then the events that can end.
        Duration = "duration",
    }
}

impl Part {
    fn is_ordinal(self, history: &History) -> bool {
        history.is_ordinal() || self == Self::Receiver
    }

    /// Whether the name is that of an intercept. No effect's column has such a name.
    fn is_baseline(self, name: &str) -> bool {
        let suffixes =
            if self == Self::Duration { &Process::BOTH.map(Process::suffix)[..] } else { &[""] };
        name.strip_prefix(BASELINE).is_some_and(|suffix| suffixes.contains(&suffix))
    }
}

/// What applies to all effects of a formula.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StatisticsOptions {
    /// How long events count, for the effects without a memory of their own.
    pub memory: Memory,
    /// The first time point to score, counted from 1. By default 2; earlier ones are only past.
    pub first: usize,
    /// The last time point to score. By default the last of all.
    pub last: Option<usize>,
    /// Keep only a sample of each risk set.
    pub sampling: Option<Sampling>,
    /// The table for effects on actors' attributes that have none of their own.
    pub attr_actors: Option<Covariates>,
    /// The same for `dyad`.
    pub attr_dyads: Option<Covariates>,
    /// The same for `event`.
    pub attr_events: Option<Covariates>,
    /// The same for `clock`.
    pub attr_clock: Option<Covariates>,
    /// In a duration model, an ended event counts in the effects on starts with its weight times
    /// (length + 1) to this power. 1 by default.
    pub psi_start: f64,
    /// The same for the effects on ends.
    pub psi_end: f64,
}

impl Default for StatisticsOptions {
    fn default() -> Self {
        Self {
            memory: Memory::Full,
            first: 2,
            last: None,
            sampling: None,
            attr_actors: None,
            attr_dyads: None,
            attr_events: None,
            attr_clock: None,
            psi_start: 1.0,
            psi_end: 1.0,
        }
    }
}

/// The statistics of every row at risk at every selected time point. Cloning is cheap.
///
/// Only what changes from one time point to the next is stored. A *step* counts the selected
/// time points from 0, or for [`Part::Receiver`] their events.
#[derive(Debug, Clone)]
pub struct Statistics(pub(crate) Arc<StatisticsContent>);

#[derive(Debug)]
pub(crate) struct StatisticsContent {
    history: History,
    part: Part,
    names: Vec<String>,
    baselines: Vec<usize>,
    pub(crate) source: RowSource,
    provenance: Provenance,
    /// The same at the nodes of the waiting times, once that is needed, unless they are the same.
    split: OnceLock<Option<Statistics>>,
    instant_ends: OnceLock<Option<InstantEnds>>,
    observed: Observed,
    warnings: Vec<Warning>,
    /// Built by the first fit and shared by all later ones.
    blocks: OnceLock<Option<Vec<Arc<RowBlock>>>>,
    /// Where the latest view stopped, so that reading in order plays the tape once.
    view: Mutex<Option<crate::design::Reader>>,
}

#[derive(Debug)]
pub(crate) enum RowSource {
    Design(TapeColumns),
    Stored(StoredRows),
    Sequences(Sequences),
}

/// All that describes the columns, and not their values.
pub(crate) struct Heading {
    part: Part,
    pub names: Vec<String>,
    pub baselines: Vec<usize>,
    pub warnings: Vec<Warning>,
}

impl Statistics {
    fn assemble(
        history: &History,
        heading: Heading,
        source: RowSource,
        observed: Observed,
        provenance: Provenance,
    ) -> Self {
        let (Heading { part, names, baselines, warnings }, (blocks, view, split, instant_ends)) =
            (heading, Default::default());
        let history = history.clone();
        Self(Arc::new(StatisticsContent {
            history,
            part,
            names,
            baselines,
            source,
            provenance,
            split,
            instant_ends,
            observed,
            warnings,
            blocks,
            view,
        }))
    }

    fn of_design(heading: Heading, columns: TapeColumns, provenance: Provenance) -> Result<Self> {
        let (history, observed) =
            (columns.risk_sets.history.clone(), Observed::of_design(&columns)?);
        Ok(Self::assemble(&history, heading, RowSource::Design(columns), observed, provenance))
    }

    /// Which likelihood they belong to.
    pub fn part(&self) -> Part {
        self.0.part
    }

    /// Whether their likelihood uses only the order of the events. That of receivers always does.
    pub fn is_ordinal(&self) -> bool {
        self.part().is_ordinal(self.history())
    }

    /// The history that they describe.
    pub fn history(&self) -> &History {
        &self.0.history
    }

    /// The name of each column; no two are equal. Coefficients come in this order.
    pub fn names(&self) -> &[String] {
        &self.0.names
    }

    /// The number of steps: the selected time points, or for [`Part::Receiver`] their events.
    pub fn time_points(&self) -> usize {
        self.0.observed.points.len()
    }

    /// What the caller should know about how the formula and its tables were read.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    /// The intercepts. A duration model has one for each process.
    pub(crate) fn baselines(&self) -> &[usize] {
        &self.0.baselines
    }

    /// The intercept that cancels when the rows of a risk set are compared. Of the two of a
    /// duration model only the difference shows, and in ordinal time it has only that.
    pub(crate) fn cancelling_baseline(&self) -> Option<usize> {
        let is_difference = self.is_ordinal() && self.baselines().len() == 1;
        self.baselines().first().copied().filter(|_| !is_difference)
    }

    /// The intercept that is 1 wherever statistic `k` has a value.
    pub(crate) fn baseline_of(&self, k: usize) -> Option<usize> {
        self.baselines()
            .iter()
            .copied()
            .find(|&baseline| self.process_of(baseline) == self.process_of(k))
    }

    /// The suffix is added last, so no name that the caller gives can pass for another process's.
    pub(crate) fn process_of(&self, k: usize) -> Option<Process> {
        let is_its = |process: &Process| self.names()[k].ends_with(process.suffix());
        Process::BOTH.into_iter().find(is_its).filter(|_| self.part() == Part::Duration)
    }

    pub(crate) fn columns(&self) -> Option<&TapeColumns> {
        match &self.0.source {
            RowSource::Design(columns) => Some(columns),
            _ => None,
        }
    }

    /// How many of a step's rows come before those of the end process.
    pub(crate) fn rows_before_ends(&self, step: usize) -> u64 {
        if let Some((own, step)) = self.pool().map(|pool| pool.at(step)) {
            return own.rows_before_ends(step);
        }
        if let Some(risk_sets) = self.columns().map(|it| &it.risk_sets)
            && let RowKind::Durations(durations) = &risk_sets.row_kind
        {
            return durations.row_counts(risk_sets.stage(step))[0];
        }
        match self.stored_ids(step).filter(|_| self.part() == Part::Duration) {
            Some(ids) => ids.partition_point(|&id| id < self.history().riskset().size()) as u64,
            None => self.rows_at(step),
        }
    }

    pub(crate) fn observed(&self) -> &Observed {
        &self.0.observed
    }

    pub(crate) fn is_stored(&self) -> bool {
        matches!(self.0.source, RowSource::Stored(_))
    }

    pub(crate) fn rows_at(&self, step: usize) -> u64 {
        match &self.0.source {
            RowSource::Design(columns) => columns.risk_sets.row_count(step),
            RowSource::Stored(stored) => stored.len(step) as u64,
            RowSource::Sequences(pool) => {
                let (own, step) = pool.at(step);
                own.rows_at(step)
            }
        }
    }

    pub(crate) fn most_rows(&self) -> u64 {
        (0..self.time_points()).map(|step| self.rows_at(step)).max().unwrap_or(0)
    }

    /// The number of rows that those of a step stand for.
    pub(crate) fn represented_rows(&self, step: usize) -> f64 {
        self.weights(step).map_or(self.rows_at(step) as f64, |weights| weights.iter().sum())
    }

    /// The design, unless only the dense evaluator applies.
    pub(crate) fn blocks(&self) -> Result<Option<&[Arc<RowBlock>]>> {
        let Some(columns) = self.columns() else { return Ok(None) };
        // Two threads may both build it. Holding a lock across rayon's work could deadlock.
        if self.0.blocks.get().is_none() {
            let _ = self.0.blocks.set(RowBlock::all(columns)?);
        }
        Ok(self.0.blocks.get().and_then(Option::as_deref))
    }

    /// The memory that the statistics take, with their design if it is built.
    #[doc(hidden)]
    pub fn bytes(&self) -> f64 {
        let blocks = self.0.blocks.get().into_iter().flatten().flatten();
        let source = match &self.0.source {
            RowSource::Design(columns) => {
                columns.bytes() + blocks.map(|block| block.own_bytes()).sum::<f64>()
            }
            RowSource::Stored(stored) => stored.bytes(),
            RowSource::Sequences(pool) => pool.members.iter().map(Self::bytes).sum(),
        };
        source + self.0.observed.bytes()
    }
}
