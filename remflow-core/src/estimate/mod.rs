//! The estimators. All start from one [`Problem`], so each serves every model and backend.

mod attribute;
mod bayes;
mod centring;
mod cluster_cost;
mod details;
mod first_estimate;
mod half_lives;
mod identify;
mod intercepts;
mod joined;
mod mixture;
mod multinomial;
mod null_model;
mod penalised;
#[cfg(feature = "polars")]
mod polars;
mod problem;

mod random;
mod sandwich;
mod smooths;
mod summary;
mod table;
mod waic;
mod windows;

use crate::likelihood::PASSES_FROM_GUESS;
use serde::Deserialize;

use crate::data::{Process, RiskSetKind};
use crate::design::{ColumnInfo, Group};
use crate::likelihood::{FIT_PASSES, LikelihoodOptions, Ties};
use crate::statistics::Statistics;
use crate::support::{Control, Result, Warning, listed, refuse};
use problem::Problem;
use smooths::Penalties;

pub use attribute::{AttributeFit, AttributeKind, fit_attribute};
pub(crate) use bayes::normal_vector;
pub use bayes::{Bayes, Leapfrog, NormalPrior, Posterior};
pub use details::Details;
pub use half_lives::HalfLife;
pub use intercepts::{FixedEffect, FixedEffects};
pub use joined::JoinedFit;
pub use mixture::{Classes, Mixture};
pub use penalised::{
    CrossValidation, ElasticNet, Folds, LambdaRule, Path, Penalised, Shrinkage, ShrinkagePrior,
    Shrunk,
};
pub use random::{RandomEffect, RandomTerm};
pub use sandwich::{Cluster, Clusters};
pub use smooths::SmoothTerm;
pub use summary::Fit;
pub use table::Coefficient;
pub(crate) use table::tail;
pub use waic::Waic;
pub use windows::{Window, WindowFits, Windows, fit_windows};

/// What is estimated, and how.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Estimator {
    /// Constant or collinear statistics are errors.
    #[default]
    MaximumLikelihood,
    /// Draws from the posterior under a normal prior.
    Bayes(Bayes),
    /// The lasso, the ridge and what lies between.
    ElasticNet(ElasticNet),
    /// A shrinkage prior on the normal approximation of the likelihood.
    Shrinkage(Shrinkage),
    /// Maximum likelihood with a free intercept for each level of each group.
    Fixed(#[serde(deserialize_with = "intercepts::deserialize_groups")] Vec<Group>),
    /// Normal random effects, by the Laplace approximation.
    Random(#[serde(deserialize_with = "RandomTerm::deserialize_all")] Vec<RandomTerm>),
    /// Latent classes, each with coefficients of its own.
    Mixture(Mixture),
}

impl Estimator {
    /// With the attributes of its groups read.
    fn resolved(&self, statistics: &Statistics) -> Result<Self> {
        let mut resolved = self.clone();
        let groups: Vec<&mut Group> = match &mut resolved {
            Self::Fixed(groups) => groups.iter_mut().collect(),
            Self::Random(terms) => terms.iter_mut().map(|it| &mut it.group).collect(),
            Self::Mixture(mixture) => vec![&mut mixture.group],
            _ => Vec::new(),
        };
        for group in groups {
            *group = statistics.resolved(group)?;
        }
        Ok(resolved)
    }
}

/// How a model is fitted.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FitOptions {
    /// By default maximum likelihood.
    pub estimator: Estimator,
    /// Which likelihood is maximised, and where it is computed.
    pub likelihood: LikelihoodOptions,
    /// The most Newton steps. 200 by default; about ten are usual.
    pub max_iterations: usize,
    /// Also compute WAIC, at one pass for each draw.
    pub waic: Option<Waic>,
    /// Makes the covariance a sandwich. In ordinal time the rule for ties is then Breslow's.
    pub cluster: Option<Cluster>,
}

impl Default for FitOptions {
    fn default() -> Self {
        Self {
            estimator: Estimator::default(),
            likelihood: LikelihoodOptions::default(),
            max_iterations: 200,
            waic: None,
            cluster: None,
        }
    }
}

impl FitOptions {
    /// For `what`, which needs each event to be a draw from its whole risk set.
    fn with_breslow(&self, statistics: &Statistics, what: &str) -> Result<Self> {
        let (mut options, ties) = (self.clone(), self.likelihood.ties);
        if statistics.is_ordinal() {
            if !matches!(ties, Ties::Auto | Ties::Breslow) {
                refuse!("ties='{ties}' does not apply to {what}, which use Breslow's rule");
            }
            options.likelihood.ties = Ties::Breslow;
        }
        Ok(options)
    }
}

/// Estimates the coefficients of `statistics`.
///
/// If the estimator does not converge, the result says so in [`Fit::stop`] and [`Fit::warnings`].
pub fn fit(statistics: &Statistics, options: &FitOptions, control: &Control) -> Result<Fit> {
    let mut fit = estimate(statistics, options, control)?;
    // The plan of a finished fit has advice only if the CPU took over from a device.
    fit.warnings.extend(fit.plan.advice.clone().map(Warning::input));
    statistics.instant_ends().into_iter().for_each(|it| fit.add_to(it.column, it.gain));
    fit.remarks.extend(statistics.remarks());
    fit.warnings.extend(conditions_on_the_future(statistics));
    Ok(fit)
}

/// On an active risk set, a dyad without a past is at risk only because it has an event to come.
fn conditions_on_the_future(statistics: &Statistics) -> Option<Warning> {
    let kind = statistics.history().options().riskset;
    // Ends do not act on the history's risk set.
    let is_biased = |it: &&ColumnInfo| it.reads_the_past() && it.process != Some(Process::End);
    let effects = Vec::from_iter(statistics.columns().iter().filter(is_biased).map(|it| &it.name));
    let is_active = matches!(kind, RiskSetKind::Active | RiskSetKind::ActiveSaturated);
    (is_active && !effects.is_empty()).then(|| {
        Warning::input(format!(
            "riskset='{kind}' conditions on the future, since its dyads are chosen by events that are yet \
             to come. That biases effects of the past ({}); use the full risk set",
            listed(effects)
        ))
    })
}

fn estimate(statistics: &Statistics, options: &FitOptions, control: &Control) -> Result<Fit> {
    options.waic.map(Waic::check).transpose()?;
    let has_draws = matches!(options.estimator, Estimator::MaximumLikelihood | Estimator::Bayes(_));
    if options.waic.is_some() && !has_draws {
        refuse!("WAIC does not apply to fits with a penalty, fixed or random effects or a mixture");
    }
    let is_plain = matches!(options.estimator, Estimator::MaximumLikelihood);
    if options.cluster.is_some() && !is_plain {
        refuse!("cluster applies to maximum likelihood only, without fixed or random effects");
    }
    let takes_smooths =
        is_plain || matches!(options.estimator, Estimator::Fixed(_) | Estimator::Random(_));
    if statistics.has_smooths()
        && !(takes_smooths
            && options.cluster.is_none()
            && statistics.provenance().estimated.is_empty())
    {
        refuse!(
            "s() and tv() do not apply with cluster, estimated half-lives, priors, penalties or mixtures"
        );
    }
    let options =
        &FitOptions { estimator: options.estimator.resolved(statistics)?, ..options.clone() };
    if !is_plain || options.cluster.is_some() {
        let what = if is_plain { "cluster" } else { "an estimator other than maximum likelihood" };
        statistics.refuse_coordination(what)?;
    }
    if let Estimator::Mixture(Mixture { concomitant: Some(concomitant), .. }) = &options.estimator {
        statistics.check_same_rows(concomitant)?;
        concomitant.check_known()?;
    }
    if !statistics.provenance().estimated.is_empty()
        && is_plain
        && options.cluster.is_none()
        && options.waic.is_none()
    {
        return control.install(|| half_lives::fit(statistics, options, control));
    }
    let fit = run(&statistics.split(control)?, options, None, control)?;
    match fit.converged().then(|| statistics.refined(&fit.coefficients.to_vec(), control)) {
        Some(Ok(Some(finer))) => run(&finer, options, Some(&fit), control),
        Some(Err(error)) => Err(error),
        _ => Ok(fit),
    }
}

/// For statistics whose waiting times are split. `coarse` is the same fit on fewer nodes.
fn run(
    statistics: &Statistics,
    options: &FitOptions,
    coarse: Option<&Fit>,
    control: &Control,
) -> Result<Fit> {
    let statistics = &statistics.for_estimators(control)?;
    control.install(|| match &options.estimator {
        Estimator::MaximumLikelihood => maximise(statistics, options, coarse, control),
        Estimator::Bayes(bayes) => bayes.fit(statistics, options, control),
        Estimator::ElasticNet(net) => net.fit(statistics, options, control),
        Estimator::Shrinkage(shrinkage) => shrinkage.fit(statistics, options, control),
        Estimator::Fixed(groups) => intercepts::fit_fixed(groups, statistics, options, control),
        Estimator::Random(terms) => random::fit(terms, statistics, options, control),
        Estimator::Mixture(mixture) => mixture.fit(statistics, options, control),
    })
}

fn maximise(
    statistics: &Statistics,
    options: &FitOptions,
    coarse: Option<&Fit>,
    control: &Control,
) -> Result<Fit> {
    let passes = if coarse.is_some() { PASSES_FROM_GUESS } else { FIT_PASSES };
    let passes = passes.saturating_add(options.waic.map_or(0, |waic| waic.draws));
    let options = &match options.cluster {
        Some(cluster) => cluster
            .check(statistics)
            .and_then(|()| options.with_breslow(statistics, "clustered errors"))?,
        None => options.clone(),
    };
    let mut problem = Problem::new(statistics, options, passes, control)?;
    let (mut penalties, guess) = (Penalties::new(statistics)?, coarse.map(|fit| &fit.coefficients));
    let maximum = problem.maximise_with(&mut penalties, guess)?;
    let covariance = crate::math::linalg::inverse(&maximum.derivatives.information_matrix());
    let waic = match (options.waic, &covariance) {
        (Some(waic), Some(covariance)) => {
            Some(waic.compute(&mut problem.likelihood, &maximum.beta, covariance, control)?)
        }
        (Some(_), None) => Some(f64::NAN),
        (None, _) => None,
    };
    let mut fit = Fit { waic, ..problem.summarise(&maximum) };
    penalties.describe(&mut fit);
    coarse.inspect(|it| {
        (fit.iterations, fit.passes) = (fit.iterations + it.iterations, fit.passes + it.passes)
    });
    problem.add_sampling_noise(&mut fit, &maximum)?;
    // A sandwich is made from the sampled scores, so it has their noise already.
    if let (Some(cluster), Some(inverse)) = (options.cluster, &covariance) {
        cluster.apply(&mut fit, &problem, &maximum.beta, inverse)?;
    }
    Ok(fit)
}
