//! Damped Newton steps on a concave objective, as an argmin solver.

use argmin::core::{
    Executor, IterState, KV, Problem, Solver, State, TerminationReason, TerminationStatus,
};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use super::derivatives::Derivatives;
use super::line_search::{Backtracking, is_no_worse};
use super::objective::Objective;
use super::{linalg, packed};
use crate::support::{Error, Result, Warning, listed};

/// How far the first step may move the linear predictor of a row. Longer steps overshoot, since
/// at β = 0 a rare statistic has almost no variance, and they can be slow to evaluate.
pub(crate) const FIRST_RADIUS: f64 = 20.0;

/// The fit has converged when no coefficient would move by more than this share of its scale.
const TOLERANCE: f64 = 1e-8;

/// A step that promises less than this gain is on flat ground.
const FLAT: f64 = 1e-7;

/// A step that promises less than this, and no less than the one before, is rounding error.
const NOISE: f64 = 1e-12;

/// Near a maximum, a step leaves the curvature as it is. On the way to a supremum at infinity
/// each step divides it by e, whatever the scale of the statistics. More than this is a drain.
const DRAIN: f64 = 1.5;

/// This many draining steps in a row on flat ground are separation.
const FLAT_STEPS: usize = 3;

/// A rough likelihood that needs more steps than this is no help.
const ROUGH_ITERATIONS: usize = 24;

/// From here, one more step is as near to the maximum as a rough likelihood can tell.
const ROUGH_DECREMENT: f64 = 10.0;

/// A step that moves no predictor by more than this changes no standard error in its sixth digit.
pub(crate) const LAST_REACH: f64 = 2e-6;

/// Why the optimiser stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Stop {
    /// The maximum was found.
    Converged,
    /// The likelihood rises without end in some direction.
    Separation,
    /// The iterations ran out.
    IterationLimit,
    /// No step improved the value, although this is not the maximum.
    Stalled,
    /// The chains of a Bayesian fit disagree, or are too short to tell.
    NotMixed,
}

pub(crate) struct Maximum {
    pub beta: Vec<f64>,
    pub derivatives: Derivatives,
    pub stop: Stop,
    pub iterations: usize,
    /// The coefficients whose variance was still growing.
    pub diverging: Vec<usize>,
}

impl Maximum {
    /// Says why the optimiser found no maximum, unless it did.
    pub fn warning(&self, names: &[String], baselines: &[usize]) -> Option<Warning> {
        // A baseline follows a statistic that runs off, and is to blame only if it runs alone.
        let is_effect = |k: &usize| !baselines.contains(k);
        let has_effect = self.diverging.iter().any(is_effect);
        let diverges = |k: &usize| self.diverging.contains(k) && is_effect(k) == has_effect;
        let diverging = (0..names.len()).filter(diverges).map(|k| &names[k]);
        let message = match self.stop {
            Stop::Converged | Stop::NotMixed => return None,
            Stop::Separation => format!(
                "separation: the likelihood rises without end along the coefficient of {}, so the fit does not \
                 converge and these estimates mean nothing. Drop the statistic, or use a penalty or a prior",
                listed(diverging)
            ),
            Stop::IterationLimit => {
                format!("the fit did not converge in {} iterations", self.iterations)
            }
            Stop::Stalled => {
                "the fit did not converge: rounding error hides the way up. Centre or rescale \
                              the covariates, or use a transform for counts"
                    .to_owned()
            }
        };
        Some(Warning::convergence(message))
    }
}

/// `ranges` says how far each statistic ranges, so that steps are measured in the predictor.
pub(crate) fn maximise(
    objective: &mut dyn Objective,
    start: Vec<f64>,
    at_start: Derivatives,
    ranges: Vec<f64>,
    max_iterations: usize,
) -> Result<Maximum> {
    climb(objective, start, at_start, ranges, max_iterations, Goal::Maximum)
}

/// The same where passes are long: a last step within [`LAST_REACH`] is taken without one.
pub(crate) fn maximise_sparingly(
    objective: &mut dyn Objective,
    start: Vec<f64>,
    at_start: Derivatives,
    ranges: Vec<f64>,
    max_iterations: usize,
) -> Result<Maximum> {
    climb(objective, start, at_start, ranges, max_iterations, Goal::NearMaximum)
}

/// Where Newton's method stops. Short of the maximum, its last step is taken on trust.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Maximum,
    NearMaximum,
    Rough,
}

/// The same within a standard error or so, and within few iterations.
pub(crate) fn maximise_roughly(
    objective: &mut dyn Objective,
    start: Vec<f64>,
    at_start: Derivatives,
    ranges: Vec<f64>,
) -> Result<Maximum> {
    climb(objective, start, at_start, ranges, ROUGH_ITERATIONS, Goal::Rough)
}

fn climb(
    objective: &mut dyn Objective,
    start: Vec<f64>,
    at_start: Derivatives,
    ranges: Vec<f64>,
    max_iterations: usize,
    goal: Goal,
) -> Result<Maximum> {
    let mut solver = Newton {
        goal,
        ranges,
        radius: FIRST_RADIUS,
        derivatives: at_start,
        step: NewtonStep::default(),
        flat_steps: 0,
        diverging: Vec::new(),
        stop: None,
    };
    solver.aim(&start);
    let mut result = Executor::new(objective, solver)
        .configure(|state| state.param(start).max_iters(max_iterations as u64))
        .timer(false)
        .run()
        .map_err(|error| {
            error.downcast().unwrap_or_else(|other| Error::Input(other.to_string()))
        })?;
    let Newton { mut derivatives, diverging, stop, step, .. } = result.solver;
    let mut beta = result.state.take_param().unwrap_or_default();
    if goal != Goal::Maximum && stop == Some(Stop::Converged) {
        let fall = derivatives.information_matrix().dot(&ArrayView1::from(&step.change));
        packed::add_scaled(&mut beta, 1.0, &step.change);
        packed::add_scaled(&mut derivatives.gradient, -1.0, &fall.to_vec());
        derivatives.value += step.decrement / 2.0;
    }
    Ok(Maximum {
        beta,
        derivatives,
        stop: stop.unwrap_or(Stop::IterationLimit),
        iterations: result.state.get_iter() as usize,
        diverging,
    })
}

#[derive(Default)]
struct NewtonStep {
    change: Vec<f64>,
    /// A bound on what it does to the linear predictor.
    reach: f64,
    /// Twice the gain that it promises.
    decrement: f64,
    /// The variance of each coefficient where it starts.
    variances: Vec<f64>,
}

struct Newton {
    goal: Goal,
    ranges: Vec<f64>,
    /// The longest reach that the next step may have.
    radius: f64,
    derivatives: Derivatives,
    step: NewtonStep,
    flat_steps: usize,
    diverging: Vec<usize>,
    stop: Option<Stop>,
}

impl Newton {
    /// Finds the full Newton step from `beta`, and whether to stop instead.
    fn aim(&mut self, beta: &[f64]) {
        let (gradient, information) =
            (&self.derivatives.gradient, self.derivatives.information_matrix());
        let last = ArrayView1::from(&self.step.change);
        let has_drained =
            !last.is_empty() && DRAIN * last.dot(&information.dot(&last)) < self.step.decrement;
        let Some(inverse) = linalg::inverse(&information) else {
            // The information was regular at the start.
            self.stop = Some(if has_drained { Stop::Separation } else { Stop::Stalled });
            let reach = |k: usize| last[k].abs() * self.ranges[k];
            self.diverging.extend((0..last.len()).filter(|&k| reach(k) > 0.1 * self.step.reach));
            return;
        };
        let change = inverse.dot(&ArrayView1::from(gradient)).to_vec();
        let reach =
            change.iter().zip(&self.ranges).map(|(change, range)| change.abs() * range).sum();
        let step = NewtonStep {
            decrement: packed::dot(&change, gradient),
            change,
            reach,
            variances: inverse.diag().to_vec(),
        };
        let previous = std::mem::replace(&mut self.step, step);

        let NewtonStep { change, decrement, variances, .. } = &self.step;
        let has_grown = |&k: &usize| variances[k] > DRAIN * previous.variances[k];
        self.diverging = (0..previous.variances.len()).filter(has_grown).collect();
        let runs_on = has_drained || !self.diverging.is_empty();
        self.flat_steps = if runs_on && *decrement < FLAT { self.flat_steps + 1 } else { 0 };

        let is_noise = !runs_on
            && previous.reach > 0.0
            && (previous.decrement / 4.0..NOISE).contains(decrement);
        let is_settled = |k: usize| {
            change[k].abs() <= TOLERANCE * beta[k].abs().max(self.ranges[k].recip().min(1.0))
        };
        let is_near = match self.goal {
            Goal::Maximum => false,
            Goal::NearMaximum => self.step.reach < LAST_REACH,
            Goal::Rough => decrement.abs() < ROUGH_DECREMENT,
        };
        if self.flat_steps >= FLAT_STEPS {
            self.stop = Some(Stop::Separation);
        } else if (0..beta.len()).all(is_settled) || is_noise || (!runs_on && is_near) {
            self.stop = Some(Stop::Converged);
        }
    }
}

type NewtonState = IterState<Vec<f64>, (), (), (), (), f64>;

impl Solver<&mut dyn Objective, NewtonState> for Newton {
    fn name(&self) -> &str {
        "damped Newton"
    }

    fn next_iter(
        &mut self,
        problem: &mut Problem<&mut dyn Objective>,
        mut state: NewtonState,
    ) -> std::result::Result<(NewtonState, Option<KV>), argmin::core::Error> {
        let (Some(objective), Some(beta)) = (problem.problem.as_mut(), state.take_param()) else {
            unreachable!("the executor holds the objective and the coefficients");
        };
        let first = (self.radius / self.step.reach).min(1.0);
        let found = Backtracking::halving(first).search(|length| {
            let mut trial = beta.clone();
            packed::add_scaled(&mut trial, length, &self.step.change);
            let there = objective.evaluate(&trial)?;
            Ok((there.is_finite() && is_no_worse(there.value, self.derivatives.value))
                .then_some((trial, there)))
        })?;
        if let Some((length, (trial, there))) = found {
            if length < 1.0 {
                self.radius = length * self.step.reach * if length == first { 2.0 } else { 1.0 };
            }
            self.derivatives = there;
            self.aim(&trial);
            return Ok((state.param(trial).cost(-self.derivatives.value), None));
        }
        self.stop = Some(if self.flat_steps > 0 { Stop::Separation } else { Stop::Stalled });
        Ok((state.param(beta), None))
    }

    fn terminate(&mut self, _: &NewtonState) -> TerminationStatus {
        match self.stop {
            None => TerminationStatus::NotTerminated,
            Some(Stop::Converged) => {
                TerminationStatus::Terminated(TerminationReason::SolverConverged)
            }
            Some(stop) => {
                TerminationStatus::Terminated(TerminationReason::SolverExit(format!("{stop:?}")))
            }
        }
    }
}
