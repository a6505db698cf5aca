//! The draws of a Bayesian fit, and whether they can be trusted.

use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::leapfrog::Leapfrog;
use super::{Bayes, Chain, mixing};
use crate::math::newton::Stop;
use crate::support::{Warning, counted, listed};

/// Chains with a larger R-hat have not mixed.
const MOST_R_HAT: f64 = 1.05;

/// Draws from a posterior, with their summaries for each coefficient.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Posterior {
    /// Draws by coefficients, one chain after another.
    #[serde(with = "crate::support::floats")]
    pub draws: Array2<f64>,
    /// For each draw, the log-likelihood plus the log prior without its constant.
    #[serde(with = "crate::support::floats")]
    pub log_densities: Array1<f64>,
    /// For each draw, whether its trajectory diverged.
    pub divergent: Vec<bool>,
    /// The mean of the draws.
    #[serde(with = "crate::support::floats")]
    pub mean: Array1<f64>,
    /// Rank-normalised split R-hat.
    #[serde(with = "crate::support::floats")]
    pub r_hat: Array1<f64>,
    /// The effective sample size for the centre of the distribution.
    #[serde(with = "crate::support::floats")]
    pub bulk_size: Array1<f64>,
    /// The same for its 5% and 95% quantiles.
    #[serde(with = "crate::support::floats")]
    pub tail_size: Array1<f64>,
    /// The mean probability of acceptance after the warm-up.
    #[serde(with = "crate::support::floats")]
    pub acceptance_rate: f64,
    /// The trajectories that diverged after the warm-up, kept or not.
    pub divergences: usize,
    /// The number of chains.
    pub chains: usize,
    /// The iterations of each before the first draw.
    pub warm_up: usize,
    /// One in this many iterations was kept.
    pub thin: usize,
    /// The fixed steps, unless the No-U-Turn sampler ran.
    pub leapfrog: Option<Leapfrog>,
}

/// The mean and the covariance of some rows.
pub(crate) fn moments(draws: &Array2<f64>) -> (Array1<f64>, Array2<f64>) {
    let mean = draws.sum_axis(Axis(0)) / draws.nrows() as f64;
    let centred = draws - &mean;
    (mean, centred.t().dot(&centred) / (draws.nrows() - 1) as f64)
}

impl Posterior {
    /// With the covariance of the draws.
    pub(super) fn new(bayes: &Bayes, draws: Array2<f64>, chains: &[Chain]) -> (Self, Array2<f64>) {
        let mixing: Vec<_> = (0..draws.ncols())
            .into_par_iter()
            .map(|k| mixing::of(draws.column(k), chains.len()))
            .collect();
        let [r_hat, bulk_size, tail_size] =
            [0, 1, 2].map(|at| mixing.iter().map(|it| it[at]).collect());
        let (mean, covariance) = moments(&draws);
        let posterior = Self {
            draws,
            log_densities: chains.iter().flat_map(|chain| &chain.log_densities).copied().collect(),
            divergent: chains.iter().flat_map(|chain| &chain.divergent).copied().collect(),
            mean,
            r_hat,
            bulk_size,
            tail_size,
            acceptance_rate: chains.iter().map(|chain| chain.acceptance).sum::<f64>()
                / chains.len() as f64,
            divergences: chains.iter().map(|chain| chain.divergences).sum(),
            chains: chains.len(),
            warm_up: bayes.warm_up,
            thin: bayes.thin,
            leapfrog: bayes.leapfrog,
        };
        (posterior, covariance)
    }

    /// The largest R-hat and the smallest effective size.
    pub(crate) fn worst_mixing(&self) -> (f64, f64) {
        (
            self.r_hat.fold(f64::NAN, |a, &b| a.max(b)),
            self.bulk_size.fold(f64::NAN, |a, &b| a.min(b)),
        )
    }

    pub(super) fn verdict(&self, names: &[String]) -> (Stop, Vec<Warning>) {
        let is_unmixed = |&k: &usize| self.r_hat[k].is_nan() || self.r_hat[k] > MOST_R_HAT;
        let unmixed = Vec::from_iter((0..names.len()).filter(is_unmixed).map(|k| &names[k]));
        let advice = match self.leapfrog {
            Some(_) => "leave L and epsilon out, so that the sampler adapts",
            None => "raise nsim and burnin, or give a narrower prior",
        };
        let of_mixing = (!unmixed.is_empty()).then(|| {
            let names = listed(&unmixed);
            format!("the chains did not converge: R-hat is above {MOST_R_HAT}, or undefined, for {names}; {advice}")
        });
        let of_divergences = (self.divergences > 0).then(|| {
            let count = counted(self.divergences, "transition");
            format!("{count} diverged after the warm-up, so the draws may miss a part of the posterior; {advice}")
        });
        let stop = if unmixed.is_empty() { Stop::Converged } else { Stop::NotMixed };
        (stop, of_mixing.into_iter().chain(of_divergences).map(Warning::convergence).collect())
    }

    pub(crate) fn is_whole(&self, count: usize) -> bool {
        let draws = self.divergent.len();
        (self.draws.dim(), self.log_densities.len()) == ((draws, count), draws)
            && [&self.mean, &self.r_hat, &self.bulk_size, &self.tail_size].map(Array1::len)
                == [count; 4]
            && self.chains > 0
            && draws.is_multiple_of(self.chains)
    }
}
