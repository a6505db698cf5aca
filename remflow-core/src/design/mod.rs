//! The design: all that a likelihood needs and that does not depend on the coefficients.
//!
//! An effect yields an [`Expr`] over *tracks*, which record what changes at each time point.
//! [`TapeColumns`] merges the tracks into a [`Tape`] and can read any row from it. A [`RowBlock`] splits
//! the expressions into sender, receiver and cell *features* for the fast evaluators.

mod block;
mod both_sides;
mod changed_features;
mod changed_owners;
mod class_changes;
mod column_info;
mod diagonal;
mod dirty_set;
mod expr;
mod feature_cursor;
mod features;
mod groups;
mod hubs;
mod intercepts;
mod interval_arithmetic;
mod lookup;
mod mask;
mod model;
mod motion;
mod nonzero;
mod observed;
mod origins;
mod pair_arguments;
mod pair_groups;
mod pair_order;
mod pair_values;
mod pairs;
mod program;
mod quadrature;
mod raw_values;
mod reader;
mod rows;
mod scaled_features;
mod sequences;
mod sets;
mod slicer;
mod smooth_runs;
mod split;
mod step;
mod steps;
mod tape;
mod tape_columns;
mod track;
mod units;
mod workload;

pub use block::{Role, RowBlock};
pub(crate) use both_sides::BothSides;
pub(crate) use changed_features::ChangedFeatures;
pub(crate) use changed_owners::ChangedOwners;
pub(crate) use class_changes::{BACKGROUND, ClassChange, ClassChanges, ClassLog};
pub use column_info::{ColumnFactor, ColumnInfo, ColumnKind};
pub(crate) use dirty_set::DirtySet;
pub use expr::{Binary, Unary};
pub(crate) use expr::{Expr, Node, PerActor};
pub(crate) use feature_cursor::FeatureCursor;
pub use groups::{Factor, Group};
pub(crate) use groups::{GroupAttribute, Levels, RowIdentity};
pub(crate) use intercepts::{InterceptTerm, Intercepts};
pub(crate) use interval_arithmetic::{Ends, IntervalArithmetic};
pub(crate) use lookup::{Lookup, LookupSource};
pub(crate) use mask::{ABSENT, LogCount, NOT_AT_RISK};
pub use model::Design;
pub(crate) use model::RowSource;
pub(crate) use motion::{Grid, Motion};
pub(crate) use nonzero::Nonzero;
pub(crate) use observed::Observed;
pub(crate) use pair_arguments::PairArguments;
pub(crate) use pair_groups::PairGroup;
pub(crate) use pair_order::PairOrder;
pub(crate) use pair_values::PairValues;
pub(crate) use pairs::{PairSweep, Pairs, STILL_SHARE};
pub(crate) use program::{BATCH, Leaves, Machine};
pub use program::{Input, Instruction, Program};
pub(crate) use quadrature::Smoothness;
pub(crate) use raw_values::{NO_CELL, RawValues, TapeValues, Values};
pub(crate) use reader::Reader;
pub(crate) use rows::{
    Candidates, DurationRows, DyadRows, GuidedStep, ReceiverRows, RiskSets, RowKind, SenderRows,
    StoredRows, fill, pad,
};
pub use rows::{Part, RowCursor, Rows, Scope};
pub(crate) use scaled_features::ScaledFeatures;
pub(crate) use sequences::Sequences;
pub use sets::SetCounts;
pub(crate) use sets::{
    Choice, DyadValues, Guide, PastSource, Present, Proposal, SetColumns, SetCursor, SetLookup,
    SetProgram, SetReader, SetRows, SetValue, SetsNow, WeightedSets,
};
pub(crate) use slicer::Slicer;
pub(crate) use smooth_runs::SmoothRun;
pub(crate) use split::Split;
pub use step::Step;
pub(crate) use steps::Steps;
pub use tape::{Change, Changes, Tape};
pub(crate) use tape_columns::TapeColumns;
pub(crate) use track::{ActorKeys, DyadKeys, Keys, Leaf, Recorder};
pub(crate) use units::Units;
pub(crate) use workload::{FEWEST_REVISITED, Load};
