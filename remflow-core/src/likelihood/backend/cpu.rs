//! The tuned backend: the three evaluators, with SIMD and threads.

use std::sync::Arc;

use super::threads::{self, Threads};
use super::{Backend, Engine, Plan, Task};
use crate::math::simd::Isa;
use crate::sums::{Schedule, Single, SingleRows, worker};
use crate::support::control::Control;
use crate::support::error::Result;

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
        let schedule = Schedule::of(&task.scoring.statistics, task.evaluator)?;
        Ok(threads::plan(self, self.0.name(), &task.scoring, &schedule))
    }

    fn engine(&self, task: &Task, _: &Plan, _: &Control) -> Result<Box<dyn Engine>> {
        let (scoring, statistics) = (&task.scoring, &task.scoring.statistics);
        let schedule = Schedule::of(statistics, task.evaluator)?;
        if task.is_single {
            let rows = Arc::new(SingleRows::new(statistics)?);
            return Ok(Threads::engine(scoring, schedule, || Single::new(&rows, self.0)));
        }
        let evaluator = schedule.evaluator;
        Ok(Threads::engine(scoring, schedule, || worker(statistics, evaluator, self.0)))
    }
}
