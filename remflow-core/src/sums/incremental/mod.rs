//! The incremental evaluator: running sums, updated with what each event changes.
//!
//! A changed cell swaps its term; a changed actor visits its cells once, or those that differ from
//! its latest visit.
//!
//! Adding and subtracting loses digits when a sum falls far below an earlier value. The sums are
//! then rebuilt. If that does not help, or is needed too often, the evaluator declines the step.

mod actors;
mod changes;
mod first_order;
mod hubs;
mod lists;
mod pair_values;
mod pairs;
mod records;
mod sums;
mod terms;
#[cfg(test)]
mod tests;
mod visits;

use std::sync::Arc;

use super::feature_sums::FeatureSums;
use super::moments::Moments;
use crate::design::{FEWEST_REVISITED, RowBlock};
use crate::math::{Isa, Order};
use changes::{ChangeSource, source};
use sums::RunningSums;

/// A guarded variance may be this many times smaller than the squares that went into it.
const MOST_VARIANCE_CANCELLATION: f64 = 1e4;

/// A rebuild takes about as long as this many steps of the sweep.
const REBUILD_STEPS: i64 = 25;

pub(super) struct Incremental {
    /// It takes effect with the next [`begin`](Self::begin).
    pub order: Order,
    block: Arc<RowBlock>,
    beta: Vec<f64>,
    coefficients: Vec<f64>,
    anchors: Vec<f64>,
    source: Box<dyn ChangeSource>,
    sums: RunningSums,
    /// The step that the sums stand at, unless they are void.
    step: Option<usize>,
    /// Steps that have been spared a sweep, less the cost of rebuilds.
    credit: i64,
    variance: Option<VarianceGuard>,
}

/// Since the last rebuild: the largest mean square, and how much of it the variance may lose.
struct VarianceGuard {
    moments: Moments,
    peak: f64,
    tolerated: f64,
}

impl Incremental {
    pub fn new(block: &Arc<RowBlock>, isa: Isa) -> Self {
        Self::remembering(block, block.workload.revisit_share.map(|_| FEWEST_REVISITED), isa)
    }

    /// Actors with at least `fewest_cells` remember their visits, if that is given.
    fn remembering(block: &Arc<RowBlock>, fewest_cells: Option<usize>, isa: Isa) -> Self {
        let source = source(block, isa);
        Self {
            order: Order::Information,
            block: block.clone(),
            beta: Vec::new(),
            coefficients: Vec::new(),
            anchors: Vec::new(),
            sums: RunningSums::new(block, source.classes(), fewest_cells, isa),
            source,
            step: None,
            credit: 0,
            variance: None,
        }
    }

    pub fn guard_variance(&mut self) {
        let moments = Moments::new(self.block.offsets(0).len());
        self.variance = Some(VarianceGuard { moments, peak: 0.0, tolerated: 0.0 });
    }

    pub fn begin(&mut self, beta: &[f64]) {
        beta.clone_into(&mut self.beta);
        self.coefficients = self.block.coefficients(beta);
        (self.step, self.credit) = (None, 4 * REBUILD_STEPS);
    }

    /// Moves on to `step` if the sums stand at the one before, and it changes no feature.
    #[inline]
    pub fn skip(&mut self, step: usize) -> bool {
        let is_still = self.block.workload.loads[step].is_still()
            && self.step.is_some_and(|it| it + 1 == step);
        if is_still {
            (self.step, self.credit) = (Some(step), self.credit + 1);
        }
        is_still
    }

    /// Returns false if the sums of `step` cannot be had accurately and cheaply this way. `out`
    /// must be as the call before left it.
    pub fn sum(&mut self, step: usize, out: &mut FeatureSums) -> bool {
        if self.skip(step) {
            out.locate(step, &self.anchors, 0.0);
            return true;
        }
        let follows = self.step.replace(step).is_some_and(|previous| previous + 1 == step);
        let load = self.block.workload.loads[step];
        self.block.prefetch_origins(step + 1);
        self.sums.seek(step);
        let is_upheaval =
            load.updates + 4.0 * load.actors > load.live + 2.0 * self.block.actors() as f32;
        if follows && !is_upheaval {
            self.source.advance(step, &mut self.sums);
            self.credit += 1;
            if self.read(step, out) && self.keeps_variance(out, false) {
                return true;
            }
            if self.credit < REBUILD_STEPS {
                self.step = None;
                return false;
            }
            self.credit -= REBUILD_STEPS;
        }
        self.rebuild(step);
        let is_sound = self.read(step, out) && self.keeps_variance(out, true);
        self.step = is_sound.then_some(step);
        is_sound
    }

    fn rebuild(&mut self, step: usize) {
        self.block.anchors(step).clone_into(&mut self.anchors);
        self.sums.clear(self.order, &self.coefficients, &self.anchors);
        self.source.rebuild(step, &mut self.sums);
    }

    fn read(&mut self, step: usize, out: &mut FeatureSums) -> bool {
        out.locate(step, &self.anchors, 0.0);
        self.sums.read(&mut out.values)
    }

    fn keeps_variance(&mut self, sums: &FeatureSums, is_rebuilt: bool) -> bool {
        let Some(guard) = &mut self.variance else { return true };
        sums.moments(&self.beta, &mut guard.moments);
        let (square, variance) = (guard.moments.squares[0], guard.moments.covariance[0]);
        if is_rebuilt {
            // What a fresh sum loses cannot be won back by rebuilding.
            let unavoidable = if variance > 0.0 { square / variance } else { 0.0 };
            guard.peak = square;
            guard.tolerated = MOST_VARIANCE_CANCELLATION.max(10.0 * unavoidable);
        }
        guard.peak = guard.peak.max(square);
        is_rebuilt || guard.peak <= guard.tolerated * variance
    }
}
