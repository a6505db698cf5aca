//! The No-U-Turn sampler of nuts-rs.

use std::cell::Cell;
use std::collections::HashMap;

use ndarray::{Array1, aview_mut1};
use nuts_rs::{
    Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, KineticEnergyKind,
    LogpError, Settings,
};
use rand::rngs::ChaCha8Rng;

use super::density::Density;
use super::{Transition, normal_vector};
use crate::support::{Error, Result};

/// About a quarter turn, which gives an independent draw. A half turn would only mirror the last.
const LONGEST_STEP: f64 = 1.6;

/// If the log density's gap from the normal one varies by less than this over so many draws, one such
/// step is all that a draw needs.
const NORMAL_SPREAD: f64 = 0.15;
const PROBES: usize = 24;
const FARTHEST_START: f64 = 5.0;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("the likelihood is beyond the range of a float")]
    OutOfRange,
    #[error("the likelihood could not be computed")]
    Fatal,
}

impl LogpError for Failure {
    fn is_recoverable(&self) -> bool {
        matches!(self, Self::OutOfRange)
    }
}

struct Target<'a, 'b> {
    density: &'a mut Density<'b>,
    /// Our own error, which nuts-rs would hand back as text.
    error: &'a Cell<Option<Error>>,
}

impl HasDims for Target<'_, '_> {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        HashMap::from([("unconstrained_parameter".to_owned(), self.dim() as u64)])
    }
}

impl CpuLogpFunc for Target<'_, '_> {
    type LogpError = Failure;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.density.coordinates.origin.len()
    }

    fn logp(
        &mut self,
        position: &[f64],
        gradient: &mut [f64],
    ) -> std::result::Result<f64, Failure> {
        let there = self.density.at(position.into()).map_err(|error| {
            self.error.set(Some(error));
            Failure::Fatal
        });
        let (value, slope) = there?.ok_or(Failure::OutOfRange)?;
        aview_mut1(gradient).assign(&slope);
        Ok(value)
    }

    fn expand_vector<R: rand::Rng + ?Sized>(
        &mut self,
        _: &mut R,
        position: &[f64],
    ) -> std::result::Result<Vec<f64>, CpuMathError> {
        Ok(position.to_vec())
    }
}

/// Whether the log density differs from the standard normal one by about a constant.
fn is_nearly_normal(density: &mut Density, random: &mut ChaCha8Rng) -> Result<bool> {
    let mut gaps = Vec::new();
    for _ in 0..PROBES {
        let position = normal_vector(density.coordinates.origin.len(), random);
        let Some((value, _)) = density.at(position.view())? else { return Ok(false) };
        gaps.push(value + position.dot(&position) / 2.0);
    }
    Ok(Array1::from(gaps).std(1.0) < NORMAL_SPREAD)
}

/// Goes on while `record` asks for more.
pub(super) fn sample(
    density: &mut Density,
    start: Array1<f64>,
    warm_up: usize,
    random: &mut ChaCha8Rng,
    mut record: impl FnMut(Transition) -> bool,
) -> Result<()> {
    // From far away, a chain crosses ground that the probes do not see.
    let is_near = start.iter().all(|it| it.abs() < FARTHEST_START);
    let (is_normal, error) = (is_near && is_nearly_normal(density, random)?, Cell::new(None));
    let failed = |cause| {
        error.take().unwrap_or_else(|| Error::Input(format!("the sampler failed: {cause:#}")))
    };
    // The posterior is nearly standard normal here, and this integrator is exact where it is.
    let (num_tune, trajectory_kind) = (warm_up as u64, KineticEnergyKind::ExactNormal);
    let mut settings = DiagNutsSettings { num_tune, trajectory_kind, ..Default::default() };
    settings.adapt_options.step_size_settings.adapt_options.dual_average.max_step_size =
        LONGEST_STEP;
    if is_normal {
        settings.maxdepth = 1;
    }
    let mut chain = settings
        .new_chain(0, CpuMath::new(Target { density, error: &error }), random)
        .map_err(failed)?;
    chain.set_position(&start.to_vec()).map_err(failed)?;
    loop {
        let (position, _, found, progress) = chain.expanded_draw().map_err(failed)?;
        if !record(Transition {
            position: position.into(),
            log_density: found.point.logp,
            acceptance: found.adapt.step_size.mean_tree_accept,
            has_diverged: progress.diverging,
        }) {
            return Ok(());
        }
    }
}
