//! A likelihood that is set up once, for many passes.

use super::backend::{Backend, Cpu};
use super::backend::{Engine, Plan, Task, Usage, Wanted};
use super::exact_ties::ExactTies;
use super::scoring::Scoring;
use super::{LikelihoodOptions, LogLikelihood, backend_for, plan_of, task};
use crate::design::Part;
use crate::math::Derivatives;
use crate::statistics::Statistics;
use crate::sums::Evaluator;
use crate::support::{Control, Result, limits};

/// Whoever sets a likelihood up is taken to want this many passes.
const EXPECTED_PASSES: usize = 100;
/// With fewer, most of a pass goes to reading the cells, which the score needs too.
const MANY_STATISTICS: usize = 20;
const LONG_PASS_SECONDS: f64 = 0.1;

/// The likelihood of some statistics, ready on a backend. On a GPU it holds its design there.
pub struct Likelihood {
    statistics: Statistics,
    pub(crate) scoring: Scoring,
    pub(crate) passes: usize,
    pub(crate) engine: Box<dyn Engine>,
    plan: Plan,
    exact_ties: ExactTies,
}

impl Likelihood {
    /// Does all the work that does not depend on the coefficients.
    pub fn new(
        statistics: &Statistics,
        options: &LikelihoodOptions,
        control: &Control,
    ) -> Result<Self> {
        let task = task(
            &statistics.split(control)?.for_estimators(control)?,
            None,
            options,
            EXPECTED_PASSES,
        )?;
        control.install(|| Self::prepare(&task, options, control))
    }

    pub(crate) fn prepare(
        task: &Task,
        options: &LikelihoodOptions,
        control: &Control,
    ) -> Result<Self> {
        control.begin("design", 0);
        let whole = &task.with_offsets();
        let plan = plan_of(whole, options)?;
        limits::check_memory("this fit", plan.memory_bytes as f64 - whole.scoring.design.bytes())?;
        let engine = backend_for(whole, options)?.engine(whole, &plan, control)?;
        Ok(Self {
            exact_ties: ExactTies::new(&whole.scoring),
            statistics: task.statistics.clone(),
            scoring: task.scoring.clone(),
            plan,
            passes: 0,
            engine,
        })
    }

    /// How many like it may run side by side. A GPU is kept busy by one.
    pub(crate) fn most_at_once(&self) -> usize {
        if self.plan.device_memory_bytes > 0 { 1 } else { usize::MAX }
    }

    /// Whether a pass takes long enough to be worth sparing.
    pub(crate) fn is_long(&self) -> bool {
        self.plan().core_seconds() > LONG_PASS_SECONDS
    }

    /// Whether a pass for the score alone saves most of the work.
    pub(crate) fn has_cheap_scores(&self) -> bool {
        let plan = self.plan();
        let has_running_sums =
            plan.evaluator == Evaluator::Incremental && self.statistics.part() != Part::Receiver;
        self.scoring.centre().len() >= MANY_STATISTICS
            && has_running_sums
            && plan.backend == Cpu.name()
            && self.exact_ties.len() == 0
    }

    /// How it is computed.
    pub fn plan(&self) -> &Plan {
        self.engine.replacement().unwrap_or(&self.plan)
    }

    /// What it has taken of a GPU so far.
    pub fn usage(&self) -> Usage {
        self.engine.usage()
    }

    /// One pass at `coefficients`, in the order of [`Statistics::names`].
    pub fn at(&mut self, coefficients: &[f64], control: &Control) -> Result<LogLikelihood> {
        Ok(self.at_each(&[coefficients], control)?.remove(0))
    }

    /// The same results as [`at`](Self::at) for each vector. A GPU takes many in one launch.
    pub fn at_each(&mut self, vectors: &[&[f64]], control: &Control) -> Result<Vec<LogLikelihood>> {
        vectors.iter().try_for_each(|vector| self.statistics.check_coefficients(vector))?;
        let vectors = Vec::from_iter(vectors.iter().map(|it| self.statistics.in_likelihood(it)));
        let vectors = Vec::from_iter(vectors.iter().map(Vec::as_slice));
        let entries = (self.scoring.centre().len() + 1).pow(2);
        limits::check_memory("holding the results", 16.0 * entries as f64 * vectors.len() as f64)?;
        // Waking threads would take a good part of a pass on a GPU.
        let needs_threads = self.plan().threads > 1 || self.exact_ties.len() > 0;
        let mut work = || {
            let mut results = Vec::new();
            for batch in vectors.chunks(Self::BATCH) {
                results.extend(
                    self.sum(batch, Wanted::ALL_DERIVATIVES, control)?
                        .into_iter()
                        .map(LogLikelihood::from),
                );
            }
            Ok(results)
        };
        if needs_threads { control.install(work) } else { work() }
    }

    /// The most vectors to ask for at once, since each may come with a term per time point.
    pub(crate) const BATCH: usize = 64;

    /// A value out of range is −∞.
    pub(crate) fn sum(
        &mut self,
        betas: &[&[f64]],
        wanted: Wanted,
        control: &Control,
    ) -> Result<Vec<Derivatives>> {
        let steps = self.scoring.design.steps() + self.exact_ties.len();
        control.begin(format!("pass {}", self.passes + 1), steps * betas.len());
        self.passes += betas.len();
        let padded = Vec::from_iter(betas.iter().map(|beta| self.padded(beta)));
        let mut sums = self.engine.passes(
            &Vec::from_iter(padded.iter().map(Vec::as_slice)),
            wanted,
            control,
        )?;
        for (sum, beta) in sums.iter_mut().zip(&padded) {
            if sum.value.is_finite() {
                self.exact_ties.add(beta, sum, control)?;
            }
            if !sum.value.is_finite() {
                sum.value = f64::NEG_INFINITY;
                sum.gradient.fill(f64::NAN);
                sum.information.fill(f64::NAN);
            }
            sum.truncate(self.scoring.centre().len());
        }
        Ok(sums)
    }

    /// One pass over a small share of the time points, if the engine offers that.
    pub(crate) fn rough_pass(
        &mut self,
        beta: &[f64],
        control: &Control,
    ) -> Result<Option<Derivatives>> {
        let mut found = self.engine.rough_pass(&self.padded(beta), control).transpose()?;
        found.iter_mut().for_each(|it| it.truncate(beta.len()));
        Ok(found)
    }

    /// `beta` with a 1 for each offset.
    fn padded(&self, beta: &[f64]) -> Vec<f64> {
        self.statistics.whole().unwrap_or(&self.statistics).padded(beta)
    }
}

impl std::fmt::Debug for Likelihood {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Likelihood").field("plan", &self.plan).finish_non_exhaustive()
    }
}
