//! The user's events and attributes, checked and sorted. They may use `support` and `math`.
pub mod covariates;
pub mod history;
pub mod input;
#[cfg(feature = "polars")]
mod polars;
