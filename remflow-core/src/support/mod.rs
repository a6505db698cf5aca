//! What every block needs and that knows nothing of events: errors, limits, threads and options.
pub mod control;
pub mod error;
pub(crate) mod floats;
pub(crate) mod intervals;
pub mod limits;
pub(crate) mod option_enum;
