//! Finds a point near the maximum at a fraction of the cost of Newton's first steps.

use crate::likelihood::{Likelihood, Rough, Running};
use crate::math::newton::{self, Maximum, Stop};
use crate::math::{Derivatives, Objective, corrected_steps, linalg, quasi_newton};
use crate::support::{Control, Result};

/// Some coefficients, the whole likelihood there, and the steps on it that led there.
pub(super) type Estimate = (Vec<f64>, Derivatives, usize);

/// The maximum of the `rough` likelihood, if it has one, from `start` and its pass there. At most
/// `most` cheap steps on the `whole` likelihood follow.
pub(super) fn first_estimate(
    whole: &mut Likelihood,
    mut rough: Rough,
    (start, at_start): (Vec<f64>, Derivatives),
    ranges: &[f64],
    most: usize,
    control: &Control,
) -> Result<Option<Estimate>> {
    let mut share = 1.0;
    let mut objective = |beta: &[f64]| {
        let found;
        (found, share) = rough.evaluate(whole, beta, control)?;
        Ok(found)
    };
    let Maximum { mut beta, derivatives, stop, .. } =
        newton::maximise_roughly(&mut objective, start, at_start, ranges.to_vec())?;
    let Some(inverse) =
        linalg::inverse(&derivatives.information_matrix()).filter(|_| stop == Stop::Converged)
    else {
        return Ok(None);
    };
    let (has_cheap_scores, whole, mut steps) =
        (whole.has_cheap_scores(), &mut Running(whole, control), 0);
    if has_cheap_scores {
        let reach =
            if rough.sample().is_some() { corrected_steps::LAST_REACH } else { newton::LAST_REACH };
        steps = quasi_newton::approach(whole, &mut beta, inverse * share, ranges, reach, most)?;
    }
    let mut here = whole.evaluate(&beta)?;
    if let Some(sample) = rough.sample().filter(|_| here.is_finite()) {
        let sample = &mut Running(sample, &control.quiet());
        steps += corrected_steps::approach(
            whole,
            (sample, share),
            &mut beta,
            &mut here,
            ranges,
            most - steps,
        )?;
    }
    Ok(Some((beta, here, steps)))
}
