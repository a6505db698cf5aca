//! The CPU's interpolation in time, as tables for a backend that does the sums itself.

use std::ops::Range;

use super::nodes::Nodes;
use crate::design::{RowBlock, SmoothRun};
use crate::math::LANES;

/// A polynomial through some steps of an interval.
#[doc(hidden)]
pub struct Interpolant {
    /// Its nodes, of which some may repeat.
    pub steps: [usize; LANES],
    /// The weights of the nodes in its two highest terms.
    pub tail: [[f64; LANES]; 2],
    /// For each step of the interval, the weights of the nodes in its value there.
    pub weights: Vec<[f64; LANES]>,
}

impl Interpolant {
    pub const NODES: usize = LANES;
    pub const TOLERANCE: f64 = super::nodes::TOLERANCE;
}

/// Where the rows of a block are smooth functions of time while their raw values stand still.
#[doc(hidden)]
pub struct Interpolants(Vec<SmoothRun>);

impl Interpolants {
    pub fn new(block: &RowBlock) -> Self {
        Self(match block.moves() {
            true => block.smooth_runs.clone(),
            false => vec![SmoothRun::still(0..block.tape.steps)],
        })
    }

    /// Whether [`over`](Self::over) gives one.
    pub fn cover(&self, steps: Range<usize>) -> bool {
        self.run(&steps).is_some()
    }

    pub fn over(&self, steps: Range<usize>) -> Option<Interpolant> {
        let (run, mut nodes) = (self.run(&steps)?, Nodes::default());
        nodes.choose(run, steps.clone());
        let strips = steps.clone().step_by(LANES).map(|first| first..steps.end.min(first + LANES));
        let weights = strips.flat_map(|strip| nodes.weights_of_steps(run, strip));
        let weights = weights.take(steps.len()).collect();
        Some(Interpolant { steps: nodes.steps, tail: nodes.tail, weights })
    }

    fn run(&self, steps: &Range<usize>) -> Option<&SmoothRun> {
        let run = self.0.get(self.0.partition_point(|run| run.steps.end < steps.end))?;
        (run.steps.start <= steps.start && steps.len() > LANES).then_some(run)
    }
}
