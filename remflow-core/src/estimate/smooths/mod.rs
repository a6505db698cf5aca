//! Smooth terms: the maximum of a penalised likelihood, with weights that are chosen from the data.

mod penalty;

use ndarray::{Axis, aview1};
use serde::{Deserialize, Serialize};

use super::summary::Fit;
use crate::math::newton::{self, FIRST_RADIUS, Maximum};
use crate::math::{Backtracking, Derivatives, Objective, Test, is_no_worse, linalg};
use crate::support::Result;
pub(super) use penalty::Penalties;

/// The weights follow the coefficients until a step moves no predictor by more than this.
const LAST_REACH: f64 = 1e-3;
/// They stay as they are after this many steps, since the two can chase each other for ever.
const MOST_STEPS: usize = 40;

/// What a fit says of one smooth term.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SmoothTerm {
    /// Its name.
    pub term: String,
    /// The positions of its coefficients.
    pub columns: Vec<usize>,
    /// The weight of its penalty.
    pub weight: f64,
    /// Its effective degrees of freedom. A straight line has 1.
    #[serde(with = "crate::support::floats")]
    pub df: f64,
    /// The χ² of the test that it is 0 throughout.
    #[serde(with = "crate::support::floats")]
    pub statistic: f64,
    /// The degrees of freedom of that test.
    pub test_df: usize,
}

impl SmoothTerm {
    /// That test.
    pub fn test(&self) -> Test {
        Test::new(self.statistic, self.test_df)
    }
}

impl Penalties {
    /// The penalised maximum of `objective`, from `beta` and the derivatives of `objective` there.
    pub(super) fn maximise(
        &mut self,
        objective: &mut dyn Objective,
        (mut beta, mut here): (Vec<f64>, Derivatives),
        ranges: &[f64],
        max_iterations: usize,
    ) -> Result<Maximum> {
        let (mut steps, mut is_near) = (0, false);
        while steps < MOST_STEPS.min(max_iterations / 2) {
            // Far from the maximum, the quadratic says nothing about smoothness.
            if is_near {
                self.choose_weights(&beta, &here);
            }
            let penalised = self.applied(&beta, here.clone(), 1.0);
            let Some(inverse) = linalg::inverse(&penalised.information_matrix()) else { break };
            let change = inverse.dot(&aview1(&penalised.gradient));
            let reach = self.reach(&change.to_vec(), ranges);
            if !is_near && reach < FIRST_RADIUS / 4.0 {
                is_near = true;
                continue;
            }
            if reach < LAST_REACH {
                break;
            }
            let found =
                Backtracking::halving((FIRST_RADIUS / reach).min(1.0)).search(|length| {
                    let trial = (length * &change + aview1(&beta)).to_vec();
                    let there = objective.evaluate(&trial)?;
                    let value = self.applied(&trial, there.clone(), 1.0).value;
                    Ok((there.is_finite() && is_no_worse(value, penalised.value))
                        .then_some((trial, there)))
                })?;
            let Some((_, next)) = found else { break };
            ((beta, here), steps) = (next, steps + 1);
        }
        let at_start = self.applied(&beta, here, 1.0);
        let mut penalised = |beta: &[f64]| Ok(self.applied(beta, objective.evaluate(beta)?, 1.0));
        let found = newton::maximise_sparingly(
            &mut penalised,
            beta,
            at_start,
            ranges.to_vec(),
            max_iterations - steps,
        )?;
        Ok(Maximum { iterations: steps + found.iterations, ..found })
    }

    /// A bound on what `change` does to a predictor. The hats of a smooth add up to 1 at most.
    pub(super) fn reach(&self, change: &[f64], ranges: &[f64]) -> f64 {
        let mut sizes =
            Vec::from_iter(change.iter().zip(ranges).map(|(change, range)| change.abs() * range));
        let of_term = |own: &penalty::Penalty| {
            own.columns.iter().map(|&k| std::mem::take(&mut sizes[k])).fold(0.0, f64::max)
        };
        self.0.iter().map(of_term).sum::<f64>() + sizes.iter().sum::<f64>()
    }

    /// Completes the `fit` of the penalised likelihood.
    pub(super) fn describe(&self, fit: &mut Fit) {
        let beta = fit.coefficients.to_vec();
        fit.log_likelihood -= self.applied(&beta, Derivatives::zeros(beta.len()), 1.0).value;
        let describe = |own: &penalty::Penalty| {
            let estimates = fit.coefficients.select(Axis(0), &own.columns);
            let found =
                components(&own.block(&fit.covariance), &(own.weight * &own.matrix), &estimates);
            let found = found.unwrap_or_else(|| vec![(f64::NAN, f64::NAN)]);
            // The test leaves out what the penalty has all but removed (Wood 2013).
            let tested: f64 = found.iter().map(|it| it.0 * (2.0 - it.0)).sum();
            let test_df = ((tested - 0.05).ceil() as usize).clamp(1, found.len());
            SmoothTerm {
                term: own.name.clone(),
                columns: own.columns.clone(),
                weight: own.weight,
                df: found.iter().map(|it| it.0).sum(),
                statistic: found[..test_df].iter().map(|it| it.1 * it.1).sum(),
                test_df,
            }
        };
        fit.smooths = self.0.iter().map(describe).collect();
    }
}

/// Independent components of a term, each with the share of it that the penalty leaves and its z.
/// The least penalised come first.
fn components(
    covariance: &ndarray::Array2<f64>,
    penalty: &ndarray::Array2<f64>,
    estimates: &ndarray::Array1<f64>,
) -> Option<Vec<(f64, f64)>> {
    let root = linalg::cholesky(covariance)?;
    let (removed, vectors) = linalg::eigen(&root.t().dot(penalty).dot(&root))?;
    let z = root.dot(&vectors).t().dot(&linalg::inverse(covariance)?.dot(estimates));
    let mut found = Vec::from_iter(removed.iter().map(|it| (1.0 - it).clamp(0.0, 1.0)).zip(z));
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    Some(found)
}
