//! Draws from the posterior under a normal prior.

mod density;
mod leapfrog;
mod mixing;
mod nuts;
mod posterior;

use ndarray::{Array1, Array2, ArrayView1};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde::Deserialize;

use super::FitOptions;
use super::details::Details;
use super::problem::Problem;
use super::summary::Fit;
use super::waic::Waic;
use crate::likelihood::Likelihood;
use crate::math::newton::{self, Maximum};
use crate::math::{Backtracking, linalg};
use crate::statistics::Statistics;
use crate::support::{Control, Result, limits, map_jobs, random_stream, refuse};
use density::{Coordinates, Density, Prior};

pub use leapfrog::Leapfrog;
pub use posterior::Posterior;
pub(crate) use posterior::moments;

/// About how many passes the adaptive sampler takes for a draw.
const PASSES_PER_DRAW: usize = 4;

/// The prior and the sampler of a Bayesian fit.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Bayes {
    /// By default flat for baselines, and N(0, 100) for each slope. Under the convention `remstats`
    /// the baselines have N(0, 100) too.
    pub prior: NormalPrior,
    /// The iterations of each chain after the warm-up. 2,000 by default.
    pub iterations: usize,
    /// The iterations before those, in which the sampler adapts. 1,000 by default.
    pub warm_up: usize,
    /// 2 by default. They run side by side.
    pub chains: usize,
    /// One in this many iterations is kept. 1 by default.
    pub thin: usize,
    /// Coefficients to start from: one vector for all chains, or one for each. By default the
    /// chains start around the posterior mode.
    pub starts: Vec<Vec<f64>>,
    /// Fixed steps with unit mass, in place of the No-U-Turn sampler.
    pub leapfrog: Option<Leapfrog>,
    /// Fixes the draws.
    pub seed: u64,
}

/// A normal prior. Once either field is given, it holds for all coefficients, baselines included.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct NormalPrior {
    /// By default zeros.
    pub mean: Option<Vec<f64>>,
    /// The rows of a positive definite matrix. By default 100 times the identity.
    pub covariance: Option<Vec<Vec<f64>>>,
}

impl Default for Bayes {
    fn default() -> Self {
        let (prior, starts) = Default::default();
        Self {
            prior,
            iterations: 2000,
            warm_up: 1000,
            chains: 2,
            thin: 1,
            starts,
            leapfrog: None,
            seed: 0,
        }
    }
}

/// One iteration of a sampler.
struct Transition {
    position: Array1<f64>,
    log_density: f64,
    acceptance: f64,
    has_diverged: bool,
}

#[derive(Default)]
struct Chain {
    /// In centred coefficients, one after another.
    draws: Vec<f64>,
    log_densities: Vec<f64>,
    divergent: Vec<bool>,
    divergences: usize,
    acceptance: f64,
    passes: usize,
}

pub(crate) fn normal_vector(length: usize, random: &mut ChaCha8Rng) -> Array1<f64> {
    Array1::from_shape_simple_fn(length, || random.sample(StandardNormal))
}

impl Bayes {
    pub(super) fn fit(
        &self,
        statistics: &Statistics,
        options: &FitOptions,
        control: &Control,
    ) -> Result<Fit> {
        self.check(statistics)?;
        let length = self.warm_up.saturating_add(self.iterations);
        let steps = self.leapfrog.map_or(PASSES_PER_DRAW, |fixed| fixed.steps);
        let mut problem = Problem::new(statistics, options, length.saturating_mul(steps), control)?;
        let [forth, back] = problem.centring.matrices();
        let prior = Prior::new(&self.prior, statistics, &forth, &back)?;
        let mode = mode(&mut problem, &prior)?;
        let coordinates = match self.leapfrog {
            Some(_) => Coordinates {
                origin: mode.beta.clone().into(),
                factor: back.clone(),
                inverse: forth.clone(),
            },
            None => Coordinates::whitening(&mode)?,
        };

        control.begin("sampling", length.saturating_mul(self.chains));
        let (task, quiet) = (&problem.task, &control.quiet());
        let chains = map_jobs(self.chains, problem.likelihood.most_at_once(), |index| {
            let likelihood = Likelihood::prepare(task, &options.likelihood, quiet)?;
            let density =
                Density { likelihood, prior: &prior, coordinates: &coordinates, control: quiet };
            let given = self.starts.get(index).or(self.starts.first());
            let start =
                given.map(|start| coordinates.position_of(&back.dot(&ArrayView1::from(start))));
            self.run(density, start, random_stream(self.seed, index), control)
        })?;

        let centred = Vec::from_iter(chains.iter().flat_map(|chain| &chain.draws).copied());
        let shape = (centred.len() / mode.beta.len(), mode.beta.len());
        let centred = Array2::from_shape_vec(shape, centred).expect("each draw is whole");
        let (posterior, covariance) = Posterior::new(self, centred.dot(&forth.t()), &chains);
        let waic = options.waic.map(|waic| {
            let count = waic.draws.min(centred.nrows());
            let draws = (0..count).map(|draw| centred.row(draw * centred.nrows() / count).to_vec());
            Waic::of_draws(draws, &mut problem.likelihood, control)
        });
        let beta = moments(&centred).0.to_vec();
        let there = Maximum { derivatives: problem.evaluate(&beta)?, beta, ..mode };
        let (stop, warnings) = posterior.verdict(statistics.names());
        Ok(Fit {
            coefficients: posterior.mean.clone(),
            covariance,
            log_likelihood: prior.added_to(there.derivatives.clone(), &there.beta).value,
            waic: waic.transpose()?,
            stop,
            iterations: length,
            passes: problem.likelihood.passes
                + chains.iter().map(|chain| chain.passes).sum::<usize>(),
            warnings: [problem.warn_of_unidentified("prior"), warnings].concat(),
            details: Some(Details::Posterior(posterior)),
            ..problem.summarise(&there)
        })
    }

    fn check(&self, statistics: &Statistics) -> Result<()> {
        let count = statistics.names().len();
        if count == 0 {
            refuse!("the model has no statistic, so there is no posterior to draw from");
        }
        if self.chains == 0 || self.thin == 0 {
            refuse!("nchains and thin must be at least 1");
        }
        let kept = self.iterations.div_ceil(self.thin);
        if kept < 2 {
            refuse!(
                "nsim ({}) and thin ({}) leave fewer than 2 draws in a chain",
                self.iterations,
                self.thin
            );
        }
        limits::check("nchains", self.chains, limits::CHAINS)?;
        let bytes = 48.0 * kept as f64 * self.chains as f64 * (count + 2) as f64;
        limits::check_memory_or("keeping the draws", bytes, "lower nsim or raise thin")?;
        if self.starts.len() > 1 && self.starts.len() != self.chains {
            refuse!(
                "init has {} rows for {} chains; it takes one row for each chain",
                self.starts.len(),
                self.chains
            );
        }
        for start in &self.starts {
            statistics
                .check_coefficients(start)
                .map_err(|error| crate::support::Error::Input(format!("init: {error}")))?;
        }
        self.leapfrog.map_or(Ok(()), Leapfrog::check)
    }

    fn run(
        &self,
        mut density: Density,
        given: Option<Array1<f64>>,
        mut random: ChaCha8Rng,
        control: &Control,
    ) -> Result<Chain> {
        let (coordinates, count) = (density.coordinates, density.coordinates.origin.len());
        let is_given = given.is_some();
        let mut start = given.unwrap_or_else(|| match self.leapfrog {
            Some(_) => Array1::zeros(count),
            // R-hat needs starts that differ, and nuts-rs one with a slope.
            None => normal_vector(count, &mut random),
        });
        let search =
            Backtracking { tries: if is_given { 1 } else { 40 }, ..Backtracking::halving(1.0) };
        let Some((share, _)) = search.search(|share| density.at((share * &start).view()))? else {
            refuse!(
                "the likelihood is beyond the range of a float where a chain starts; change init"
            )
        };
        start *= share;
        let (mut chain, mut done) = (Chain::default(), 0usize);
        let record = |next: Transition| {
            if let Some(iteration) = done.checked_sub(self.warm_up) {
                chain.acceptance += next.acceptance / self.iterations as f64;
                chain.divergences += usize::from(next.has_diverged);
                if iteration.is_multiple_of(self.thin) {
                    chain.draws.extend(coordinates.coefficients_at(next.position.view()));
                    chain.log_densities.push(next.log_density);
                    chain.divergent.push(next.has_diverged);
                }
            }
            done += 1;
            control.advance(1);
            done < self.warm_up.saturating_add(self.iterations)
        };
        match self.leapfrog {
            Some(fixed) => fixed.sample(&mut density, start, &mut random, record)?,
            None => nuts::sample(&mut density, start, self.warm_up, &mut random, record)?,
        }
        Ok(Chain { passes: density.likelihood.passes, ..chain })
    }
}

fn mode(problem: &mut Problem, prior: &Prior) -> Result<Maximum> {
    let (start, ranges, limit) =
        (problem.start.clone(), problem.ranges.clone(), problem.options.max_iterations);
    let at_start = prior.added_to(problem.at_start()?, &start);
    if linalg::cholesky(&at_start.information_matrix()).is_none() {
        refuse!(
            "the prior is too wide to identify the coefficients of constant or collinear statistics"
        );
    }
    let mut posterior = |beta: &[f64]| Ok(prior.added_to(problem.evaluate(beta)?, beta));
    newton::maximise(&mut posterior, start, at_start, ranges, limit)
}
