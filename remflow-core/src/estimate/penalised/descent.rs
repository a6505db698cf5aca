//! Proximal Newton steps: coordinate descent on the quadratic approximation of the likelihood.

use ndarray::{Array1, Array2, ArrayView1, Axis};

use crate::math::newton::{FIRST_RADIUS, Maximum, Stop};
use crate::math::{Backtracking, Objective, is_no_worse, linalg};
use crate::support::Result;

/// The descent ends when no coordinate moves by more than this many standard errors.
const SETTLED: f64 = 1e-10;

/// A coefficient leaves 0 only for more than this many standard errors, which rounding cannot give.
const ENTRY: f64 = 1e-6;

const MOST_SWEEPS: usize = 2000;

/// Σ `absolute` |β| + ½ Σ `squared` β². An infinite `absolute` holds a coefficient at 0.
pub(super) struct Penalty {
    pub absolute: Vec<f64>,
    pub squared: Vec<f64>,
}

impl Penalty {
    fn at(&self, beta: &[f64]) -> f64 {
        let term =
            |k: usize| self.absolute[k] * beta[k].abs() + self.squared[k] * beta[k].powi(2) / 2.0;
        (0..beta.len()).filter(|&k| beta[k] != 0.0).map(term).sum()
    }

    /// Maximises the penalised quadratic that has this `gradient` and `information` at `from`.
    pub fn maximise_quadratic(
        &self,
        from: &[f64],
        gradient: &[f64],
        information: &Array2<f64>,
    ) -> Array1<f64> {
        let mut beta = Array1::from(from.to_vec());
        let curvature = information + Array2::from_diag(&ArrayView1::from(&self.squared));
        let mut slope = &ArrayView1::from(gradient) - &beta * &ArrayView1::from(&self.squared);
        for _ in 0..MOST_SWEEPS {
            let mut largest = 0f64;
            for k in (0..beta.len()).filter(|&k| curvature[[k, k]] > 0.0) {
                let pull = slope[k] + curvature[[k, k]] * beta[k];
                let excess = pull.abs() - self.absolute[k];
                let is_held = beta[k] == 0.0 && self.absolute[k] > 0.0;
                let least = if is_held { ENTRY * curvature[[k, k]].sqrt() } else { 0.0 };
                let next =
                    if excess > least { excess.copysign(pull) / curvature[[k, k]] } else { 0.0 };
                slope.scaled_add(beta[k] - next, &curvature.row(k));
                largest = largest.max((next - beta[k]).abs() * curvature[[k, k]].sqrt());
                beta[k] = next;
            }
            if largest <= SETTLED {
                break;
            }
            self.leap(&mut beta, &mut slope, &curvature);
        }
        beta
    }

    /// Correlated statistics make the descent crawl. While no sign changes, the maximum over the
    /// coefficients that are not 0 solves a linear system.
    fn leap(&self, beta: &mut Array1<f64>, slope: &mut Array1<f64>, curvature: &Array2<f64>) {
        let active = Vec::from_iter((0..beta.len()).filter(|&k| beta[k] != 0.0));
        let rows = curvature.select(Axis(0), &active);
        let within = rows.select(Axis(1), &active);
        let Some(inverse) = linalg::inverse(&within) else { return };
        let pull = Array1::from_iter(
            active.iter().map(|&k| slope[k] - self.absolute[k].copysign(beta[k])),
        );
        let change = inverse.dot(&pull);
        let crossing = |(&k, &change): (&usize, &f64)| {
            (self.absolute[k] > 0.0 && change * beta[k] < 0.0).then(|| -beta[k] / change)
        };
        let change = active.iter().zip(&change).filter_map(crossing).fold(1.0, f64::min) * &change;
        // With collinear statistics the solution may be rounding error.
        if change.dot(&pull) > change.dot(&within.dot(&change)) / 2.0 {
            active.iter().zip(&change).for_each(|(&k, change)| beta[k] += change);
            *slope -= &change.dot(&rows);
        }
    }

    /// Moves `point` until a step would be shorter than `tolerance` standard errors.
    pub fn maximise(
        &self,
        objective: &mut dyn Objective,
        point: &mut Maximum,
        ranges: &[f64],
        tolerance: f64,
        max_iterations: usize,
    ) -> Result<Stop> {
        for _ in 0..max_iterations {
            let (information, from) =
                (point.derivatives.information_matrix(), ArrayView1::from(&point.beta));
            let target =
                self.maximise_quadratic(&point.beta, &point.derivatives.gradient, &information);
            let change = &target - &from;
            let length = change.dot(&information.dot(&change))
                + change.pow2().dot(&ArrayView1::from(&self.squared));
            let has_same_zeros = target.iter().zip(from).all(|(&a, &b)| (a == 0.0) == (b == 0.0));
            if length <= tolerance * tolerance && (has_same_zeros || length <= SETTLED * SETTLED) {
                return Ok(Stop::Converged);
            }
            let value = point.derivatives.value - self.at(&point.beta);
            let first = (FIRST_RADIUS / change.abs().dot(&ArrayView1::from(ranges))).min(1.0);
            let found = Backtracking::halving(first).search(|share| {
                let trial = (&target - (1.0 - share) * &change).to_vec();
                let there = objective.evaluate(&trial)?;
                Ok((there.is_finite() && is_no_worse(there.value - self.at(&trial), value))
                    .then_some((trial, there)))
            })?;
            let Some((_, next)) = found else { return Ok(Stop::Stalled) };
            (point.beta, point.derivatives) = next;
            point.iterations += 1;
        }
        Ok(Stop::IterationLimit)
    }
}
