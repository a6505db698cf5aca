//! A cheap stand-in for a likelihood. Its maximum is a good start for that of the whole.

use super::backend::Task;
use super::prepared::Likelihood;
use super::running::Running;
use super::scoring::Scoring;
use super::{FIT_PASSES, LikelihoodOptions, Ties};
use crate::math::{Derivatives, Objective};
use crate::sums::Evaluator;
use crate::support::{Control, Result};

/// A guided sample pays where a pass takes longer than this many core-seconds, and as many more
/// for each event.
const SAMPLE_SECONDS: [f64; 2] = [0.35, 3e-6];

/// The likelihood of a guided sample, with its share of the events; or else that of the few runs
/// of steps which the engine offers.
pub(crate) struct Rough(Option<(Likelihood, f64)>);

impl Rough {
    /// For the `whole` likelihood of `task`.
    pub fn new(task: &Task, whole: &Likelihood, control: &Control) -> Result<Self> {
        let (plan, events) = (whole.plan(), task.statistics.observed().values.nrows() as f64);
        let seconds = whole.core_seconds();
        let is_short =
            task.passes < FIT_PASSES || seconds < SAMPLE_SECONDS[0] + SAMPLE_SECONDS[1] * events;
        if is_short || plan.evaluator == Evaluator::Dense || task.scoring.included.is_some() {
            return Ok(Self(None));
        }
        control.begin("first estimate", 0);
        let Some((statistics, share)) = task.statistics.rough_sample(control)? else {
            return Ok(Self(None));
        };
        let scoring = Scoring::new(
            &statistics,
            task.scoring.ties.and(Some(Ties::Breslow)),
            task.scoring.centre().to_vec(),
        );
        let task = Task { scoring, statistics, evaluator: Evaluator::Auto, ..task.clone() };
        Ok(Self(Some((
            Likelihood::prepare(&task, &LikelihoodOptions::default(), &control.quiet())?,
            share,
        ))))
    }

    /// One pass, which is not finite if there is no stand-in, and its share of the whole.
    pub fn evaluate(
        &mut self,
        whole: &mut Likelihood,
        beta: &[f64],
        control: &Control,
    ) -> Result<(Derivatives, f64)> {
        control.begin("first estimate", 0);
        if let Some((own, share)) = &mut self.0 {
            return Ok((Running(own, &control.quiet()).evaluate(beta)?, *share));
        }
        let unavailable = Derivatives { value: f64::NEG_INFINITY, ..Derivatives::zeros(0) };
        let found = whole.engine.rough_pass(beta, control).unwrap_or(Ok(unavailable))?;
        let share = found.terms.len() as f64 / whole.scoring.steps() as f64;
        Ok((found, share))
    }
}
