//! Newton steps that take the terms beyond the second from a cheap approximation of the objective.

use ndarray::{Array1, aview1};

use super::derivatives::Derivatives;
use super::objective::Objective;
use super::{linalg, newton, packed};
use crate::support::Result;

/// A step that moves no predictor by more than this leaves nothing to correct.
const SHORT_REACH: f64 = 2e-3;
/// A step within this reach is the last, and takes no pass. It changes the information by less than
/// this share, and the approximation supplies most of that.
pub(crate) const LAST_REACH: f64 = 2e-4;
const MOST_STEPS: usize = 4;
const CORRECTIONS: usize = 2;

/// Moves `beta`, where `objective` has the derivatives `here`, towards the maximum. `rough` is about
/// a `share` of the objective. It returns the number of steps, which is at most `most`.
pub(crate) fn approach(
    objective: &mut dyn Objective,
    (rough, share): (&mut dyn Objective, f64),
    beta: &mut Vec<f64>,
    here: &mut Derivatives,
    ranges: &[f64],
    most: usize,
) -> Result<usize> {
    let most = most.min(MOST_STEPS);
    for step in 0..most {
        let Some(inverse) = linalg::inverse(&here.information_matrix()) else { return Ok(step) };
        let plain = inverse.dot(&aview1(&here.gradient));
        let reach = plain.abs().dot(&aview1(ranges));
        if (newton::LAST_REACH..LAST_REACH).contains(&reach) {
            take_last_step((rough, share), beta, here, &plain)?;
            return Ok(step + 1);
        }
        if reach < SHORT_REACH {
            return Ok(step);
        }
        let (start, mut change) = (rough.evaluate(beta)?, plain.clone());
        let moved = |change: &Array1<f64>| (change + &aview1(beta)).to_vec();
        // The approximation is given the score for which its own Newton step is the plain one. Then
        // it does no harm that it has too much or too little of some kind of row.
        let target = &aview1(&start.gradient) - &start.information_matrix().dot(&plain);
        for _ in 0..CORRECTIONS {
            let there = rough.evaluate(&moved(&change))?;
            let Some(inverse) = linalg::inverse(&there.information_matrix()) else {
                return Ok(step);
            };
            change += &inverse.dot(&(&aview1(&there.gradient) - &target));
        }
        // A correction as long as the step itself, in standard errors, cannot be trusted.
        let size = |change: &Array1<f64>| change.dot(&here.information_matrix().dot(change));
        let is_trusted = 4.0 * size(&(&change - &plain)) < size(&plain);
        let trial = moved(&change);
        match is_trusted.then(|| objective.evaluate(&trial)).transpose()? {
            Some(there) if there.is_finite() && there.value > here.value => {
                (*beta, *here) = (trial, there)
            }
            _ => return Ok(step),
        }
    }
    Ok(most)
}

/// Takes Newton's step `change` on trust.
fn take_last_step(
    (rough, share): (&mut dyn Objective, f64),
    beta: &mut [f64],
    here: &mut Derivatives,
    change: &Array1<f64>,
) -> Result<()> {
    let before = rough.evaluate(beta)?.information;
    packed::add_scaled(beta, 1.0, &change.to_vec());
    let after = rough.evaluate(beta)?.information;
    here.value += change.dot(&aview1(&here.gradient)) / 2.0;
    here.gradient.fill(0.0);
    for (own, (after, before)) in here.information.iter_mut().zip(after.iter().zip(before)) {
        *own += (after - before) / share;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two Poisson counts of 100, each with a coefficient and an exposure of its own.
    fn poisson(exposures: [f64; 2], beta: &[f64]) -> Result<Derivatives> {
        let means = [0, 1].map(|k| exposures[k] * beta[k].exp());
        Ok(Derivatives {
            value: (0..2).map(|k| 100.0 * beta[k] - means[k]).sum(),
            gradient: means.map(|mean| 100.0 - mean).to_vec(),
            information: vec![means[0], 0.0, means[1]],
            terms: Vec::new(),
        })
    }

    #[test]
    fn a_wrong_exposure_in_the_approximation_does_no_harm() {
        let mut whole = |beta: &[f64]| poisson([100.0, 100.0], beta);
        let mut rough = |beta: &[f64]| poisson([60.0, 130.0], beta);
        let mut beta = vec![0.3, -0.3];
        let mut here = whole(&beta).unwrap();
        approach(&mut whole, (&mut rough, 1.0), &mut beta, &mut here, &[1.0; 2], 1).unwrap();
        // Newton's own step would leave 0.04.
        assert!(beta.iter().all(|it| it.abs() < 1e-5), "{beta:?}");
    }
}
