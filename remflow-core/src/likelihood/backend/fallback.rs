//! Moves a likelihood to the CPU when a device that nobody asked for fails.

use super::cpu::Cpu;
use super::{Backend, Engine, Plan, Task, Usage, Wanted};
use crate::likelihood::exact_ties::ExactTies;
use crate::math::Derivatives;
use crate::support::{Control, Error, Result, limits};

/// Runs on a device until that fails, at the start or in a pass, and from then on on the CPU.
#[doc(hidden)]
pub struct Fallback {
    engine: Box<dyn Engine>,
    task: Task,
    device: String,
    /// The CPU's plan once it has taken over. Its advice says why.
    replacement: Option<Plan>,
}

impl Fallback {
    /// `started` is the outcome of setting `task` up by `plan`.
    pub fn new(
        started: Result<Box<dyn Engine>>,
        task: &Task,
        plan: &Plan,
        control: &Control,
    ) -> Result<Self> {
        let (engine, replacement) = match started {
            Ok(engine) => (engine, None),
            Err(error) => on_cpu(error, task, &plan.device, control)?,
        };
        Ok(Self { engine, task: task.clone(), device: plan.device.clone(), replacement })
    }
}

/// Passes on an error that is not the device's, such as an interruption.
fn on_cpu(
    error: Error,
    task: &Task,
    device: &str,
    control: &Control,
) -> Result<(Box<dyn Engine>, Option<Plan>)> {
    if !matches!(error, Error::BackendUnavailable(_) | Error::Limit(_)) {
        return Err(error);
    }
    control.install(|| {
        let mut plan = Cpu.plan(task)?;
        ExactTies::new(&task.scoring).add_costs(&mut plan);
        let bytes = plan.memory_bytes as f64 - task.scoring.design.bytes();
        limits::check_memory("this fit", bytes)?;
        plan.advice = Some(format!("backend 'auto' used the CPU, since {device} failed: {error}"));
        Ok((Cpu.engine(task, &plan, control)?, Some(plan)))
    })
}

impl Engine for Fallback {
    fn passes(
        &mut self,
        betas: &[&[f64]],
        wanted: Wanted,
        control: &Control,
    ) -> Result<Vec<Derivatives>> {
        match self.engine.passes(betas, wanted, control) {
            Err(error) if self.replacement.is_none() => {
                (self.engine, self.replacement) = on_cpu(error, &self.task, &self.device, control)?;
                control.install(|| self.engine.passes(betas, wanted, control))
            }
            result => result,
        }
    }

    fn rough_pass(&mut self, beta: &[f64], control: &Control) -> Option<Result<Derivatives>> {
        match self.engine.rough_pass(beta, control)? {
            Err(error) if self.replacement.is_none() => {
                // A first estimate can do without this pass, so the CPU does not repeat it.
                let taken_over = on_cpu(error, &self.task, &self.device, control);
                taken_over.map(|own| (self.engine, self.replacement) = own).err().map(Err)
            }
            result => Some(result),
        }
    }

    fn usage(&self) -> Usage {
        self.engine.usage()
    }

    fn replacement(&self) -> Option<&Plan> {
        self.replacement.as_ref()
    }
}
