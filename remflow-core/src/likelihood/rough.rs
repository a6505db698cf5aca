//! A cheap stand-in for a likelihood. Its maximum is a good start for that of the whole.

use itertools::Itertools;

use super::backend::{Plan, Task};
use super::prepared::Likelihood;
use super::running::Running;
use super::scoring::Scoring;
use super::{FIT_PASSES, LikelihoodOptions, Ties};
use crate::math::{Derivatives, Objective};
use crate::statistics::Statistics;
use crate::sums::Evaluator;
use crate::support::{Control, Result};

/// A guided sample pays where a pass takes longer than this many core-seconds, and as many more
/// for each event.
const SAMPLE_SECONDS: [f64; 2] = [0.35, 3e-6];
/// With wide counts it saves more passes, and pays from this share of that.
const WITH_WIDE_COUNTS: f64 = 0.5;
/// No count under `log1p` has such a range, and few raw or standardised ones have less.
const WIDE_RANGE: f64 = 20.0;

/// Whether a few rows have extreme statistics of the past, which keeps Newton's steps short.
pub(super) fn has_wide_counts(statistics: &Statistics) -> bool {
    let columns = statistics.columns().iter().zip(statistics.observed().values.columns());
    let ranges = columns.filter(|it| it.0.reads_the_past()).map(|it| it.1.into_iter().minmax());
    ranges.filter_map(|it| it.into_option()).any(|(least, greatest)| greatest - least > WIDE_RANGE)
}

/// Whether the fit of a task starts from a guided sample.
pub(super) fn is_guided(task: &Task, plan: &Plan) -> bool {
    let events = task.statistics.observed().values.nrows() as f64;
    let share = plan.core_seconds() / (SAMPLE_SECONDS[0] + SAMPLE_SECONDS[1] * events);
    let is_long = share > 1.0 || (share > WITH_WIDE_COUNTS && has_wide_counts(&task.statistics));
    let is_whole = task.passes >= FIT_PASSES && task.scoring.included.is_none();
    is_long
        && is_whole
        && plan.evaluator != Evaluator::Dense
        && task.statistics.tape_columns().is_some()
        && task.statistics.whole().is_none()
        && !task.statistics.is_of_mutual_choices()
}

/// The likelihood of a guided sample, with its share of the events; or else that of the few runs
/// of steps which the engine offers.
pub(crate) struct Rough(Option<(Likelihood, f64)>);

impl Rough {
    /// For the `whole` likelihood of `task`.
    pub fn new(task: &Task, whole: &Likelihood, control: &Control) -> Result<Self> {
        if !is_guided(task, whole.plan()) {
            return Ok(Self(None));
        }
        control.begin("first estimate", 0);
        let Some((statistics, share)) =
            task.statistics.rough_sample(whole.plan().core_seconds(), control)?
        else {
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

    /// The likelihood of the guided sample, if it is one.
    pub fn sample(&mut self) -> Option<&mut Likelihood> {
        self.0.as_mut().map(|it| &mut it.0)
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
        let unavailable =
            Derivatives { value: f64::NEG_INFINITY, ..Derivatives::zeros(beta.len()) };
        let found = whole.rough_pass(beta, control)?.unwrap_or(unavailable);
        let share = found.terms.len() as f64 / whole.scoring.steps() as f64;
        Ok((found, share))
    }
}
