//! What every layer needs and that knows nothing of events: errors, limits, threads and options.
mod control;
mod error;
pub(crate) mod floats;
mod intervals;
pub mod limits;
mod option_enum;
mod present_keys;

pub use control::{Control, Progress};
pub(crate) use control::{cut_evenly, lock, map_chunks, map_jobs, random_stream, worker_count};
pub use error::{Error, Result, Warning, WarningKind};
pub(crate) use error::{counted, listed, quoted, refuse, unknown};
pub(crate) use intervals::{Interval, Intervals, KeyRanks};
pub(crate) use option_enum::option_enum;
pub(crate) use present_keys::{PresentKeys, RankedIntervals};
