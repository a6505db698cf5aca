//! Hamiltonian Monte Carlo with unit mass and fixed steps.

use ndarray::Array1;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::density::Density;
use super::{Transition, normal_vector};
use crate::support::{Result, refuse};

/// A trajectory whose energy rises by more than this has diverged.
const MOST_ENERGY_ERROR: f64 = 1000.0;

/// The trajectory of each proposal.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Leapfrog {
    /// L, the number of steps. 50 by default.
    pub steps: usize,
    /// ε, the length of each. 0.002 by default.
    pub step_size: f64,
}

impl Default for Leapfrog {
    fn default() -> Self {
        Self { steps: 50, step_size: 0.002 }
    }
}

#[derive(Clone)]
struct PhasePoint {
    position: Array1<f64>,
    log_density: f64,
    gradient: Array1<f64>,
}

impl Leapfrog {
    pub(super) fn check(self) -> Result<()> {
        if self.steps == 0 || !(self.step_size > 0.0 && self.step_size.is_finite()) {
            refuse!(
                "L is {} and epsilon {}; both must be positive and finite",
                self.steps,
                self.step_size
            );
        }
        Ok(())
    }

    /// Goes on while `record` asks for more.
    pub(super) fn sample(
        self,
        density: &mut Density,
        position: Array1<f64>,
        random: &mut ChaCha8Rng,
        mut record: impl FnMut(Transition) -> bool,
    ) -> Result<()> {
        let (log_density, gradient) =
            density.at(position.view())?.expect("the start has been checked");
        let mut point = PhasePoint { position, log_density, gradient };
        loop {
            let momentum = normal_vector(point.position.len(), random);
            let (proposal, error) = self.compute(density, point.clone(), momentum)?;
            let acceptance = (-error).exp().min(1.0);
            if random.random::<f64>() < acceptance {
                point = proposal;
            }
            let (position, log_density) = (point.position.clone(), point.log_density);
            if !record(Transition {
                position,
                log_density,
                acceptance,
                has_diverged: error > MOST_ENERGY_ERROR,
            }) {
                return Ok(());
            }
        }
    }

    /// The end of a trajectory, and how much the energy has risen on it.
    fn compute(
        self,
        density: &mut Density,
        mut point: PhasePoint,
        mut momentum: Array1<f64>,
    ) -> Result<(PhasePoint, f64)> {
        let energy = |point: &PhasePoint, momentum: &Array1<f64>| {
            momentum.dot(momentum) / 2.0 - point.log_density
        };
        let before = energy(&point, &momentum);
        for _ in 0..self.steps {
            momentum.scaled_add(self.step_size / 2.0, &point.gradient);
            point.position.scaled_add(self.step_size, &momentum);
            let Some(there) = density.at(point.position.view())? else {
                return Ok((point, f64::INFINITY));
            };
            (point.log_density, point.gradient) = there;
            momentum.scaled_add(self.step_size / 2.0, &point.gradient);
        }
        let error = energy(&point, &momentum) - before;
        Ok((point, error))
    }
}
