//! The design: all that a likelihood needs and that does not depend on the coefficients.
//!
//! An effect yields an [`Expr`] over *tracks*, which record what changes at each time point.
//! [`Columns`] merges the tracks into a [`Tape`] and can read any row from it. A [`Layer`] splits
//! the expressions into sender, receiver and cell *features* for the fast evaluators.

mod columns;
mod counts;
mod drift;
mod expr;
mod frame;
mod layer;
mod marks;
mod motion;
mod probe;
mod program;
mod quadrature;
mod reader;
mod renewals;
mod request;
mod script;
mod shape;
mod slicer;
mod spells;
mod steps;
mod tape;
mod track;
mod workload;

pub(crate) use columns::Columns;
pub(crate) use counts::ABSENT;
pub(crate) use drift::Stretch;
pub use expr::{Binary, Unary};
pub(crate) use expr::{Expr, Node, PerActor};
pub(crate) use frame::{Frame, Population};
pub use layer::{Layer, Role, Scope};
pub(crate) use marks::Marks;
pub(crate) use motion::Motion;
pub(crate) use probe::Probe;
pub(crate) use program::{BATCH, Leaves, Machine};
pub use program::{Input, Instruction, Program};
pub(crate) use quadrature::Smoothness;
pub(crate) use reader::Reader;
pub(crate) use renewals::Renewals;
pub(crate) use request::{Lookup, OnRequest};
pub(crate) use script::{BACKGROUND, Cue, Script};
pub(crate) use shape::Shape;
pub(crate) use slicer::Slicer;
pub(crate) use spells::Spells;
pub(crate) use steps::Steps;
pub use tape::Changes;
pub(crate) use tape::Values;
pub(crate) use track::{Actors, Dyads, Keys, Leaf, Recorder};
pub(crate) use workload::Load;
