//! Tracks that are recorded once, and serve both the time points and the nodes of their waits.
//!
//! The statistics at the time points show which terms move, and only then are the nodes known.

use std::sync::Mutex;

use super::call::Call;
use super::notes::EventFilter;
use crate::design::{Expr, Leaf, RiskSets, Slicer};
use crate::support::lock;

/// What one rule has recorded, at the steps of `risk_sets`. It stands still during each of those.
#[derive(Debug)]
pub(super) struct Recording {
    pub risk_sets: RiskSets,
    pub leaf: Leaf,
    pub series: Expr,
}

impl Recording {
    /// Its track and its series at the steps of other risk sets with the same waits.
    pub fn at(&self, other: &RiskSets) -> (Leaf, Expr) {
        if self.risk_sets.steps() == other.steps() {
            return (self.leaf.clone(), self.series.clone());
        }
        let steps = self.risk_sets.steps_around(other);
        (self.leaf.at_steps(&steps), Slicer::new(steps).slice(&self.series))
    }
}

/// All that the values of an effect depend on, within one model.
#[derive(Debug, PartialEq)]
pub(super) struct Source {
    pub call: Call,
    pub kind: Option<u32>,
    pub filter: EventFilter,
    pub is_sampled: bool,
}

/// For each rule of an effect in turn, its recording if that can serve again.
pub(super) type OfEffect = Vec<Option<Recording>>;

/// Those of the effects of one model.
#[derive(Debug, Default)]
pub(crate) struct Recordings(Mutex<Vec<(Source, OfEffect)>>);

impl Recordings {
    pub(super) fn keep(&self, source: Source, recordings: OfEffect) {
        lock(&self.0).push((source, recordings));
    }

    /// Each is given once, so that its memory is free during a fit.
    pub(super) fn take(&self, source: &Source) -> OfEffect {
        let mut all = lock(&self.0);
        all.iter()
            .position(|it| it.0 == *source)
            .map(|at| all.swap_remove(at).1)
            .unwrap_or_default()
    }
}
