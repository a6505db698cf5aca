//! The statistics of a model: a lazy array of time points by rows by columns.

mod arrays;
mod build;
mod during;
mod groups;
mod instant_ends;
mod intervals;
mod long_form;
mod meaning;
mod missing;
mod names;
mod nodes;
mod offset;
mod pick;
mod provenance;
mod remarks;
mod sample;
mod sequences;
mod sets;
mod smooths;
mod specification;
mod standardise;
mod trim;
mod view;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use crate::data::Covariates;
use crate::design::{Design, Reader, TapeColumns};
use crate::effects::{Missing, Network, Recordings, Setup};
use crate::formula::Memory;
use crate::support::{Control, Result, Warning};

pub use arrays::Arrays;
pub use instant_ends::InstantEnds;
pub use long_form::LongForm;
pub(crate) use names::are_alike;
pub(crate) use offset::Shift;
pub(crate) use provenance::Provenance;
pub use sample::Sampling;
pub(crate) use smooths::{SmoothColumns, TermColumns};
pub(crate) use specification::{BuiltColumns, ModelSpec};
pub(crate) use standardise::scale;

/// What applies to all effects of a formula.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StatisticsOptions {
    /// How long events count, for the effects without a memory of their own.
    pub memory: Memory,
    /// Further intervals after that of `memory`. An effect then has a column for each.
    #[serde(skip)]
    pub later_intervals: Vec<Memory>,
    /// The networks that effects can name in `network=`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub networks: BTreeMap<String, Network>,
    /// What becomes of an actor whose attribute is missing. By default that is an error.
    #[serde(default)]
    pub missing: Missing,
    /// The first time point to score, counted from 1. By default 2; earlier ones are only past.
    pub first: usize,
    /// The last time point to score. By default the last of all.
    pub last: Option<usize>,
    /// Keep only a sample of each risk set.
    pub sampling: Option<Sampling>,
    /// Without `sampling`, how sets are drawn for the events of a hyperevent model that can be neither
    /// summed nor listed. By default 100 guided draws with the seed 0.
    #[serde(default = "usual_set_sampling")]
    pub set_sampling: Sampling,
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

fn usual_set_sampling() -> Sampling {
    Sampling::guided(100, 0)
}

impl Default for StatisticsOptions {
    fn default() -> Self {
        Self {
            memory: Memory::Full,
            later_intervals: Vec::new(),
            networks: BTreeMap::new(),
            missing: Missing::Error,
            first: 2,
            last: None,
            sampling: None,
            set_sampling: usual_set_sampling(),
            attr_actors: None,
            attr_dyads: None,
            attr_events: None,
            attr_clock: None,
            psi_start: 1.0,
            psi_end: 1.0,
        }
    }
}

impl StatisticsOptions {
    fn setup<'a>(
        &'a self,
        half_lives: &'a BTreeMap<String, f64>,
        recordings: &'a Recordings,
        control: &'a Control,
    ) -> Setup<'a> {
        Setup {
            memory: self.memory,
            tables: self.tables(),
            networks: &self.networks,
            missing: self.missing,
            is_sampled: self.sampling.is_some(),
            half_lives,
            is_forecast: false,
            takes_negative_paths: false,
            recordings,
            control,
        }
    }

    /// The shared tables, each with the argument of the effects that it stands in for.
    fn tables(&self) -> [(&'static str, Option<&Covariates>); 4] {
        [
            ("attr_actors", &self.attr_actors),
            ("attr_dyads", &self.attr_dyads),
            ("event_attr", &self.attr_events),
            ("table", &self.attr_clock),
        ]
        .map(|(argument, table)| (argument, table.as_ref()))
    }
}

/// The statistics of every row at risk at every selected time point: a [`Design`], whose methods
/// they have, and what it was made from. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Statistics(Arc<StatisticsContent>);

#[derive(Debug)]
struct StatisticsContent {
    design: Design,
    provenance: Provenance,
    /// The statistics of each sequence, if the design is made of theirs.
    members: Vec<Statistics>,
    warnings: Vec<Warning>,
    /// The statistics that also have the offsets, if an estimator sees these without them.
    whole: Option<Statistics>,
    /// The same at the nodes of the waiting times, once that is needed, unless they are the same.
    split: Mutex<Option<Option<Statistics>>>,
    /// What those need not record again, if these are just as their one specification gave them.
    recordings: Option<Recordings>,
    instant_ends: OnceLock<Option<InstantEnds>>,
    /// Where the latest view stopped, so that reading in order plays the tape once.
    view: Mutex<Option<Reader>>,
}

impl std::ops::Deref for Statistics {
    type Target = Design;

    fn deref(&self) -> &Design {
        &self.0.design
    }
}

impl Statistics {
    fn assemble(design: Design, provenance: Provenance) -> Self {
        let (members, warnings, view, split, recordings, instant_ends) = Default::default();
        Self(Arc::new(StatisticsContent {
            design,
            provenance,
            members,
            warnings,
            whole: None,
            split,
            recordings,
            instant_ends,
            view,
        }))
    }

    /// The same columns with other values.
    fn with_values(&self, values: TapeColumns, provenance: Provenance) -> Result<Self> {
        Ok(Self::assemble(Design::of_tape(self.columns().to_vec(), values)?, provenance))
    }

    /// Changes statistics that have just been assembled.
    fn with(mut self, change: impl FnOnce(&mut StatisticsContent)) -> Self {
        change(Arc::get_mut(&mut self.0).expect("they are new"));
        self
    }

    /// What the caller should know about how the formula and its tables were read.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }
}
