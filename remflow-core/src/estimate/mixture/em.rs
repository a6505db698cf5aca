//! The EM algorithm, with one Newton step as its M step and SQUAREM (Varadhan and Roland 2008).

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis};

use super::Mixture;
use super::gating::Gating;
use super::quadratic::Quadratic;
use crate::estimate::multinomial::normalise;
use crate::math::{Backtracking, is_no_worse};
use crate::support::{Control, Result};

/// The longest leap, in EM steps.
const LONGEST_LEAP: f64 = 32.0;

/// The likelihood of each level under each class. The parameters of a class begin with its centred
/// coefficients.
pub(super) trait ClassLikelihood {
    /// Adds any further parameters that go with classes by coefficients.
    fn completed(&self, coefficients: Array2<f64>) -> Result<Array2<f64>>;

    /// Levels by classes.
    fn log_likelihoods(&self, parameters: &Array2<f64>) -> Result<Array2<f64>>;

    /// The likelihood under `posterior`, to second order.
    fn quadratic(&self, parameters: &Array2<f64>, posterior: &Array2<f64>) -> Result<Quadratic>;
}

pub(super) struct EmState {
    /// Classes by the parameters of [`ClassLikelihood`].
    pub parameters: Array2<f64>,
    /// Classes by the predictors of [`Gating`].
    pub gates: Array2<f64>,
    pub value: f64,
    pub posterior: Array2<f64>,
    pub rounds: usize,
    pub has_converged: bool,
}

impl EmState {
    pub fn shares(&self) -> Array1<f64> {
        self.posterior.sum_axis(Axis(0)) / self.posterior.nrows() as f64
    }

    pub fn by_falling_share(self) -> Self {
        let shares = self.shares();
        let order =
            Vec::from_iter((0..shares.len()).sorted_by(|&a, &b| shares[b].total_cmp(&shares[a])));
        Self {
            parameters: self.parameters.select(Axis(0), &order),
            gates: self.gates.select(Axis(0), &order),
            posterior: self.posterior.select(Axis(1), &order),
            ..self
        }
    }
}

pub(super) struct Em<'a> {
    pub likelihood: &'a dyn ClassLikelihood,
    pub ranges: &'a [f64],
    pub gating: &'a Gating,
    pub options: &'a Mixture,
    pub control: &'a Control,
}

impl Em<'_> {
    /// From classes by coefficients. `None` if they are out of range.
    pub fn run(&self, start: Array2<f64>) -> Result<Option<EmState>> {
        let gates = Array2::zeros((start.nrows(), self.gating.names.len()));
        let Some(mut state) = self.expect(self.likelihood.completed(start)?, gates)? else {
            return Ok(None);
        };
        let (mut rounds, mut has_converged, mut before) = (0, false, None);
        while rounds < self.options.max_rounds && !has_converged {
            let Some(mut next) = self.round(&state)? else { break };
            match before.take() {
                None => before = Some(std::mem::replace(&mut state, next)),
                Some(first) => {
                    next = self
                        .leap(&first, &state, &next)?
                        .filter(|it| it.value > next.value)
                        .unwrap_or(next);
                    has_converged = next.value - first.value
                        < self.options.tolerance * (1.0 + next.value.abs());
                    state = next;
                }
            }
            rounds += 1;
            self.control.advance(1);
        }
        Ok(Some(EmState { rounds, has_converged, ..state }))
    }

    /// The E step.
    fn expect(&self, parameters: Array2<f64>, gates: Array2<f64>) -> Result<Option<EmState>> {
        let mut posterior =
            self.likelihood.log_likelihoods(&parameters)? + self.gating.log_priors(&gates);
        let value: f64 = posterior.outer_iter_mut().map(normalise).sum();
        Ok(value.is_finite().then_some(EmState {
            parameters,
            gates,
            value,
            posterior,
            rounds: 0,
            has_converged: false,
        }))
    }

    fn round(&self, state: &EmState) -> Result<Option<EmState>> {
        let gates = self.gating.maximise(&state.gates, &state.posterior, self.control)?;
        let change = self
            .likelihood
            .quadratic(&state.parameters, &state.posterior)?
            .newton_step(self.ranges);
        let found = Backtracking { tries: 20, ..Backtracking::halving(1.0) }.search(|share| {
            let next = self.expect(&state.parameters + share * &change, gates.clone())?;
            Ok(next.filter(|next| is_no_worse(next.value, state.value)))
        })?;
        found.map_or_else(|| self.expect(state.parameters.clone(), gates), |it| Ok(Some(it.1)))
    }

    /// Where three successive states are heading.
    fn leap(&self, first: &EmState, second: &EmState, third: &EmState) -> Result<Option<EmState>> {
        let step = &second.posterior - &first.posterior;
        let turn = &third.posterior - &second.posterior - &step;
        let length = (step.pow2().sum() / turn.pow2().sum()).sqrt();
        if length.is_nan() || length <= 1.0 {
            return Ok(None);
        }
        let length = length.min(LONGEST_LEAP);
        let ahead = |of: fn(&EmState) -> &Array2<f64>| {
            let step = of(second) - of(first);
            of(first) + 2.0 * length * &step + length * length * (of(third) - of(second) - step)
        };
        self.expect(ahead(|state| &state.parameters), ahead(|state| &state.gates))
    }
}
