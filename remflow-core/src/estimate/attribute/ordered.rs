//! The ordered logit: P(Y ≤ c) = logistic(θ_c − x·β).

use ndarray::{ArrayView2, aview1};
use statrs::function::logistic::{logistic, logit};

use crate::math::{Derivatives, Objective, packed};
use crate::support::{Control, Result};

/// Its coefficients are β and then the thresholds.
pub(super) struct Ordered<'a> {
    pub predictors: ArrayView2<'a, f64>,
    pub outcomes: &'a [usize],
    pub levels: usize,
    pub control: &'a Control,
}

impl Ordered<'_> {
    /// The maximum without predictors.
    pub fn start(&self) -> Vec<f64> {
        let share = |level| {
            self.outcomes.iter().filter(|&&own| own <= level).count() as f64
                / self.outcomes.len() as f64
        };
        [vec![0.0; self.predictors.ncols()], (0..self.levels - 1).map(share).map(logit).collect()]
            .concat()
    }
}

impl Objective for Ordered<'_> {
    fn evaluate(&mut self, coefficients: &[f64]) -> Result<Derivatives> {
        let ((beta, thresholds), mut sum) = (
            coefficients.split_at(self.predictors.ncols()),
            Derivatives::zeros(coefficients.len()),
        );
        for (x, &level) in self.predictors.outer_iter().zip(self.outcomes) {
            self.control.check()?;
            // For the bound below and that above: its place on the logistic scale, and its gradient.
            let bound = |threshold: Option<usize>, otherwise: f64| {
                let mut gradient = [(-&x).to_vec(), vec![0.0; thresholds.len()]].concat();
                threshold.inspect(|&at| gradient[beta.len() + at] = 1.0);
                (threshold.map_or(otherwise, |at| thresholds[at] - x.dot(&aview1(beta))), gradient)
            };
            let (low, of_low) = bound(level.checked_sub(1), f64::NEG_INFINITY);
            let (high, of_high) = bound((level < thresholds.len()).then_some(level), f64::INFINITY);
            let probability = logistic(high) * logistic(-low) * -(low - high).exp_m1();
            let mut score = vec![0.0; coefficients.len()];
            for (place, gradient, sign) in [(low, of_low, -1.0), (high, of_high, 1.0)] {
                let slope = sign * logistic(place) * logistic(-place) / probability;
                packed::add_scaled(&mut score, slope, &gradient);
                packed::add_outer(
                    &mut sum.information,
                    slope * (2.0 * logistic(place) - 1.0),
                    &gradient,
                );
            }
            sum.value += probability.ln();
            packed::add_scaled(&mut sum.gradient, 1.0, &score);
            packed::add_outer(&mut sum.information, 1.0, &score);
        }
        Ok(sum)
    }
}
