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
        CpuWith(Isa::best()).plan(task)
    }

    fn engine(&self, task: &Task, plan: &Plan, control: &Control) -> Result<Box<dyn Engine>> {
        CpuWith(Isa::best()).engine(task, plan, control)
    }
}

/// [`Cpu`] on each instruction set that can run here, from the scalar one on.
pub fn on_each_instruction_set() -> Vec<Arc<dyn Backend>> {
    Isa::all().into_iter().map(|isa| Arc::new(CpuWith(isa)) as _).collect()
}

#[derive(Debug)]
struct CpuWith(Isa);

impl Backend for CpuWith {
    fn name(&self) -> &'static str {
        Cpu.name()
    }

    fn device(&self) -> String {
        Cpu.device()
    }

    fn plan(&self, task: &Task) -> Result<Plan> {
        Ok(threads::plan(self, self.0.name(), &task.scoring, &schedule(task)?))
    }

    fn engine(&self, task: &Task, _: &Plan, _: &Control) -> Result<Box<dyn Engine>> {
        let (scoring, schedule, isa) = (&task.scoring, schedule(task)?, self.0);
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
