//! The user's events and attributes, checked and sorted. They may use `support` and `math`.
mod covariates;
mod history;
pub mod input;
#[cfg(feature = "polars")]
mod polars;

pub use covariates::{Covariates, Table, Variable};
pub(crate) use history::{
    Absence, Closures, Moment, PastEvents, Rounding, Side, When, first_dyad, gathered, lookalikes,
    pairs_of,
};
pub use history::{
    Audit, Convention, Dyad, Ends, Epoch, Event, Events, History, HistoryOptions, Labels,
    ManualRiskSet, Members, Model, Origin, Pauses, Presence, Process, Resolution, RiskSet,
    RiskSetKind, Row, Source, Stays, Time, TimeUnit, Times,
};
