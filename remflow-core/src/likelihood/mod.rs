//! The log-likelihood of tie-oriented models, as an objective for estimators.

mod exact_ties;
mod scoring;
mod sets;

use std::sync::Arc;

use exact_ties::ExactTies;
use ndarray::{Array1, Array2};
pub use scoring::Scoring;
use serde::{Deserialize, Serialize};

use crate::backend::{Backend, Cpu, Engine, Plan};
use crate::choice::choice;
use crate::control::Control;
use crate::error::{Result, refuse};
use crate::evaluate::Evaluator;
use crate::packed;
use crate::statistics::Statistics;

/// Up to this many rows per risk set, [`Ties::Auto`] is the exact rule.
const MOST_ROWS_FOR_EXACT: u64 = 10_000;

choice! {
    /// How an ordinal model scores simultaneous events.
    pub enum Ties for "ties" {
        /// Exact if no risk set has more than 10,000 rows, and Breslow above that.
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
}

impl Default for LikelihoodOptions {
    fn default() -> Self {
        Self { backend: Arc::new(Cpu), evaluator: Evaluator::Auto, ties: Ties::Auto }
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

/// The log-likelihood at `coefficients`, in the order of [`Statistics::names`].
pub fn log_likelihood(
    statistics: &Statistics,
    coefficients: &[f64],
    options: &LikelihoodOptions,
    control: &Control,
) -> Result<LogLikelihood> {
    statistics.check_coefficients(coefficients)?;
    let centre = vec![0.0; coefficients.len()];
    control.install(|| {
        Likelihood::new(statistics, centre, options, control)?
            .evaluate(coefficients)
            .map(Derivatives::unpack)
    })
}

/// Says, before any fit, how the likelihood will be computed and what that takes.
pub fn plan(
    statistics: &Statistics,
    options: &LikelihoodOptions,
    control: &Control,
) -> Result<Plan> {
    let centre = vec![0.0; statistics.names().len()];
    control.install(|| {
        plan_of(&Scoring::new(statistics, ties(statistics, options.ties)?, centre), options)
    })
}

fn plan_of(scoring: &Scoring, options: &LikelihoodOptions) -> Result<Plan> {
    let mut plan = options.backend.plan(scoring, options.evaluator)?;
    ExactTies::new(scoring).add_costs(&mut plan);
    Ok(plan)
}

/// The rule that applies; none in exact time.
fn ties(statistics: &Statistics, asked: Ties) -> Result<Option<Ties>> {
    Ok(match (statistics.history().is_ordinal(), asked) {
        // The exact-time likelihood treats simultaneous events as Breslow's rule does.
        (false, Ties::Auto | Ties::Breslow) => None,
        (false, _) => refuse!("ties='{asked}' applies to ordinal histories only"),
        (true, Ties::Auto) if statistics.most_rows() <= MOST_ROWS_FOR_EXACT => Some(Ties::Exact),
        (true, Ties::Auto) => Some(Ties::Breslow),
        (true, _) => Some(asked),
    })
}

/// A log density and its first two derivatives.
#[derive(Debug, Clone)]
pub struct Derivatives {
    pub(crate) value: f64,
    pub(crate) gradient: Vec<f64>,
    /// The negative Hessian, [`packed`].
    pub(crate) information: Vec<f64>,
    /// Each time point's share of the value.
    pub(crate) terms: Vec<f64>,
}

impl Derivatives {
    pub(crate) fn zeros(count: usize) -> Self {
        Self {
            value: 0.0,
            gradient: vec![0.0; count],
            information: vec![0.0; packed::len(count)],
            terms: Vec::new(),
        }
    }

    /// Adds later time points.
    pub(crate) fn append(&mut self, later: &Self) {
        self.value += later.value;
        packed::add_scaled(&mut self.gradient, 1.0, &later.gradient);
        packed::add_scaled(&mut self.information, 1.0, &later.information);
        self.terms.extend(&later.terms);
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.value.is_finite()
            && self.gradient.iter().chain(&self.information).all(|value| value.is_finite())
    }

    pub(crate) fn information_matrix(&self) -> Array2<f64> {
        packed::unpack(&self.information, self.gradient.len())
    }

    pub(crate) fn unpack(self) -> LogLikelihood {
        LogLikelihood {
            value: self.value,
            information: self.information_matrix(),
            gradient: self.gradient.into(),
        }
    }
}

/// What an estimator sees of a model.
pub(crate) trait Objective {
    /// One pass over the data. A value out of range is −∞.
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives>;
}

pub(crate) struct Likelihood<'a> {
    pub scoring: Scoring,
    pub plan: Plan,
    pub passes: usize,
    engine: Box<dyn Engine>,
    exact_ties: ExactTies,
    control: &'a Control,
}

impl<'a> Likelihood<'a> {
    /// The likelihood of the statistics less `centre`.
    pub fn new(
        statistics: &Statistics,
        centre: Vec<f64>,
        options: &LikelihoodOptions,
        control: &'a Control,
    ) -> Result<Self> {
        control.begin("design", 0);
        let scoring = Scoring::new(statistics, ties(statistics, options.ties)?, centre);
        let plan = plan_of(&scoring, options)?;
        crate::limits::check_memory("this fit", plan.memory_bytes as f64 - statistics.bytes())?;
        let (engine, exact_ties) =
            (options.backend.engine(&scoring, plan.evaluator)?, ExactTies::new(&scoring));
        Ok(Self { scoring, plan, passes: 0, engine, exact_ties, control })
    }
}

impl Objective for Likelihood<'_> {
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives> {
        self.passes += 1;
        let steps = self.scoring.statistics.time_points() + self.exact_ties.len();
        self.control.begin(format!("pass {}", self.passes), steps);
        let mut sum = self.engine.pass(beta, self.control)?;
        if sum.value.is_finite() {
            self.exact_ties.add(beta, &mut sum, self.control)?;
        }
        if !sum.value.is_finite() {
            sum.value = f64::NEG_INFINITY;
            sum.gradient.iter_mut().chain(&mut sum.information).for_each(|value| *value = f64::NAN);
        }
        Ok(sum)
    }
}

/// The likelihood of a share of the time points. Its maximum is a cheap start for the whole.
pub(crate) struct Rough<'a, 'b>(pub &'a mut Likelihood<'b>);

impl Objective for Rough<'_, '_> {
    /// Not finite if the engine has no rough pass.
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives> {
        let Likelihood { scoring, engine, control, .. } = &mut *self.0;
        control.begin("first estimate", scoring.statistics.time_points());
        let unavailable = Derivatives { value: f64::NEG_INFINITY, ..Derivatives::zeros(0) };
        engine.rough_pass(beta, control).unwrap_or(Ok(unavailable))
    }
}
