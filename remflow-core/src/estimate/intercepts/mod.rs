//! An intercept for each actor or other level, fixed or random, from passes for the margins alone.

mod determinant;
mod fixed;
mod groups;
mod profile;
mod random;
mod system;

pub(super) use fixed::fit as fit_fixed;
pub use fixed::{FixedEffect, FixedEffects};
pub(super) use groups::deserialize_groups;
pub(super) use random::fit as fit_random;

use super::problem::Problem;
use super::smooths::Penalties;
use crate::math::Derivatives;
use crate::math::newton::Stop;
use crate::support::{Result, refuse};
use profile::Profile;

/// Where the profile is climbed from: the fit without the intercepts, or else the null model.
fn start(
    problem: &mut Problem,
    profile: &mut Profile,
    penalties: &mut Penalties,
) -> Result<(Vec<f64>, Derivatives)> {
    let plain = problem.maximise_with(penalties, None)?;
    for beta in (plain.stop == Stop::Converged)
        .then_some(plain.beta)
        .into_iter()
        .chain([problem.start.clone()])
    {
        // So far away, the slopes predict nothing.
        profile.beta.clone_from(&beta);
        let there = profile.evaluate_within(&beta, profile.tolerance(f64::INFINITY))?;
        if there.is_finite() {
            return Ok((beta, there));
        }
    }
    refuse!(
        "the rates with an intercept for each level are beyond the range of a float; use a transform for counts"
    )
}
