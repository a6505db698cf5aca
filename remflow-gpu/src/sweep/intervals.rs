//! Interpolation in time over intervals of a block's steps, as `intervals.cuh` reads it.

use std::ops::Range;

use rayon::prelude::*;
use remflow_core::design::{RowBlock, Tape};
use remflow_core::sums::Interpolants;

use crate::source::{BLOCK, NODES};

/// The floats of an interval: the steps of its nodes, two sets of weights for the tail of a
/// polynomial, and one for each step.
pub(super) const INTERVAL_FLOATS: usize = NODES * (3 + BLOCK);

/// The intervals from which the open shares are estimated.
const SAMPLED: usize = 8;

pub(super) struct Intervals {
    interpolants: Interpolants,
    steps: usize,
}

/// Shares of the actors and of the cells.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shares {
    pub actors: f64,
    pub cells: f64,
}

impl Intervals {
    pub fn new(row_block: &RowBlock) -> Self {
        Self { interpolants: Interpolants::new(row_block), steps: row_block.tape.steps }
    }

    pub fn count(&self) -> usize {
        self.steps.div_ceil(BLOCK)
    }

    fn steps(&self, interval: usize) -> Range<usize> {
        interval * BLOCK..self.steps.min((interval + 1) * BLOCK)
    }

    fn is_smooth(&self, interval: usize) -> bool {
        self.interpolants.cover(self.steps(interval))
    }

    /// The step whose anchors `step` takes. They must stand still where sums are interpolated.
    pub fn anchoring_step(&self, step: usize) -> usize {
        if self.is_smooth(step / BLOCK) { step / BLOCK * BLOCK } else { step }
    }

    /// About how many are visited at each step after the nodes.
    pub fn visited(&self, tape: &Tape) -> Shares {
        let smooth = Vec::from_iter((0..self.count()).filter(|&it| self.is_smooth(it)));
        let stride = smooth.len().div_ceil(SAMPLED).max(1);
        let sample = smooth.iter().skip(stride / 2).step_by(stride);
        let sample = Vec::from_iter(sample.map(|&it| visited_during(tape, self.steps(it))));
        let weight = smooth.len() as f64 / (self.count() * sample.len().max(1)) as f64;
        let mean = |share: fn(&Shares) -> f64| {
            1.0 - weight * sample.iter().map(|it| 1.0 - share(it)).sum::<f64>()
        };
        Shares { actors: mean(|it| it.actors), cells: mean(|it| it.cells) }
    }

    pub fn table(&self) -> Vec<f64> {
        let mut table = vec![0.0; self.count() * INTERVAL_FLOATS];
        table.par_chunks_mut(INTERVAL_FLOATS).enumerate().for_each(|(interval, own)| {
            let (nodes, rest) = own.split_at_mut(NODES);
            let (tail, weights) = rest.split_at_mut(2 * NODES);
            let Some(interpolant) = self.interpolants.over(self.steps(interval)) else {
                nodes.fill(self.steps(interval).start as f64);
                return tail.fill(f64::NAN);
            };
            nodes.copy_from_slice(&interpolant.steps.map(|step| step as f64));
            tail.copy_from_slice(interpolant.tail.as_flattened());
            for (step, by_node) in interpolant.weights.iter().enumerate() {
                (0..NODES).for_each(|node| weights[node * BLOCK + step] = by_node[node]);
            }
        });
        table
    }
}

/// The cells that change or have an end that does, and the ends of those cells. A change shortly
/// before the steps counts too, since what follows it is seldom smooth.
fn visited_during(tape: &Tape, steps: Range<usize>) -> Shares {
    let recent = steps.start.saturating_sub(BLOCK / 4) + 1..steps.end;
    let [actors, cells] = [&*tape.actors, &tape.cells].map(|changes| {
        let mut has_changed = vec![false; changes.owners];
        changes.during(recent.clone()).iter().for_each(|it| has_changed[it.owner as usize] = true);
        has_changed
    });
    let (mut is_read, mut open) = (actors.clone(), 0);
    for (dyad, has_changed) in tape.dyads.iter().zip(cells) {
        let ends = [dyad.sender, dyad.receiver].map(|actor| actor as usize);
        if has_changed || ends.iter().any(|&end| actors[end]) {
            ends.iter().for_each(|&end| is_read[end] = true);
            open += 1;
        }
    }
    let read = is_read.iter().filter(|&&it| it).count();
    Shares {
        actors: read as f64 / is_read.len() as f64,
        cells: f64::from(open) / tape.dyads.len().max(1) as f64,
    }
}
