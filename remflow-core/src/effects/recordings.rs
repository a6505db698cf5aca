//! Tracks that are recorded once, and serve both the time points and the nodes of their waits.
//!
//! The statistics at the time points show which terms move, and only then are the nodes known.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::call::Call;
use super::networks::Feed;
use super::notes::EventFilter;
use crate::design::{Expr, Leaf, Motion, RiskSets, Slicer, Steps};
use crate::support::{Control, Result, lock};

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

/// What an effect need not do again at the nodes.
#[derive(Debug, Default)]
pub(super) struct OfEffect {
    pub feeds: Vec<Arc<Feed>>,
    /// For each of its rules in turn, the recording if that can serve again.
    pub rules: VecDeque<Option<Recording>>,
}

/// Those of the effects of one model.
#[derive(Debug, Default)]
pub(crate) struct Recordings {
    effects: Mutex<Vec<(Source, OfEffect)>>,
    /// The pieces that some readings cut the waits into. Effects on one network share them.
    pieces: Mutex<Vec<(Vec<f64>, Arc<Steps>)>>,
}

impl Recordings {
    /// The nodes of the waits, if they are pieces that some effect has been recorded at. It forgets
    /// all pieces.
    pub fn take_nodes(&self, motion: &Motion) -> Option<Arc<Steps>> {
        let (_, pieces) = lock(&self.pieces).drain(..).find(|it| it.0 == motion.cuts)?;
        (motion.ages.is_empty() && motion.drift.is_none()).then_some(pieces)
    }

    /// The `risk_sets` of the time points, with each wait cut at these rising readings.
    pub(super) fn cut(
        &self,
        risk_sets: &RiskSets,
        cuts: &[f64],
        control: &Control,
    ) -> Result<RiskSets> {
        let RiskSets { history, points, kind, .. } = risk_sets;
        let mut pieces = lock(&self.pieces).iter().find(|it| it.0 == cuts).map(|it| it.1.clone());
        if pieces.is_none() && !cuts.is_empty() {
            let motion = Motion { cuts: cuts.to_vec(), ..Motion::default() };
            let steps = Arc::new(Steps::of_waits(history, points.clone(), &motion, 0.0, control)?);
            lock(&self.pieces).push((motion.cuts, steps.clone()));
            pieces = Some(steps);
        }
        Ok(RiskSets::new(history, points.clone(), kind.clone(), pieces))
    }

    pub(super) fn keep(&self, source: Source, own: OfEffect) {
        lock(&self.effects).push((source, own));
    }

    /// Each is given once, so that its memory is free during a fit.
    pub(super) fn take(&self, source: &Source) -> OfEffect {
        let mut all = lock(&self.effects);
        all.iter()
            .position(|it| it.0 == *source)
            .map(|at| all.swap_remove(at).1)
            .unwrap_or_default()
    }
}
