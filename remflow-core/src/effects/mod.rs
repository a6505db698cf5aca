//! The effects: one file for each, or for each family that shares a formula.
//!
//! An effect says what changes when an event happens, through a [`Context`], and returns an
//! expression over the recorded values. Memory, types, transforms, standardisation, interactions
//! and every evaluator then work without knowing it.

mod algebra;
mod attributes;
mod basis;
mod call;
mod context;
mod lasting_counts;
mod levels;
mod library;
mod memory;
mod missing;
mod motion;
mod networks;
mod notes;
mod on_demand;
mod parameter;
mod past;
mod past_sets;
mod past_subsets;
mod record;
mod recordings;

use itertools::Itertools;

use crate::design::Expr;
use crate::formula::Family;
use crate::support::Result;

pub(crate) use basis::{Axis, Basis};
pub(crate) use call::Call;
pub(crate) use context::{Context, Operands, Setup};
pub(crate) use lasting_counts::{Counted, lasting_count};
pub(crate) use library::Cycle;
pub use library::EFFECTS;
pub use missing::Missing;

pub use networks::{Network, NetworkWeight};
pub(crate) use notes::{EventFilter, LiveEffect, Notes, Standard};
pub use parameter::{Parameter, ParameterKind};
pub(crate) use recordings::Recordings;

/// An entry of the registry, [`EFFECTS`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Effect {
    /// Its name in formulas.
    pub name: &'static str,
    /// What it measures, in a sentence.
    pub summary: &'static str,
    /// Its value on the row (i, j), in the notation of the manual.
    pub value: &'static str,
    /// The publication or the program whose definition it follows, if any.
    pub source: Option<&'static str>,
    /// What it reads, which settles the options that it takes.
    pub family: Family,
    /// Whether it applies to directed histories.
    pub directed: bool,
    /// Whether it applies to undirected histories.
    pub undirected: bool,
    /// Whether it applies to the sender step of an actor model alone.
    pub senders_only: bool,
    /// Whether it needs an actor in both roles, which a two-mode history lacks.
    pub one_mode_only: bool,
    /// Whether it is the same on all rows, so that in ordinal time it only enters products.
    pub cancels: bool,
    /// Whether it takes `scaling="std"`.
    pub standardises: bool,
    /// Its value under `scaling="prop"`, if it takes that.
    pub proportion: Option<&'static str>,
    /// What to write instead, if the name is deprecated.
    pub replacement: Option<&'static str>,
    /// Whether its coefficient is 1, and not estimated.
    pub is_offset: bool,
    /// Whether its value is that of a whole set of actors, in a model of hyperevents.
    pub is_of_sets: bool,
    /// Whether it sees only which ties are positive, as others do under `unique=TRUE`.
    is_of_ties: bool,
    /// Whether it is the age of an event, which an expression treats apart.
    is_age: bool,
    /// How many ties a path of it has.
    legs: usize,
    /// Its arguments before those of its family.
    own: &'static [Parameter],
    build: fn(&Context) -> Result<Built>,
}

impl Effect {
    /// An effect for all histories. Only those that count events take `scaling="std"` by default.
    const fn new(
        family: Family,
        name: &'static str,
        summary: &'static str,
        value: &'static str,
        build: fn(&Context) -> Result<Built>,
    ) -> Self {
        let standardises = matches!(family, Family::Counts | Family::Active);
        let (proportion, replacement) = (None, None);
        Self {
            name,
            summary,
            value,
            source: None,
            family,
            directed: true,
            undirected: true,
            senders_only: false,
            one_mode_only: false,
            cancels: false,
            standardises,
            proportion,
            replacement,
            is_offset: false,
            is_of_sets: false,
            is_of_ties: false,
            is_age: false,
            legs: 1,
            own: &[],
            build,
        }
    }

    const fn defined_by(self, source: &'static str) -> Self {
        Self { source: Some(source), ..self }
    }

    const fn directed_only(self) -> Self {
        Self { undirected: false, ..self }
    }

    const fn undirected_only(self) -> Self {
        Self { directed: false, ..self }
    }

    const fn senders_only(self) -> Self {
        Self { senders_only: true, ..self.directed_only() }
    }

    const fn one_mode_only(self) -> Self {
        Self { one_mode_only: true, ..self.directed_only() }
    }

    const fn cancelling_in_ordinal_time(self) -> Self {
        Self { cancels: true, ..self }
    }

    const fn of_sets(self) -> Self {
        Self { is_of_sets: true, standardises: false, ..self }
    }

    /// Whether it counts past events as sets, which no network of dyads has.
    fn reads_whole_events(&self) -> bool {
        self.is_of_sets && self.family == Family::Counts && self.legs == 1
    }

    const fn of_ties(self) -> Self {
        Self { is_of_ties: true, ..self }
    }

    const fn giving_an_age(self) -> Self {
        Self { is_age: true, ..self }
    }

    const fn with_legs(self, legs: usize) -> Self {
        Self { legs, ..self }
    }

    const fn with_std(self) -> Self {
        Self { standardises: true, ..self }
    }

    const fn with_proportion(self, value: &'static str) -> Self {
        Self { proportion: Some(value), ..self }
    }

    const fn taking(self, own: &'static [Parameter]) -> Self {
        Self { own, ..self }
    }

    const fn replaced_by(self, replacement: &'static str) -> Self {
        Self { replacement: Some(replacement), ..self }
    }

    /// All of its arguments, the positional ones first and in order.
    pub fn parameters(&self) -> Vec<Parameter> {
        let shared: &[Parameter] = match self.family {
            Family::Counts => &[
                Parameter::SCALING,
                Parameter::CONSIDER_TYPE,
                Parameter::TRANSFORM,
                Parameter::MEMORY,
                Parameter::MEMORY_VALUE,
                Parameter::NETWORK,
            ],
            Family::Active => &[Parameter::SCALING, Parameter::CONSIDER_TYPE, Parameter::TRANSFORM],
            Family::Order => &[Parameter::CONSIDER_TYPE],
            Family::Covariate | Family::Algebra => &[],
        };
        let last = [Parameter::OVER, Parameter::NAME];
        let is_of_dyads = !(self.is_of_sets || self.cancels || self.senders_only || self.is_age);
        let applies = |it: &Parameter| match it.name {
            "over" => is_of_dyads && self.family != Family::Active,
            "network" => !self.reads_whole_events(),
            "scaling" => !self.is_of_sets,
            _ => true,
        };
        let all = [self.own, shared, &last].concat().into_iter().filter(applies);
        all.unique_by(|it| it.name).sorted_by_key(|it| !it.positional).collect()
    }
}

impl PartialEq for Effect {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// What an effect yields.
pub(crate) enum Built {
    /// Statistics that are the same whatever the row's type, each with a suffix for its name.
    Shared(Vec<(String, Expr)>),
    /// The same with an expression for each type of row.
    ByBlock(Vec<(String, Vec<Expr>)>),
}

impl From<Expr> for Built {
    fn from(expr: Expr) -> Self {
        Self::Shared(vec![(String::new(), expr)])
    }
}

impl Built {
    /// Changes each statistic that all types share.
    pub fn try_map(self, mut change: impl FnMut(Expr) -> Result<Expr>) -> Result<Self> {
        let Self::Shared(named) = self else { return Ok(self) };
        named
            .into_iter()
            .map(|(suffix, expr)| Ok((suffix, change(expr)?)))
            .collect::<Result<_>>()
            .map(Self::Shared)
    }
}
