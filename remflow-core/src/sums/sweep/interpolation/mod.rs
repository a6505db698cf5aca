//! The sweep's fast path under decay and recency: a tree of intervals over time.
//!
//! During an interval, a row whose recorded values stand still is a smooth function of the clock.
//! Such rows are summed once, at one node of a polynomial in each lane, and the parts of the
//! interval read their sums off that polynomial. An actor who changes, or whose own function is too
//! sharp, stays *open*: it keeps a polynomial of the sums over its settled partners. So only the
//! rows between two open actors, and the cells that change, are left for the parts. A leaf of the
//! tree is one strip of steps, in which all that is left is summed as it is. An open actor who
//! changes its class has no such polynomial, and meets the totals of the settled classes later.
//! Where pair features have arguments, an [`expansion`] in those has the background instead.
//! Where they drift and have an order, each leaf sums the whole background.
//!
//! Where the clock moves little and actors have few cells, [`running`] sums take the tree's place.
//!
//! The scheme is that of the fast multipole method (Greengard and Rokhlin 1987), in one dimension.

mod expansion;
mod interval;
mod rows;
mod running;

use std::ops::Range;

use super::features::LaneSteps;
use super::lanes::view;
use super::{SAFE_EXPONENT, Sweep};
use crate::data::Side;
use crate::design::{RowBlock, SmoothRun};
use crate::math::{Isa, LANES, Order};
use crate::sums::background::keeps_digits;
use crate::sums::feature_sums::FeatureSums;
use crate::sums::schedule;
use interval::{Divider, Interval};
use running::RunningSums;

/// The parts of an interval.
const PARTS: usize = 4;

pub(super) struct Interpolation {
    runs: Vec<SmoothRun>,
    beta: Vec<f64>,
    /// An interval in which nothing is summed yet, a run, and its parts down to a leaf. Those from
    /// `depth` on only lend their memory.
    intervals: Vec<Interval>,
    depth: usize,
    divider: Divider,
    /// Whether the sums of the leaf have kept their digits.
    is_sound: bool,
    running: Option<RunningSums>,
    /// Steps before this one have been given to the running sums, or found not to suit them.
    decided: usize,
    /// The most steps that they are given at once.
    longest: usize,
    /// The steps that the tree and the running sums have served.
    pub served: [usize; 2],
}

impl Interpolation {
    pub fn new(block: &RowBlock, runs: Vec<SmoothRun>, order: Order, isa: Isa) -> Self {
        let (intervals, divider) = (vec![Interval::whole(block)], Divider::new(block, order, isa));
        let (beta, is_sound, running, decided, served) = Default::default();
        Self {
            runs,
            beta,
            intervals,
            depth: 1,
            divider,
            is_sound,
            running,
            decided,
            longest: usize::MAX,
            served,
        }
    }

    /// To be called at the start of a chunk, so that no sum depends on an earlier one.
    pub fn forget(&mut self) {
        (self.decided, self.longest) = (0, usize::MAX);
        self.running.iter_mut().for_each(|running| running.steps = 0..0);
    }

    /// Gives the sums of the first of `steps`, or returns false and leaves them to `sweep`.
    pub fn sum(
        &mut self,
        sweep: &mut Sweep,
        beta: &[f64],
        steps: Range<usize>,
        out: &mut FeatureSums,
    ) -> bool {
        let step = steps.start;
        let own = self.runs.partition_point(|run| run.steps.end <= step);
        let Some(first) = self.runs.get(own).map(|run| run.steps.start).filter(|&it| it <= step)
        else {
            return false;
        };
        if self.sum_running(sweep, beta, own, steps, &mut out.values) {
            out.locate(step, sweep.block.anchors(first), 0.0);
            self.served[1] += 1;
            return true;
        }
        if self.beta != beta {
            (self.beta, self.depth) = (beta.to_vec(), 1);
        }
        if self.depth == 1 || !self.intervals[self.depth - 1].steps.contains(&step) {
            self.descend(sweep, own, step);
        }
        if self.is_sound {
            let leaf = &self.intervals[self.depth - 1];
            let sums = &view(&leaf.total)[..self.divider.sums];
            out.values.clear();
            out.values.extend(sums.iter().map(|sums| sums[step - leaf.steps.start]));
            out.locate(step, sweep.block.anchors(first), 0.0);
            self.served[0] += 1;
        }
        self.is_sound
    }

    /// Running sums that fail start again with half as many steps, while that beats the tree.
    fn sum_running(
        &mut self,
        sweep: &mut Sweep,
        beta: &[f64],
        run: usize,
        steps: Range<usize>,
        out: &mut Vec<f64>,
    ) -> bool {
        let (run, step) = (&self.runs[run], steps.start);
        while schedule::suits_running_sums(&sweep.block, run) {
            if step >= self.decided {
                let is_fresh =
                    self.longest == usize::MAX && (self.decided == 0 || step == run.steps.start);
                let rest =
                    step..steps.end.min(run.steps.end).min(step.saturating_add(self.longest));
                let (stretch, pays) = schedule::next_stretch(&sweep.block, run, rest, is_fresh);
                self.decided = stretch.end;
                if pays {
                    let new = || RunningSums::new(&sweep.block, sweep.order, sweep.isa);
                    self.running.get_or_insert_with(new).start(sweep, beta, run, stretch);
                }
            }
            let Some(running) = self.running.as_mut().filter(|it| it.steps.contains(&step)) else {
                break;
            };
            running.advance(sweep, step);
            if running.read(&sweep.block, run, out) {
                return true;
            }
            self.longest = (running.length / 2).max(LANES);
            (self.decided, running.steps) = (step, 0..0);
        }
        false
    }

    /// Sums the intervals that lead to the leaf of `step`. No sum depends on which came before.
    fn descend(&mut self, sweep: &mut Sweep, run: usize, step: usize) {
        let run = &self.runs[run];
        let leaf = part_with(&run.steps, LANES, step);
        self.depth = 1 + self.intervals[1..self.depth]
            .iter()
            .take_while(|it| it.steps.contains(&step))
            .count();
        while self.depth == 1 || self.intervals[self.depth - 1].steps != leaf {
            self.intervals.resize_with(self.intervals.len().max(self.depth + 1), Interval::default);
            let (above, below) = self.intervals.split_at_mut(self.depth);
            let (parent, part) = (&above[self.depth - 1], &mut below[0]);
            let length = parent.steps.len().div_ceil(LANES * PARTS) * LANES;
            part.steps = if self.depth == 1 {
                run.steps.clone()
            } else {
                part_with(&parent.steps, length, step)
            };
            part.is_in_range = parent.is_in_range;
            if parent.is_in_range {
                part.nodes.choose(run, part.steps.clone());
                // What is summed here stands still, so any step of the interval has its raw values.
                let strip =
                    if part.steps == leaf { leaf.clone() } else { leaf.start..leaf.start + 1 };
                let steps = LaneSteps::new(part.nodes.steps).anchored_at(run.steps.start);
                sweep.open_lanes(&self.beta, strip, steps);
                self.divider.sum_part(sweep, &self.beta, run, parent, part);
            }
            self.depth += 1;
        }
        let interval = &self.intervals[self.depth - 1];
        let keeps_its_digits = |(lane, step): (usize, usize)| {
            let [total, gross] =
                [0, self.divider.sums].map(|entry| view(&interval.total)[entry][lane]);
            sweep.block.is_idle(step) || is_sound(total, gross)
        };
        self.is_sound = interval.is_in_range && leaf.enumerate().all(keeps_its_digits);
    }
}

/// Whether a `total` weight is in range, and accurate if no sum that went into it exceeded `largest`.
fn is_sound(total: f64, largest: f64) -> bool {
    let bound = SAFE_EXPONENT.exp();
    (bound.recip()..bound).contains(&total) && keeps_digits(total, largest)
}

/// The number of sums of (1, the partner's features, cell features) for an actor on a side.
fn partner_sums(block: &RowBlock, side: Side, order: Order) -> usize {
    order.sums(block.statistics.len() - block.features(side.into()).len())
}

/// The part of `whole` that has `step`, if all parts but the last have this `length`.
fn part_with(whole: &Range<usize>, length: usize, step: usize) -> Range<usize> {
    let start = step - (step - whole.start) % length;
    start..whole.end.min(start + length)
}
