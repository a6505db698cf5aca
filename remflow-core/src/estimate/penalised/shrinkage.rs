//! Approximate Bayesian shrinkage (Karimova et al. 2025): a shrinkage prior on the normal
//! approximation of the likelihood.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::descent::Penalty;
use super::folds::Assignment;
use super::gibbs::Gibbs;
use super::spread::Spread;
use super::{Penalised, nothing_penalised};
use crate::estimate::FitOptions;
use crate::estimate::bayes::moments;
use crate::estimate::details::Details;
use crate::estimate::problem::Problem;
use crate::estimate::summary::Fit;
use crate::likelihood::FIT_PASSES;
use crate::statistics::Statistics;
use crate::support::{Control, Result, limits, option_enum, refuse};

option_enum! {
    /// The distribution of v in β ~ N(0, g² v).
    pub enum ShrinkagePrior for "prior" {
        /// √v is half-Cauchy.
        Horseshoe = "horseshoe",
        /// v is exponential with mean 2.
        Lasso = "lasso",
        /// v is 1.
        Ridge = "ridge",
    }
}

/// A shrinkage prior, and the Gibbs sampler of its posterior.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Shrinkage {
    /// The prior of each penalised coefficient. The others have a flat one.
    pub prior: ShrinkagePrior,
    /// Fixes the global scale g, which is otherwise half-Cauchy. It is the weight of the penalty
    /// for the ridge (1 / g²) and for the lasso (1 / g), and g itself for the horseshoe.
    pub lambda: Option<f64>,
    /// Which statistics it applies to.
    pub penalised: Penalised,
    /// The draws that are kept. 10,000 by default.
    pub iterations: usize,
    /// The draws before those. 1,000 by default.
    pub warm_up: usize,
    /// Fixes the draws.
    pub seed: u64,
}

impl Default for Shrinkage {
    fn default() -> Self {
        let (prior, penalised) = Default::default();
        Self { prior, lambda: None, penalised, iterations: 10_000, warm_up: 1000, seed: 0 }
    }
}

/// What shrinkage adds to a fit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shrunk {
    /// The prior.
    pub prior: ShrinkagePrior,
    /// The fixed global scale, if one was given.
    pub lambda: Option<f64>,
    /// For each statistic, whether it is penalised.
    pub is_penalised: Vec<bool>,
    /// The maximum-likelihood estimate.
    #[serde(with = "crate::support::floats")]
    pub unshrunk: Array1<f64>,
    /// Its standard errors.
    #[serde(with = "crate::support::floats")]
    pub unshrunk_errors: Array1<f64>,
    /// Draws by coefficients. There are none if the posterior is normal.
    #[serde(with = "crate::support::floats")]
    pub draws: Array2<f64>,
}

impl Shrunk {
    pub(crate) fn is_whole(&self, count: usize) -> bool {
        [
            self.is_penalised.len(),
            self.unshrunk.len(),
            self.unshrunk_errors.len(),
            self.draws.ncols(),
        ] == [count; 4]
    }
}

impl Shrinkage {
    pub(in crate::estimate) fn fit(
        &self,
        statistics: &Statistics,
        options: &FitOptions,
        control: &Control,
    ) -> Result<Fit> {
        let count = statistics.names().len();
        self.check(count)?;
        let mut problem = Problem::new(statistics, options, FIT_PASSES, control)?;
        let (maximum, _) = problem.converged_maximum("Bayesian shrinkage")?;
        let mut fit = problem.summarise(&maximum);
        let spread =
            Spread::of_folds(statistics, &Assignment::single(statistics), control)?.remove(0);
        let is_penalised = self.penalised.select(&fit.names, &spread.is_binary, &mut fit.warnings);
        let penalised = Vec::from_iter((0..count).filter(|&k| is_penalised[k]));
        fit.warnings.extend(penalised.is_empty().then(nothing_penalised));

        let gibbs = Gibbs::new(self, &fit, &penalised)?;
        let (mut modes, covariance, draws) = match (self.prior, self.lambda) {
            _ if penalised.is_empty() => {
                (fit.coefficients.clone(), fit.covariance.clone(), Array2::zeros((0, count)))
            }
            (ShrinkagePrior::Ridge, Some(lambda)) => {
                let (mean, covariance) = gibbs.normal_posterior(lambda.recip())?;
                (mean, covariance, Array2::zeros((0, count)))
            }
            _ => {
                let (draws, modes) = gibbs.sample(control)?;
                (modes, moments(&draws).1, draws)
            }
        };
        if let (ShrinkagePrior::Lasso, Some(lambda)) = (self.prior, self.lambda) {
            let absolute = is_penalised.iter().map(|&is| lambda * f64::from(is)).collect();
            let (zeros, from) = (vec![0.0; count], fit.coefficients.to_vec());
            modes = Penalty { absolute, squared: zeros.clone() }.maximise_quadratic(
                &from,
                &zeros,
                &fit.information,
            );
        }
        let (unshrunk, unshrunk_errors) = (fit.coefficients.clone(), fit.standard_errors());
        let shrunk = Shrunk {
            prior: self.prior,
            lambda: self.lambda,
            is_penalised,
            unshrunk,
            unshrunk_errors,
            draws,
        };
        Ok(Fit {
            coefficients: modes,
            covariance,
            details: Some(Details::Shrinkage(shrunk)),
            ..fit
        })
    }

    fn check(&self, count: usize) -> Result<()> {
        if let Some(lambda) = self.lambda.filter(|lambda| !(1e-50..=1e50).contains(lambda)) {
            refuse!("lambda is {lambda:e}; as the scale of a prior it must be from 1e-50 to 1e50");
        }
        if self.iterations < 2 {
            refuse!("nsim is {}; a posterior needs at least 2 draws", self.iterations);
        }
        limits::check_memory_or(
            "keeping the draws",
            48.0 * self.iterations as f64 * count as f64,
            "lower nsim",
        )
    }
}
