//! What each estimator adds to a fit.

use serde::{Deserialize, Serialize};

use super::{Classes, Fit, Path, Posterior, RandomEffect, Shrunk};
use crate::control::Control;
use crate::error::{Result, refuse};
use crate::statistics::Statistics;

/// The results that are particular to an [`Estimator`](super::Estimator).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Details {
    /// The fit's coefficients are the likeliest draw, and its log-likelihood includes the prior.
    Posterior(Posterior),
    /// The fit has no covariance.
    ElasticNet(Path),
    /// The fit's coefficients are the marginal modes, and its log-likelihood is the maximum.
    Shrinkage(Shrunk),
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
            Self::Random(terms) => terms.iter().all(|term| term.is_whole(count)),
            Self::Mixture(classes) => classes.is_whole(count),
        }
    }
}

impl Fit {
    /// Statistics and coefficients whose product is each row's fitted log rate, for
    /// [`diagnose`](crate::diagnose).
    ///
    /// With random effects, or with each level in its likeliest class, the statistics gain a last
    /// column with coefficient 1 that holds what differs by level.
    pub fn predictor(
        &self,
        statistics: &Statistics,
        control: &Control,
    ) -> Result<(Statistics, Vec<f64>)> {
        let is_whole = self.details.as_ref().is_none_or(|it| it.is_whole(self.names.len()));
        if statistics.names() != self.names || !is_whole {
            refuse!("the fit does not belong to these statistics");
        }
        let mut coefficients = self.coefficients.to_vec();
        let shifts: Vec<_> = match &self.details {
            Some(Details::Random(terms)) => terms.iter().flat_map(RandomEffect::shifts).collect(),
            Some(Details::Mixture(classes)) => classes.shifts(),
            _ => return Ok((statistics.clone(), coefficients)),
        };
        coefficients.push(1.0);
        Ok((control.install(|| statistics.with_offset(&shifts, control))?, coefficients))
    }
}
