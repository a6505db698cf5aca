//! The tuned backend: the three evaluators, with SIMD and threads.

use std::sync::Arc;

use super::threads::{self, Threads};
use super::{Backend, Engine, Plan, Task};
use crate::control::Control;
use crate::error::Result;
use crate::evaluate::{Dense, Evaluator, Schedule, Single, SingleRows, Sparse};
use crate::simd::Isa;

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

    fn plan(&self, task: &Task) -> Result<Plan> {
        Ok(threads::plan(self, Isa::best().name(), &task.scoring, &schedule(task)?))
    }

    fn engine(&self, task: &Task, _: &Plan, _: &Control) -> Result<Box<dyn Engine>> {
        let (scoring, schedule, isa) = (&task.scoring, schedule(task)?, Isa::best());
        let statistics = &scoring.statistics;
        Ok(match schedule.evaluator {
            Evaluator::Dense if task.is_single => {
                let rows = Arc::new(SingleRows::new(statistics)?);
                Threads::engine(scoring, schedule, || Single::new(&rows, isa))
            }
            Evaluator::Dense => Threads::engine(scoring, schedule, || Dense::new(statistics, isa)),
            evaluator => {
                let layers = statistics.layers()?.unwrap_or_default();
                Threads::engine(scoring, schedule, || Sparse::new(layers, evaluator, isa))
            }
        })
    }
}

/// A design never goes to the dense evaluator unasked: the sweep visits no more rows, and faster.
fn schedule(task: &Task) -> Result<Schedule> {
    let statistics = &task.scoring.statistics;
    match if task.evaluator == Evaluator::Dense { None } else { statistics.layers()? } {
        Some(layers) => Schedule::sparse(layers, task.evaluator),
        None => task.check_dense().map(|()| Schedule::dense(statistics, DENSE_COST)),
    }
}
