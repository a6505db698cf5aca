//! Sets of actors as rows. Each event is a step, whose rows are all sets of its size.

mod choice;
mod co_receivers;
mod columns;
mod guide;
mod reader;
mod rows;
mod value;

pub(crate) use choice::{Choice, Proposal, WeightedSets};
pub(crate) use columns::{Present, SetColumns, SetCursor};
pub(crate) use guide::Guide;
pub(crate) use reader::{DyadValues, SetProgram, SetReader, SetsNow};
pub use rows::SetCounts;
pub(crate) use rows::SetRows;
pub(crate) use value::{PastSource, SetLookup, SetValue};
