//! The log-likelihood of tie-oriented models, as an objective for estimators.

pub mod backend;
mod by_level;
mod chunk_sum;
mod exact_ties;
mod margins;
mod planning;
mod prepared;
mod rough;
mod running;
mod sampling_noise;
mod scoring;

use std::sync::Arc;

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::math::Derivatives;
use crate::statistics::Statistics;
use crate::sums::Evaluator;
use crate::support::{Control, Error, Result, option_enum, refuse};
use backend::{Backend, Cpu, Plan, Task};
use exact_ties::ExactTies;

pub(crate) use by_level::LevelPasses;
pub use planning::plan;
pub(crate) use planning::plan_with;
pub use prepared::Likelihood;
pub(crate) use rough::Rough;
pub(crate) use running::Running;
pub use scoring::{Rule, Scoring};

/// About how many passes a fit takes.
pub(crate) const FIT_PASSES: usize = 10;

/// The same from coefficients that are near the maximum.
pub(crate) const PASSES_FROM_GUESS: usize = 4;
/// Up to this many rows per risk set, remverse's convention takes the exact rule.
const MOST_ROWS_FOR_EXACT: u64 = 10_000;

option_enum! {
    /// How an ordinal model scores simultaneous events.
    pub enum Ties for "ties" {
        /// Breslow's rule. A dyad stays at risk after its event, so the counts within a rounded time
        /// are multinomial. Under remverse's convention it is exact up to 10,000 rows.
        Auto = "auto",
        /// The probability of this set of rows among all sets of its size.
        Exact = "exact",
        /// Each event is an independent draw from the whole risk set.
        Breslow = "breslow",
        /// Efron's approximation to drawing without replacement.
        Efron = "efron",
    }
}

/// Which likelihood is computed, and by what.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LikelihoodOptions {
    /// Where it runs. By default [`Cpu`].
    pub backend: Arc<dyn Backend>,
    /// How the risk sets are summed.
    pub evaluator: Evaluator,
    /// The rule for simultaneous events in ordinal time.
    pub ties: Ties,
    /// The most rows of a dense array that a GPU holds at a time; more are streamed to it in each
    /// pass. By default an array is streamed only if it does not fit. No result depends on it
    /// beyond rounding, and the CPU and the sweep hold no rows on a GPU.
    pub riskset_chunk_size: Option<usize>,
}

impl Default for LikelihoodOptions {
    fn default() -> Self {
        Self {
            backend: Arc::new(Cpu),
            evaluator: Evaluator::Auto,
            ties: Ties::Auto,
            riskset_chunk_size: None,
        }
    }
}

/// The log-likelihood and its derivatives at some coefficients.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogLikelihood {
    /// The value. Beyond the range of a float it is −∞, and the derivatives are NaN.
    pub value: f64,
    /// The score.
    pub gradient: Array1<f64>,
    /// The negative Hessian.
    pub information: Array2<f64>,
}

impl From<Derivatives> for LogLikelihood {
    fn from(sums: Derivatives) -> Self {
        let information = sums.information_matrix();
        Self { value: sums.value, gradient: sums.gradient.into(), information }
    }
}

/// The log-likelihood at `coefficients`, in the order of [`Statistics::names`].
pub fn log_likelihood(
    statistics: &Statistics,
    coefficients: &[f64],
    options: &LikelihoodOptions,
    control: &Control,
) -> Result<LogLikelihood> {
    statistics.check_coefficients(coefficients)?;
    let statistics = &statistics.split_for(coefficients, control)?.for_estimators(control)?;
    control.install(|| {
        Likelihood::prepare(&task(statistics, None, options, 1)?, options, control)?
            .at(coefficients, control)
    })
}

/// About `passes` passes over the statistics, less `centre` if there is one.
pub(crate) fn task(
    statistics: &Statistics,
    centre: Option<Vec<f64>>,
    options: &LikelihoodOptions,
    passes: usize,
) -> Result<Task> {
    if options.riskset_chunk_size == Some(0) {
        refuse!("riskset_chunk_size is 0; it must be at least 1");
    }
    let centre = centre.unwrap_or_else(|| vec![0.0; statistics.names().len()]);
    Ok(Task {
        scoring: Scoring::new(statistics, ties(statistics, options.ties)?, centre),
        evaluator: options.evaluator,
        passes,
        chunk_rows: options.riskset_chunk_size,
        statistics: statistics.clone(),
    })
}

/// Only the CPU's own evaluators know the coordination model, and sets that are not plain rows.
fn backend_for<'a>(task: &Task, options: &'a LikelihoodOptions) -> Result<&'a dyn Backend> {
    // To name itself, "auto" looks for a GPU, which starts the driver. A short fit is spared that.
    let (statistics, name) = (&task.statistics, || options.backend.name());
    let what = match statistics.set_counts() {
        _ if statistics.is_of_mutual_choices() => "model='coordination'",
        // Each worker would list and draw sets for its own events.
        Some(counts) if counts.polynomial < statistics.steps() && name() == "remote" => {
            return Err(Error::Unsupported("client does not apply to listed or drawn sets".into()));
        }
        _ if statistics.has_plain_rows() => return Ok(&*options.backend),
        _ if statistics.pool().is_some() => "the sets of several sequences",
        Some(counts) if counts.polynomial > 0 => {
            "the polynomial that sums the sets of an additive model"
        }
        _ => "events with more than 1e100 sets",
    };
    match name() {
        "auto" => Ok(&Cpu),
        "cpu" | "remote" => Ok(&*options.backend),
        name => Err(Error::Unsupported(format!("backend='{name}' does not apply to {what}"))),
    }
}

fn plan_of(task: &Task, options: &LikelihoodOptions) -> Result<Plan> {
    let mut plan = backend_for(task, options)?.plan(task)?;
    ExactTies::new(&task.scoring).add_costs(&mut plan);
    plan.seconds += planning::fit_seconds(task, &plan);
    Ok(plan)
}

/// The rule that applies; none in exact time.
fn ties(statistics: &Statistics, asked: Ties) -> Result<Option<Ties>> {
    let mut drawn = statistics.guided().into_iter().flatten().enumerate();
    let is_partial = drawn.any(|(step, it)| statistics.rows_at(step) < it.rows);
    Ok(match (statistics.is_ordinal(), asked) {
        // The exact-time likelihood treats simultaneous events as Breslow's rule does.
        (false, Ties::Auto | Ties::Breslow) => None,
        (false, _) => refuse!("ties='{asked}' applies to ordinal histories only"),
        (true, Ties::Exact | Ties::Efron) if statistics.is_of_mutual_choices() => {
            refuse!(
                "ties='{asked}' does not apply to model='coordination', whose simultaneous events share one past"
            )
        }
        (true, Ties::Auto)
            if statistics.history().is_continuous()
                || is_partial
                || statistics.is_of_mutual_choices() =>
        {
            Some(Ties::Breslow)
        }
        (true, Ties::Exact) if is_partial => {
            refuse!(
                "ties='exact' needs every row, and so no guided sample; use 'breslow' or 'efron'"
            )
        }
        (true, Ties::Auto) if statistics.most_rows() <= MOST_ROWS_FOR_EXACT => Some(Ties::Exact),
        (true, Ties::Auto) => Some(Ties::Breslow),
        (true, _) => Some(asked),
    })
}
