//! Values of cells that no tape holds. They are worked out from the past, for the rows that are
//! asked for, which only a sample can afford and only a [`Reader`](super::reader::Reader) does.

use std::sync::Arc;

use crate::data::Dyad;

/// One thread's view of the past.
pub(crate) trait Lookup: Send {
    /// Moves to any step. Going back starts from the beginning.
    fn seek(&mut self, step: usize);

    fn value(&self, dyad: Dyad) -> f64;
}

#[derive(Clone)]
pub(crate) struct LookupSource {
    pub open: Arc<dyn Fn() -> Box<dyn Lookup> + Send + Sync>,
    pub may_be_negative: bool,
}

impl std::fmt::Debug for LookupSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("OnRequest")
    }
}

impl std::fmt::Debug for dyn Lookup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Lookup")
    }
}
