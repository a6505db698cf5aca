//! What each estimator adds to a fit.

use ndarray::ArrayViewMut1;
use serde::{Deserialize, Serialize};

use super::bayes::Posterior;
use super::intercepts::FixedEffects;
use super::mixture::Classes;
use super::penalised::{Path, Shrunk};
use super::random::RandomEffect;
use super::summary::Fit;
use crate::statistics::{Shift, Statistics, are_alike};
use crate::support::{Control, Result, refuse};

/// The results that are particular to an [`Estimator`](super::Estimator).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Details {
    /// The fit's coefficients are the posterior mean, and its log-likelihood includes the prior.
    Posterior(Posterior),
    /// The fit has no covariance.
    ElasticNet(Path),
    /// The fit's coefficients are the marginal modes, and its log-likelihood is the maximum.
    Shrinkage(Shrunk),
    /// The fit's covariance is that of the joint fit.
    Fixed(FixedEffects),
    /// One item for each term. The fit's log-likelihood is the Laplace approximation.
    Random(Vec<RandomEffect>),
    /// The fit's coefficients are those of the largest class.
    Mixture(Classes),
}

impl Details {
    /// Whether its arrays agree with each other and with `count` statistics.
    pub(crate) fn is_whole(&self, count: usize) -> bool {
        match self {
            Self::Posterior(posterior) => posterior.is_whole(count),
            Self::ElasticNet(path) => path.is_whole(count),
            Self::Shrinkage(shrunk) => shrunk.is_whole(count),
            Self::Fixed(effects) => effects.is_whole(),
            Self::Random(terms) => terms.iter().all(|term| term.is_whole(count)),
            Self::Mixture(classes) => classes.is_whole(count),
        }
    }
}

impl Fit {
    /// Statistics and coefficients whose product is each row's fitted log rate, for
    /// [`diagnose`](crate::diagnose).
    ///
    /// With fixed or random effects, or with each level in its likeliest class, the statistics gain an
    /// offset that holds what differs by level.
    pub fn predictor(
        &self,
        statistics: &Statistics,
        control: &Control,
    ) -> Result<(Statistics, Vec<f64>)> {
        self.check(statistics)?;
        let (statistics, shifts) = (self.statistics(statistics, control)?, self.shifts());
        let coefficients = self.coefficients.to_vec();
        if shifts.is_empty() {
            return Ok((statistics, coefficients));
        }

        Ok((control.install(|| statistics.with_offset(&shifts, control))?, coefficients))
    }

    pub(crate) fn check(&self, statistics: &Statistics) -> Result<()> {
        let count = self.names.len();
        let belongs = are_alike(&self.names, statistics.coefficient_names())
            && self.details.as_ref().is_none_or(|details| details.is_whole(count))
            && self.half_lives.iter().map(|it| &it.term).eq(&statistics.provenance().estimated)
            && self.half_lives.iter().all(|it| it.estimate > 0.0 && it.estimate.is_finite())
            && self.smooths.iter().flat_map(|it| &it.columns).all(|&k| k < count)
            && [&self.coefficients, &self.gradient].map(|it| it.len()) == [count; 2]
            && self.sampling_errors.as_ref().is_none_or(|errors| errors.len() == count)
            && [&self.covariance, &self.information].map(|it| it.dim()) == [(count, count); 2];
        if !belongs {
            refuse!("the fit does not belong to these statistics");
        }
        Ok(())
    }

    /// Moves every estimate and every draw of coefficient `k`.
    pub(super) fn add_to(&mut self, k: usize, change: f64) {
        let add = |mut values: ArrayViewMut1<f64>| values += change;
        self.coefficients[k] += change;
        match &mut self.details {
            Some(Details::Posterior(it)) => {
                it.mean[k] += change;
                add(it.draws.column_mut(k));
            }
            Some(Details::Shrinkage(it)) => {
                it.unshrunk[k] += change;
                it.draws.columns_mut().into_iter().skip(k).take(1).for_each(add);
            }
            Some(Details::ElasticNet(it)) => add(it.coefficients.column_mut(k)),
            Some(Details::Mixture(it)) => add(it.coefficients.row_mut(k)),
            Some(Details::Fixed(_) | Details::Random(_)) | None => {}
        }
    }

    /// What differs by level.
    pub(crate) fn shifts(&self) -> Vec<Shift<'_>> {
        match &self.details {
            Some(Details::Random(terms)) => terms.iter().flat_map(RandomEffect::shifts).collect(),
            Some(Details::Fixed(effects)) => effects.shifts(),
            Some(Details::Mixture(classes)) => classes.shifts(),
            _ => Vec::new(),
        }
    }
}
