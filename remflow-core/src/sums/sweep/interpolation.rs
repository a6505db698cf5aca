//! The sweep's fast path where all values drift with one factor, as under decay.
//!
//! Each lane holds the sums at one fixed value of that factor. Those change only with the events,
//! so a step visits just the cells that it touches, and reads its own sums off the polynomial
//! through the lanes. A step at which that polynomial is not accurate is swept.

use std::ops::Range;

use super::lanes::{Lanes, view};
use super::nodes::NodeSums;
use super::rows::RowSums;
use super::{Sweep, chebyshev};
use crate::design::{DecayRun, RowBlock};
use crate::math::{LANES, packed};
use crate::sums::moments::Moments;

/// The most that the highest terms of the polynomial may be, relative to a sum.
const TOLERANCE: f64 = 1e-11;

/// A shorter run costs more to start than to sweep.
const SHORTEST_RUN: usize = 2 * LANES;

pub(super) struct Interpolation {
    decay_runs: Vec<DecayRun>,
    /// The steps that the nodes are for, the next of them first.
    run: Range<usize>,
    extremes: [usize; 2],
    /// The longest run, which halves when a polynomial falls short.
    longest: usize,
    /// Steps before this one are swept.
    resumes_at: usize,
    anchors: Vec<f64>,
    sums: NodeSums,
    /// The steps that it has served.
    pub served: usize,
}

impl Interpolation {
    pub fn new(block: &RowBlock, decay_runs: Vec<DecayRun>, rows: &RowSums) -> Self {
        Self {
            decay_runs,
            run: 0..0,
            extremes: [0; 2],
            longest: usize::MAX,
            resumes_at: 0,
            anchors: Vec::new(),
            sums: NodeSums::new(block, rows),
            served: 0,
        }
    }

    pub fn forget(&mut self) {
        (self.run, self.longest, self.resumes_at) = (0..0, usize::MAX, 0);
    }

    /// Gives the moments of the first of `steps`, or returns false and leaves them to `sweep`.
    pub fn moments(
        &mut self,
        sweep: &mut Sweep,
        beta: &[f64],
        steps: Range<usize>,
        out: &mut Moments,
    ) -> bool {
        let step = steps.start;
        let own = self.decay_runs.partition_point(|decay_run| decay_run.steps.end <= step);
        let Some(decay_run) = self.decay_runs.get(own).filter(|it| it.steps.start <= step).cloned()
        else {
            return false;
        };
        let mut is_sound = self.run.start == step && !self.run.is_empty() && {
            self.sums.advance(sweep, step);
            self.sums.total(sweep) && self.is_smooth()
        };
        // A run that ends early is followed by a shorter one, so failures cannot cost much.
        if !is_sound && self.run.start == step && !self.run.is_empty() {
            self.longest = self.run.len().min(self.longest) / 2;
        }
        while !is_sound {
            self.run =
                step..decay_run.steps.end.min(steps.end).min(step.saturating_add(self.longest));
            if step < self.resumes_at || self.run.len() < SHORTEST_RUN {
                (self.run, self.longest) = (0..0, usize::MAX);
                self.resumes_at = decay_run.steps.end;
                return false;
            }
            self.start(sweep, beta, &decay_run);
            let keeps_digits = self.sums.total(sweep);
            is_sound = keeps_digits && self.is_smooth();
            if !is_sound {
                self.longest = if keeps_digits { self.run.len() / 2 } else { 0 };
            }
        }
        self.run.start = step + 1;
        if self.run.start == decay_run.steps.end {
            self.longest = usize::MAX;
        }
        let weights = chebyshev::weights(decay_run.position(step, self.extremes));
        sweep.one_lane.clear();
        sweep
            .one_lane
            .extend(view(&self.sums.totals).iter().map(|sums| packed::dot(sums, &weights)));
        out.set_around(&sweep.one_lane, &sweep.block, step, &self.anchors, beta);
        self.served += 1;
        true
    }

    fn start(&mut self, sweep: &mut Sweep, beta: &[f64], decay_run: &DecayRun) {
        self.extremes = decay_run.extremes(self.run.clone());
        let at_nodes = |series: &[f64]| {
            chebyshev::nodes().map(|it| DecayRun::value(series, it, self.extremes))
        };
        self.sums.start(sweep, beta, self.run.start, &at_nodes);
        sweep.block.anchors(self.run.start).clone_into(&mut self.anchors);
    }

    /// Checks the total weight and each sum of squares, at the node where they are least.
    fn is_smooth(&self) -> bool {
        let totals = view(&self.sums.totals);
        let least =
            |values: &Lanes| values.iter().fold(f64::INFINITY, |least, it| least.min(it.abs()));
        let weight = least(&totals[0]);
        let mut diagonal = (0..).map_while(|row| totals.get(packed::at(row, row)));
        diagonal.all(|sums| chebyshev::tail(sums) <= TOLERANCE * weight.max(least(sums)))
    }
}
