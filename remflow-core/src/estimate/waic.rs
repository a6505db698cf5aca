//! The widely applicable information criterion, from draws around the maximum.

use ndarray::{Array1, Array2, ArrayView1};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::likelihood::Likelihood;
use crate::likelihood::backend::Wanted;
use crate::math::{Order, linalg};
use crate::support::{Control, Result, refuse};

/// The draws from the normal approximation of the estimate that WAIC averages over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Waic {
    /// How many; at least 2. A Bayesian fit takes at most this many of its own draws, evenly spaced.
    pub draws: usize,
    /// Fixes them.
    pub seed: u64,
}

/// The terms of all draws of a batch together stay below this many.
const BATCH_TERMS: usize = 1 << 22;

/// Running summaries of one time point's log-likelihood over the draws.
#[derive(Clone, Copy)]
struct Pointwise {
    log_sum: f64,
    mean: f64,
    squares: f64,
}

impl Pointwise {
    const EMPTY: Self = Self { log_sum: f64::NEG_INFINITY, mean: 0.0, squares: 0.0 };

    /// `draw` counts from 1.
    fn add(&mut self, term: f64, draw: usize) {
        self.log_sum = self.log_sum.max(term) + (-(self.log_sum - term).abs()).exp().ln_1p();
        let gap = term - self.mean;
        self.mean += gap / draw as f64;
        self.squares += gap * (term - self.mean);
    }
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
        likelihood: &mut Likelihood,
        estimate: &[f64],
        covariance: &Array2<f64>,
        control: &Control,
    ) -> Result<f64> {
        let Some(factor) = linalg::cholesky(covariance) else { return Ok(f64::NAN) };
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let draw = |_| {
            let noise = Array1::from_shape_simple_fn(estimate.len(), || {
                random.sample::<f64, _>(StandardNormal)
            });
            (factor.dot(&noise) + ArrayView1::from(estimate)).to_vec()
        };
        Self::of_draws((0..self.draws).map(draw), likelihood, control)
    }

    pub(super) fn of_draws(
        mut draws: impl ExactSizeIterator<Item = Vec<f64>>,
        likelihood: &mut Likelihood,
        control: &Control,
    ) -> Result<f64> {
        let (count, entries) = (draws.len(), likelihood.scoring.centre().len().pow(2));
        control.begin("WAIC", count);
        let (statistics, steps) = (&likelihood.scoring.design, likelihood.scoring.steps());
        let is_choice = statistics.part().is_by_event();
        let bounds = if is_choice { (0..=steps).collect() } else { statistics.point_bounds() };
        let mut points = vec![Pointwise::EMPTY; bounds.len() - 1];
        let batch = (BATCH_TERMS / (steps + entries)).clamp(1, Likelihood::BATCH);
        for done in (0..count).step_by(batch) {
            let betas: Vec<_> = draws.by_ref().take(batch).collect();
            let betas: Vec<_> = betas.iter().map(Vec::as_slice).collect();
            for (number, there) in (done + 1..).zip(likelihood.sum(
                &betas,
                Wanted { order: Order::Value, with_terms: true },
                &control.quiet(),
            )?) {
                control.advance(1);
                if !there.value.is_finite() {
                    return Ok(f64::INFINITY);
                }
                points.iter_mut().zip(bounds.windows(2)).for_each(|(point, own)| {
                    point.add(there.terms[own[0]..own[1]].iter().sum(), number)
                });
            }
        }
        let draws = count as f64;
        Ok(-2.0
            * points
                .iter()
                .map(|point| point.log_sum - draws.ln() - point.squares / (draws - 1.0))
                .sum::<f64>())
    }
}
