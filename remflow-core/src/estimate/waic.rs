//! The widely applicable information criterion, from draws around the maximum.

use ndarray::{Array1, Array2, ArrayView1};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::error::{Result, refuse};
use crate::likelihood::Objective;
use crate::linalg;

/// The draws from the normal approximation of the estimate that WAIC averages over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Waic {
    /// How many; at least 2.
    pub draws: usize,
    /// Fixes them.
    pub seed: u64,
}

/// Running summaries of one time point's log-likelihood over the draws.
#[derive(Clone, Copy)]
struct Pointwise {
    log_sum: f64,
    mean: f64,
    squares: f64,
}

impl Waic {
    /// `draws` draws from `seed`.
    pub fn new(draws: usize, seed: u64) -> Self {
        Self { draws, seed }
    }

    pub(super) fn check(self) -> Result<()> {
        if self.draws < 2 {
            refuse!("nsimWAIC is {}; a variance needs at least 2 draws", self.draws);
        }
        Ok(())
    }

    /// Infinite if the likelihood is out of range at some draw.
    pub(super) fn compute(
        self,
        objective: &mut dyn Objective,
        estimate: &[f64],
        covariance: &Array2<f64>,
    ) -> Result<f64> {
        let Some(factor) = linalg::cholesky(covariance) else { return Ok(f64::NAN) };
        let (mut random, mut points) = (ChaCha8Rng::seed_from_u64(self.seed), Vec::new());
        for draw in 1..=self.draws {
            let noise = Array1::from_shape_simple_fn(estimate.len(), || {
                random.sample::<f64, _>(StandardNormal)
            });
            let there =
                objective.evaluate(&(factor.dot(&noise) + ArrayView1::from(estimate)).to_vec())?;
            if !there.value.is_finite() {
                return Ok(f64::INFINITY);
            }
            points.resize(
                there.terms.len(),
                Pointwise { log_sum: f64::NEG_INFINITY, mean: 0.0, squares: 0.0 },
            );
            for (point, &term) in points.iter_mut().zip(&there.terms) {
                point.log_sum =
                    point.log_sum.max(term) + (-(point.log_sum - term).abs()).exp().ln_1p();
                let gap = term - point.mean;
                point.mean += gap / draw as f64;
                point.squares += gap * (term - point.mean);
            }
        }
        let draws = self.draws as f64;
        Ok(-2.0
            * points
                .iter()
                .map(|point| point.log_sum - draws.ln() - point.squares / (draws - 1.0))
                .sum::<f64>())
    }
}
