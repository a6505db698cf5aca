//! Maximises a function whose gradient is known and costly: BFGS steps, between Hessians from
//! differences of the gradient.

use ndarray::{Array1, Array2, Axis};

use crate::math::newton::Stop;
use crate::math::{Backtracking, is_no_worse, linalg};
use crate::support::Result;

/// The step of a difference, in about standard errors.
const DIFFERENCE: f64 = 1e-4;

/// Twice the gain that a step must promise to be taken, and the most that is left at a maximum.
const WORTH_A_STEP: f64 = 1e-9;
const CONVERGED: f64 = 1e-7;

/// A curvature below this, in scaled units, is none, as where a variance is 0 and its correlations
/// mean nothing.
const FLAT: f64 = 1e-4;

const MOST_HESSIANS: usize = 6;

/// The value and the gradient, unless they are out of range.
pub(super) type Function<'a> = dyn FnMut(&Array1<f64>) -> Result<Option<(f64, Array1<f64>)>> + 'a;

pub(super) struct Ascent {
    pub position: Array1<f64>,
    pub value: f64,
    pub gradient: Array1<f64>,
    /// Times its transpose, the inverse of the negative Hessian, as far as it is known.
    pub factor: Array2<f64>,
    /// No step is longer than 1 in these units.
    pub units: Array1<f64>,
    pub iterations: usize,
}

impl Ascent {
    pub fn run(&mut self, function: &mut Function, max_iterations: usize) -> Result<Stop> {
        for round in 0..MOST_HESSIANS {
            let Some(least) = self.measure_curvature(function)? else { break };
            let slope = self.factor.t().dot(&self.gradient);
            if round > 0 && slope.dot(&slope) < CONVERGED && least > -FLAT.sqrt() {
                return Ok(Stop::Converged);
            }
            if self.iterations >= max_iterations {
                return Ok(Stop::IterationLimit);
            }
            self.climb(function, max_iterations)?;
        }
        Ok(Stop::Stalled)
    }

    /// Renews the factor, and returns the least curvature along the old one.
    fn measure_curvature(&mut self, function: &mut Function) -> Result<Option<f64>> {
        let mut curvature = Array2::zeros(self.factor.dim());
        // Variances come last, so from there on the first differences keep β and need fewer passes.
        for (k, direction) in self.factor.columns().into_iter().enumerate().rev() {
            let length = DIFFERENCE / (&direction * &self.units).abs().sum().max(1.0);
            let Some((_, gradient)) = function(&(&self.position + length * &direction))? else {
                return Ok(None);
            };
            curvature
                .column_mut(k)
                .assign(&(self.factor.t().dot(&(&self.gradient - gradient)) / length));
        }
        let Some((values, vectors)) = linalg::eigen(&((&curvature + &curvature.t()) / 2.0)) else {
            return Ok(None);
        };
        self.factor = self.factor.dot(
            &(vectors / values.mapv(|it| if it.abs() < FLAT { 1.0 } else { it.abs().sqrt() })),
        );
        Ok(values.into_iter().reduce(f64::min))
    }

    fn climb(&mut self, function: &mut Function, max_iterations: usize) -> Result<()> {
        let mut inverse = Array2::<f64>::eye(self.position.len());
        while self.iterations < max_iterations {
            let slope = self.factor.t().dot(&self.gradient);
            let direction = inverse.dot(&slope);
            if direction.dot(&slope) < WORTH_A_STEP {
                break;
            }
            let Some(length) = self.step(function, &self.factor.dot(&direction))? else { break };
            let (moved, turned) = (length * direction, slope - self.factor.t().dot(&self.gradient));
            let curvature = moved.dot(&turned);
            if curvature > 0.0 {
                let outer = |a: &Array1<f64>, b: &Array1<f64>| {
                    &a.view().insert_axis(Axis(1)) * b / curvature
                };
                let projection = Array2::<f64>::eye(moved.len()) - outer(&moved, &turned);
                inverse = projection.dot(&inverse).dot(&projection.t()) + outer(&moved, &moved);
            } else {
                inverse *= 2.0;
            }
        }
        // A lower triangle, whose last columns move the variances alone.
        let scaled = self.factor.dot(&inverse).dot(&self.factor.t());
        self.factor = linalg::cholesky(&scaled).unwrap_or_else(|| self.factor.clone());
        Ok(())
    }

    /// The share of `change` that was taken, if any gains.
    fn step(&mut self, function: &mut Function, change: &Array1<f64>) -> Result<Option<f64>> {
        let first = (change * &self.units).abs().sum().max(1.0).recip();
        let found = Backtracking { first, divisor: 3.0, tries: 20 }.search(|length| {
            let trial = &self.position + length * change;
            Ok(function(&trial)?
                .filter(|there| is_no_worse(there.0, self.value))
                .map(|it| (trial, it)))
        })?;
        let Some((length, (trial, (value, gradient)))) = found else { return Ok(None) };
        (self.position, self.value, self.gradient) = (trial, value, gradient);
        self.iterations += 1;
        Ok(Some(length))
    }
}
