//! Polynomial interpolation between steps of an interval, with a node in each lane.
//!
//! Events come in bursts, so the nodes are not Chebyshev's. They are Leja points among the steps
//! themselves: each is as far as can be from those before it (Reichel 1990).

use std::ops::Range;

use pulp::Simd;

use crate::design::SmoothRun;
use crate::math::LANES;
use crate::sums::sweep::lanes::{self, Lanes, ZERO};
use crate::sums::sweep::lanes_of;

/// The most that the two highest terms of a row's polynomial may be, relative to its least value.
/// The terms that are left out, which make the error, are smaller still.
pub(super) const TOLERANCE: f64 = 1e-10;

/// Over an interval of this length, products of distances neither grow nor shrink.
const SPAN: f64 = 4.0;

#[derive(Default)]
pub(super) struct Nodes {
    pub steps: [usize; LANES],
    /// The number of distinct nodes. Later lanes repeat the first.
    count: usize,
    times: Lanes,
    /// What differences of times are multiplied by, so that their products stay in range.
    scale: f64,
    /// The weights that give the two highest terms. They are 0 if every time is a node.
    pub tail: [Lanes; 2],
}

impl Nodes {
    /// The nodes of a single strip are its steps, and serve no interpolation.
    pub fn choose(&mut self, run: &SmoothRun, steps: Range<usize>) {
        (self.steps, self.count, self.tail) = (lanes_of(&steps), 0, [ZERO; 2]);
        if steps.len() <= LANES {
            return;
        }
        let times = Vec::from_iter(steps.clone().map(|step| run.time(step)));
        let mut next = (0..times.len()).min_by(|&a, &b| times[a].total_cmp(&times[b])).unwrap_or(0);
        let span = times.iter().map(|time| time - times[next]).fold(0.0, f64::max);
        (self.steps, self.scale) =
            ([steps.start + next; LANES], if span > 0.0 { SPAN / span } else { 1.0 });
        let mut distances = vec![1.0; times.len()];
        while self.count < LANES && distances[next] > 0.0 {
            (self.steps[self.count], self.times[self.count]) = (steps.start + next, times[next]);
            let (node, mut farthest) = (times[next], 0.0);
            for (at, (distance, time)) in distances.iter_mut().zip(&times).enumerate() {
                *distance *= ((time - node) * self.scale).abs();
                if *distance > farthest {
                    (farthest, next) = (*distance, at);
                }
            }
            self.count += 1;
        }
        if distances[next] > 0.0 {
            // The terms of Newton's form, each scaled to be at most its coefficient on all steps.
            self.tail = [LANES - 2, LANES - 1].map(|last| {
                let size = self.product(self.times[last], last, last + 1);
                std::array::from_fn(|node| {
                    if node <= last {
                        size / self.product(self.times[node], node, last + 1)
                    } else {
                        0.0
                    }
                })
            });
        }
    }

    /// The product of the distances from `time` to the first `count` nodes but one.
    fn product(&self, time: f64, but: usize, count: usize) -> f64 {
        (0..count)
            .filter(|&node| node != but)
            .map(|node| (time - self.times[node]) * self.scale)
            .product()
    }

    /// For each node, its weight in the values at the nodes of a `part` of the interval.
    pub fn weights_at(&self, run: &SmoothRun, part: &Self) -> [Lanes; LANES] {
        let (times, mut weights) = (part.steps.map(|step| run.time(step)), [ZERO; LANES]);
        for (node, weights) in weights.iter_mut().enumerate().take(self.count) {
            *weights = [self.product(self.times[node], node, self.count).recip(); LANES];
            for other in (0..self.count).filter(|&other| other != node) {
                *weights = std::array::from_fn(|lane| {
                    weights[lane] * ((times[lane] - self.times[other]) * self.scale)
                });
            }
        }
        weights
    }

    /// For each of at most a strip of `steps`, the weight of each node in the value there.
    pub fn weights_of_steps(&self, run: &SmoothRun, steps: Range<usize>) -> [Lanes; LANES] {
        let by_node = self.weights_at(run, &Self { steps: lanes_of(&steps), ..Self::default() });
        std::array::from_fn(|lane| by_node.map(|weights| weights[lane]))
    }

    /// Where each node lies between the first two, which are the ends of the clock's range.
    pub fn shares(&self) -> Lanes {
        let share = |node: usize| (self.times[node] - self.times[0]) * self.scale / SPAN;
        std::array::from_fn(|node| if node < self.count { share(node) } else { 0.0 })
    }

    /// Whether a row is smooth enough. `size` is the sum of its features, each over its spread.
    #[inline(always)]
    pub fn interpolate(&self, simd: impl Simd, weight: Lanes, size: Lanes) -> bool {
        // One function stands for the weight, the first moments and the second.
        let one = [1.0; LANES];
        let values =
            lanes::mul(simd, weight, lanes::mul_add(simd, size, lanes::add(simd, size, one), one));
        let tail = lanes::dot(simd, self.tail[0], values).abs()
            + lanes::dot(simd, self.tail[1], values).abs();
        let bound = tail / TOLERANCE;
        values.iter().fold(true, |all, &value| all & (bound <= value))
    }
}

/// Reads polynomials, which are given at their nodes, at the nodes that `weights` are for.
#[inline(always)]
pub(super) fn resample(
    simd: impl Simd,
    weights: &[Lanes; LANES],
    polynomials: &[Lanes],
    out: &mut [Lanes],
) {
    for (out, values) in out.iter_mut().zip(polynomials) {
        let mut sums = [ZERO; 2];
        for node in (0..LANES).step_by(2) {
            sums[0] = lanes::mul_add(simd, weights[node], [values[node]; LANES], sums[0]);
            sums[1] = lanes::mul_add(simd, weights[node + 1], [values[node + 1]; LANES], sums[1]);
        }
        *out = lanes::add(simd, sums[0], sums[1]);
    }
}
