//! The Gibbs sampler of shrinkage priors.
//!
//! With Σ the covariance of the estimate and D the prior variances, all is written in (Σ + D)⁻¹,
//! which stays well conditioned as the horseshoe sends variances to 0.

use ndarray::{Array1, Array2, ArrayView1, Axis, Zip};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::{Exp1, Gamma, InverseGaussian};

use super::shrinkage::{Shrinkage, ShrinkagePrior};
use crate::estimate::bayes::normal_vector;
use crate::estimate::summary::Fit;
use crate::estimate::table::central_interval;
use crate::math::linalg;
use crate::support::{Control, Error, Result, random_stream};

/// Scales are kept in this range, beyond which their squares could leave that of a float.
const SCALES: (f64, f64) = (1e-100, 1e100);

const MODE_ITERATIONS: usize = 100;

pub(super) struct Gibbs<'a> {
    options: &'a Shrinkage,
    fit: &'a Fit,
    penalised: &'a [usize],
    factor: Array2<f64>,
    /// The covariance of all coefficients with the penalised ones, and of those alone.
    across: Array2<f64>,
    within: Array2<f64>,
}

fn singular() -> Error {
    Error::Input(
        "the covariance of the estimate is too close to singular to shrink; rescale the statistics"
            .to_owned(),
    )
}

impl<'a> Gibbs<'a> {
    pub fn new(options: &'a Shrinkage, fit: &'a Fit, penalised: &'a [usize]) -> Result<Self> {
        let across = fit.covariance.select(Axis(1), penalised);
        let factor = linalg::cholesky(&fit.covariance).ok_or_else(singular)?;
        Ok(Self {
            options,
            fit,
            penalised,
            factor,
            within: across.select(Axis(0), penalised),
            across,
        })
    }

    fn inverse(&self, variances: &Array1<f64>) -> Result<Array2<f64>> {
        linalg::inverse(&(&self.within + Array2::from_diag(variances))).ok_or_else(singular)
    }

    /// Moves a draw of the likelihood towards one of the prior. That makes a draw of the posterior.
    fn updated(
        &self,
        free: &Array1<f64>,
        prior: &Array1<f64>,
        variances: &Array1<f64>,
        inverse: &Array2<f64>,
    ) -> Array1<f64> {
        let pull = inverse.dot(&(prior - free.select(Axis(0), self.penalised)));
        let mut beta = free + self.across.dot(&pull);
        for (at, &k) in self
            .penalised
            .iter()
            .enumerate()
            .filter(|&(at, _)| variances[at] < self.within[[at, at]])
        {
            // The same without cancellation.
            beta[k] = prior[at] - variances[at] * pull[at];
        }
        beta
    }

    /// The mean and covariance, if all penalised coefficients have this prior `variance`.
    pub fn normal_posterior(&self, variance: f64) -> Result<(Array1<f64>, Array2<f64>)> {
        let variances = Array1::from_elem(self.penalised.len(), variance);
        let inverse = self.inverse(&variances)?;
        let gain = self.across.dot(&inverse);
        let mut covariance = &self.fit.covariance - gain.dot(&self.across.t());
        for (&k, column) in self.penalised.iter().zip((variance * gain).columns()) {
            covariance.column_mut(k).assign(&column);
            covariance.row_mut(k).assign(&column);
        }
        Ok((
            self.updated(&self.fit.coefficients, &(0.0 * &variances), &variances, &inverse),
            covariance,
        ))
    }

    /// The draws, and the marginal modes.
    pub fn sample(&self, control: &Control) -> Result<(Array2<f64>, Array1<f64>)> {
        let Shrinkage { iterations, warm_up, seed, .. } = *self.options;
        let (count, estimate) = (self.fit.names.len(), &self.fit.coefficients);
        let (random, mut scales) =
            (&mut random_stream(seed, 0), PriorScales::new(self.options, self.penalised.len()));
        let [mut draws, mut means, mut spreads] =
            [(); 3].map(|()| Array2::zeros((iterations, count)));
        control.begin("sampling", warm_up.saturating_add(iterations));
        for iteration in 0..warm_up.saturating_add(iterations) {
            control.check()?;
            let variances = &scales.local * scales.global;
            let inverse = self.inverse(&variances)?;
            let free = estimate + self.factor.dot(&normal_vector(count, random));
            let prior = variances.sqrt() * normal_vector(variances.len(), random);
            let beta = self.updated(&free, &prior, &variances, &inverse);
            scales.draw(self.options, &beta.select(Axis(0), self.penalised), random);
            if let Some(kept) = iteration.checked_sub(warm_up) {
                draws.row_mut(kept).assign(&beta);
                means.row_mut(kept).assign(&self.updated(
                    estimate,
                    &(0.0 * prior),
                    &variances,
                    &inverse,
                ));
                let explained = (self.across.dot(&inverse) * &self.across).sum_axis(Axis(1));
                spreads.row_mut(kept).assign(&(&self.fit.covariance.diag() - explained));
            }
            control.advance(1);
        }
        let modes = Zip::from(draws.columns())
            .and(means.columns())
            .and(spreads.columns())
            .par_map_collect(mode);
        Ok((draws, modes))
    }
}

/// The variance of a coefficient is `global` times its `local`. A half-Cauchy scale is drawn
/// through an auxiliary inverse gamma (Makalic and Schmidt 2016).
struct PriorScales {
    global: f64,
    local: Array1<f64>,
}

impl PriorScales {
    fn new(options: &Shrinkage, count: usize) -> Self {
        let power = if options.prior == ShrinkagePrior::Lasso { -2 } else { 2 };
        Self {
            global: options.lambda.map_or(1.0, |lambda| lambda.powi(power)),
            local: Array1::ones(count),
        }
    }

    fn draw(&mut self, options: &Shrinkage, beta: &Array1<f64>, random: &mut ChaCha8Rng) {
        let bounded = |value: f64| value.max(SCALES.0).min(SCALES.1);
        let exponential = |random: &mut ChaCha8Rng| random.sample::<f64, _>(Exp1);
        for (local, beta) in self.local.iter_mut().zip(beta) {
            let square = bounded(beta * beta / self.global);
            *local = bounded(match options.prior {
                ShrinkagePrior::Ridge => 1.0,
                ShrinkagePrior::Lasso => {
                    let precision = InverseGaussian::new(square.sqrt().recip().min(1e7), 1.0);
                    random.sample(precision.expect("the mean is positive")).recip()
                }
                ShrinkagePrior::Horseshoe => {
                    let auxiliary = exponential(random) / (1.0 + local.recip());
                    (auxiliary + square / 2.0) / exponential(random)
                }
            });
        }
        if options.lambda.is_none() {
            let auxiliary = exponential(random) / (1.0 + self.global.recip());
            let gamma =
                Gamma::new((beta.len() + 1) as f64 / 2.0, 1.0).expect("the shape is positive");
            self.global = bounded(
                (auxiliary + (beta.pow2() / &self.local).sum() / 2.0) / random.sample(gamma),
            );
        }
    }
}

/// The peak of the mean of the normal posteriors given each draw's scales, which is far smoother
/// than a histogram. None is narrower than Silverman's bandwidth: the horseshoe has a pole at 0.
fn mode(draws: ArrayView1<f64>, means: ArrayView1<f64>, variances: ArrayView1<f64>) -> f64 {
    let (low, high) = central_interval(draws, 0.25);
    let bandwidth = 0.9 * draws.std(1.0).min((high - low) / 1.34) * (draws.len() as f64).powf(-0.2);
    let precisions = variances.mapv(|variance| variance.max(bandwidth * bandwidth).recip());
    let heights = precisions.sqrt();
    let densities = |at: f64| (-(&means - at).pow2() * &precisions / 2.0).exp() * &heights;
    let climb = |mut at: f64| {
        for _ in 0..MODE_ITERATIONS {
            let weights = densities(at) * &precisions;
            let change = weights.dot(&means) / weights.sum() - at;
            if change.is_nan() || change.abs() < 1e-4 * bandwidth {
                break;
            }
            at += change;
        }
        (densities(at).sum(), at)
    };
    [low, high, 0.0]
        .map(climb)
        .into_iter()
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(f64::NAN, |peak| peak.1)
}
