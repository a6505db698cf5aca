//! The tuned backend: the three evaluators, with SIMD and threads.

use super::threads::{self, Threads};
use super::{Backend, Engine, Plan};
use crate::error::{Result, refuse};
use crate::evaluate::{Dense, Evaluator, Schedule, Sparse};
use crate::likelihood::Scoring;
use crate::simd::Isa;
use crate::statistics::Statistics;

/// Nanoseconds that the dense kernel takes for one sum of one row.
const DENSE_COST: f64 = 0.05;

/// The tuned CPU backend.
#[derive(Debug, Clone, Copy)]
pub struct Cpu;

impl Backend for Cpu {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn device(&self) -> String {
        "cpu".to_owned()
    }

    fn plan(&self, scoring: &Scoring, evaluator: Evaluator) -> Result<Plan> {
        Ok(threads::plan(
            self,
            Isa::best().name(),
            scoring,
            &schedule(&scoring.statistics, evaluator)?,
        ))
    }

    fn engine(&self, scoring: &Scoring, evaluator: Evaluator) -> Result<Box<dyn Engine>> {
        let (statistics, isa) = (&scoring.statistics, Isa::best());
        let schedule = schedule(statistics, evaluator)?;
        Ok(match schedule.evaluator {
            Evaluator::Dense => Threads::engine(scoring, schedule, || Dense::new(statistics, isa)),
            evaluator => {
                let layers = statistics.layers()?.unwrap_or_default();
                Threads::engine(scoring, schedule, || Sparse::new(layers, evaluator, isa))
            }
        })
    }
}

/// A design never goes to the dense evaluator unasked: the sweep visits no more rows, and faster.
fn schedule(statistics: &Statistics, evaluator: Evaluator) -> Result<Schedule> {
    let layers = if evaluator == Evaluator::Dense { None } else { statistics.layers()? };
    match (layers, evaluator) {
        (Some(layers), _) => Schedule::sparse(layers, evaluator),
        (None, Evaluator::Auto | Evaluator::Dense) => Ok(Schedule::dense(statistics, DENSE_COST)),
        (None, _) => refuse!(
            "evaluator='{evaluator}' does not apply to sampled risk sets or to your own arrays; use 'dense' or 'auto'"
        ),
    }
}
