//! The tuned backend: the three evaluators, with SIMD and threads.

use std::sync::Arc;

use super::threads::{self, Threads};
use super::{Backend, Engine, Plan, Task};
use crate::math::Isa;
use crate::sums::{Schedule, worker};
use crate::support::{Control, Result};

/// The tuned CPU backend.
#[derive(Debug, Clone, Copy)]
pub struct Cpu;

impl Backend for Cpu {
    fn name(&self) -> &'static str {
        "cpu"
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
pub(super) struct CpuWith(pub Isa);

impl Backend for CpuWith {
    fn name(&self) -> &'static str {
        Cpu.name()
    }

    fn plan(&self, task: &Task) -> Result<Plan> {
        let schedule = Schedule::of(&task.scoring.design, task.evaluator)?;
        Ok(threads::plan(self, self.0.name(), &task.scoring, &schedule))
    }

    fn engine(&self, task: &Task, plan: &Plan, _: &Control) -> Result<Box<dyn Engine>> {
        let (scoring, design) = (&task.scoring, &task.scoring.design);
        let schedule = Schedule::of(design, plan.evaluator)?;
        let evaluator = schedule.evaluator;
        Ok(Threads::engine(scoring, schedule, || worker(design, evaluator, self.0)))
    }
}
